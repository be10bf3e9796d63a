"""Random runs of every call that moves samples or labels, held against plain dictionaries.

LEDGER_SEEDS=50 makes it a long run.
"""

import copy
import os
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client import Client
from echosphere_client.errors import Conflict
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.servers import wait_until

STEPS, CLASSES = 90, ["a", "b", "c"]
IDS, TRACKS = [f"id-{number}" for number in range(8)], ["S", "T", "U"]
# Each echo is a near copy of one of these, which lie far enough apart for a sample to show which.
SHAPES = np.random.default_rng(0).exponential(size=(300, 32)).astype(np.float32) ** 2 + 0.01
UNITS = SHAPES / np.linalg.norm(SHAPES, axis=1, keepdims=True)


@dataclass
class Labels:
    """Each echo's labels as (call, label), the newest last. An unlearned one becomes None."""

    given: dict = field(default_factory=dict)
    undone: dict = field(default_factory=dict)  # call -> {echo: label}
    late: set = field(default_factory=set)  # the calls that can be undone

    def of(self, echo):
        return self.given[echo][-1][1] if self.given.get(echo) else None

    def give(self, call, labels):
        for echo, label in labels.items():
            self.given.setdefault(echo, []).append((call, label))

    def unlearn(self, gone):
        for stack in self.given.values():
            stack[:] = [(call, None if gone(call, label) else label) for call, label in stack]

    def current(self):
        return {echo: self.given[echo][-1] for echo in self.given if self.of(echo)}

    def calls(self):
        """Whether each is undone."""
        given = (pair for stack in self.given.values() for pair in stack)
        standing = {call: False for call, label in given if label and call in self.late}
        return standing | {call: True for call, echoes in self.undone.items() if echoes}


class Run:
    def __init__(self, stack, config, seed, cramped):
        self.stack, self.config, self.cramped = stack, config, cramped
        self.random, self.noise = random.Random(seed), np.random.default_rng(len(seed))
        self.labels, self.past, self.files = Labels(), {}, []
        self.shapes, self.ids, self.tracks = [], {}, {}  # each echo's shape; what each name means
        self.restart()
        self.client.create("m", **{"frame_capacity": 3, "frame_degrees": 360} if cramped else {})
        self.version = self.count = 0
        self.shared = False
        self.learn()
        self.send()

    def echoes(self, count):
        """About half are near copies of the latest few."""
        first = len(self.shapes)
        for _ in range(count):
            fresh = max(self.shapes, default=-1) + 1
            self.shapes.append(
                self.random.choice([fresh, self.random.choice([fresh, *self.shapes[-8:]])])
            )
        shapes = np.array(self.shapes[first:])
        profiles = SHAPES[shapes] * self.noise.normal(1, 1e-4, (count, 32))
        return range(first, first + count), profiles, 10 * shapes % 360 + 5

    def restart(self):
        self.stack.close()
        server = self.stack.enter_context(running(self.config))
        self.client = self.stack.enter_context(Client(server.url))

    def learn(self):
        (echoes, profiles, aspects), label = self.echoes(self.random.randint(1, 3)), self.a_class()
        version = self.client.learn("m", profiles, label, aspects)["version"]
        self.labels.give(version, dict.fromkeys(echoes, label))

    def a_class(self):
        return self.random.choice(CLASSES)

    def decide(self, call, tracks, **labels):
        echoes, profiles, aspects = self.echoes(len(tracks))
        ids = self.random.choices(IDS, k=len(tracks))
        call("m", profiles, aspects, tracks, ids=ids, **labels)
        self.ids |= zip(ids, echoes, strict=True)
        for track, echo in zip(tracks, echoes, strict=True):
            self.tracks.setdefault(track, []).append(echo)
        return echoes

    def send(self):
        self.decide(self.client.send, self.random.choices(TRACKS, k=self.random.randint(2, 5)))

    def predict(self):
        self.tracks["P"] = []
        self.decide(self.client.predict, ["P"] * self.random.randint(1, 3))

    def send_labelled(self):
        tracks, label = [self.random.choice(TRACKS)] * self.random.randint(1, 3), self.a_class()
        echoes = self.decide(self.client.send, tracks, labels=label)
        facts = wait_until(lambda: not (facts := self.client.describe("m"))["backlog"] and facts)
        self.labels.give(facts["version"], dict.fromkeys(echoes, label))

    def label(self):
        label = self.a_class()
        if self.random.random() < 0.3:
            echoes = self.tracks[track := self.random.choice(sorted(self.tracks))]
            answer = self.client.label("m", label, tracks=track)
        else:
            ids = self.random.sample(
                sorted(self.ids), self.random.randint(1, min(3, len(self.ids)))
            )
            echoes, answer = [self.ids[id] for id in ids], self.client.label("m", label, ids=ids)
        had = list(map(self.labels.of, echoes))
        assert (answer["repeated"], answer["missing"]) == (had.count(label), [])
        assert answer["corrected"] == len(had) - had.count(label) - had.count(None)
        fresh = {echo: label for echo, old in zip(echoes, had, strict=True) if old != label}
        assert answer["learned"] == len(fresh)
        if fresh:
            self.labels.give(answer["version"], fresh)
            self.labels.late.add(answer["version"])

    def undo(self):
        labels = self.labels
        if calls := sorted(call for call, undone in labels.calls().items() if not undone):
            call = self.random.choice(calls[-4:])
            assert self.client.undo("m", call)["undone"] == call
            assert self.client.undo("m", call)["undone"] is None
            labels.undone[call] = {
                e: own for e, (by, own) in labels.current().items() if by == call
            }
            for stack in labels.given.values():
                stack[:] = [each for each in stack if each[0] != call]

    def redo(self):
        if calls := sorted(call for call, undone in self.labels.calls().items() if undone):
            taken = self.labels.undone[call := self.random.choice(calls[-3:])]
            fresh = {echo: label for echo, label in taken.items() if label != self.labels.of(echo)}
            assert self.client.redo("m", call)["learned"] == len(fresh)
            if fresh:
                self.labels.give(call, fresh)
                del self.labels.undone[call]

    def unlearn_class(self):
        if not self.cramped and (classes := sorted({label for _, label in self.samples()})):
            self.client.unlearn("m", label=(label := self.random.choice(classes)))
            self.labels.unlearn(lambda _, own: own == label)

    def unlearn_version(self):
        if not self.cramped and (
            calls := sorted({by for by, _ in self.labels.current().values()} - {0})
        ):
            self.client.unlearn("m", version=(version := self.random.choice(calls[-5:])))
            self.labels.unlearn(lambda call, _: call == version)

    def export(self):
        self.files.append((self.version, self.client.export_model("m")))

    def import_own(self):
        if self.files:
            version, data = self.random.choice(self.files)
            self.client.import_model("m", data)
            self.back_to(version)

    def import_other(self):
        first = max(self.shapes) + 1
        self.shapes += range(first, first + len(CLASSES))
        echoes, shapes = range(len(self.shapes))[-3:], np.array(self.shapes[-3:])
        other = Recognizer(**self.client.describe("m")["settings"])
        other.fit(SHAPES[shapes], CLASSES, 10 * shapes % 360 + 5)
        self.client.import_model("m", other.to_bytes())
        self.labels, self.count = Labels(), None
        self.labels.give(0, dict(zip(echoes, CLASSES, strict=True)))

    def roll_back(self):
        self.client.rollback("m", version := self.random.choice(list(self.past)[-8:]))
        self.back_to(version)

    def back_to(self, version):
        labels, samples = self.past[version]
        self.labels = copy.deepcopy(labels)
        assert self.samples() == samples

    def samples(self):
        held = Recognizer.from_bytes(self.client.export_model("m")).samples()
        shapes = (held.magnitudes.reshape(-1, 32) @ UNITS.T).argmax(axis=1)
        return Counter(zip(shapes.tolist(), list(held.labels), strict=True))

    def check(self):
        samples, labels, history = self.samples(), self.labels, self.client.history("m", limit=20)
        echoes = Counter((self.shapes[echo], own) for echo, (_, own) in labels.current().items())
        assert self.cramped or samples.keys() == echoes.keys()
        assert samples <= echoes  # near copies may share a sample, and no echo has two
        self.shared |= samples != echoes
        updates = [each for each in history["updates"] if each["version"] > self.version]
        assert len(updates) == history["version"] - self.version
        if self.count is not None:
            signs = {"stored": 1, "restored": 1, "evicted": -1, "removed": -1}
            moved = sum(
                sign * each.get(name, 0) for each in updates for name, sign in signs.items()
            )
            assert samples.total() == self.count + moved
        status = self.client.status("m")
        assert status["score"]["echoes"] == sum(
            by in labels.late for by, _ in labels.current().values()
        )
        listed = [(call["version"], call["undone"]) for call in status["lessons"]]
        assert listed == sorted(labels.calls().items(), reverse=True)[:10]
        self.version, self.count = history["version"], samples.total()
        self.past[self.version] = copy.deepcopy(labels), samples


WEIGHTS = {
    Run.learn: 3,
    Run.send: 4,
    Run.predict: 1,
    Run.send_labelled: 4,
    Run.label: 14,
    Run.undo: 8,
    Run.redo: 5,
    Run.unlearn_class: 1.5,
    Run.unlearn_version: 2,
    Run.export: 1,
    Run.import_own: 1,
    Run.import_other: 0.3,
    Run.roll_back: 2,
    Run.restart: 0.3,
}


@pytest.mark.parametrize("cramped", [False, True], ids=["defaults", "full frames"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("LEDGER_SEEDS", 1))))
def test_the_samples_are_those_of_the_labels_that_stand(place, backend, seed, cramped):
    with ExitStack() as stack:
        config = Config(port=0, snapshot_every=7, takeover_seconds=0.2, **place)
        run = Run(stack, config, f"{backend} {seed} {cramped}", cramped)
        run.check()
        steps = run.random.choices(list(WEIGHTS), WEIGHTS.values(), k=STEPS - len(WEIGHTS))
        steps += WEIGHTS
        for step in run.random.sample(steps, len(steps)):
            print(step.__name__, "at version", run.version)
            step(run)
            run.check()
        assert run.shared
        with pytest.raises(Conflict, match="still stands"):
            run.client.undo("m", 1)
