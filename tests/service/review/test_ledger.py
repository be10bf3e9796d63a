"""Random runs of every call that moves samples or labels, held against a plain ledger.

LEDGER_SEEDS=50 makes it a long run.
"""

import copy
import os
import random
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client import Client
from echosphere_client.errors import Conflict
from echosphere_service.config import Config
from echosphere_service.server import running

STEPS, CLASSES = 70, ["a", "b", "c"]
# Far enough apart that a sample shows which one it is.
PROFILES = np.random.default_rng(0).exponential(size=(1500, 32)).astype(np.float32) ** 2 + 0.01
UNITS = PROFILES / np.linalg.norm(PROFILES, axis=1, keepdims=True)


@dataclass
class Ledger:
    learned: dict = field(default_factory=dict)  # echo -> (label, version)
    late: dict = field(default_factory=dict)  # echo -> [(call, label), ...], the current one last
    undone: dict = field(default_factory=dict)  # call -> {echo: label}
    removable: list = field(default_factory=list)  # versions that still hold just what they taught

    def label_of(self, echo):
        return self.late[echo][-1][1] if self.late.get(echo) else None

    def samples(self):
        late = {(echo, self.label_of(echo)) for echo, stack in self.late.items() if stack}
        return late | {(echo, label) for echo, (label, _) in self.learned.items()}

    def calls(self):
        standing = {call: False for stack in self.late.values() for call, _ in stack}
        return standing | {call: True for call, echoes in self.undone.items() if echoes}

    def push(self, call, labels):
        for echo, label in labels.items():
            self.settle(self.late.get(echo, []))
            self.late.setdefault(echo, []).append((call, label))

    def settle(self, stack):
        self.removable = [version for version in self.removable if version not in dict(stack)]


class Run:
    def __init__(self, stack, config, seed, capacity):
        self.stack, self.config, self.roomy = stack, config, capacity > 100
        self.random, self.unused = random.Random(seed), iter(range(len(PROFILES)))
        self.ledger, self.past, self.files, self.tracks = Ledger(), {}, [], []
        self.restart()
        self.client.create("m", frame_capacity=capacity, frame_degrees=360, duplicate_radius=0)
        self.version = self.count = 0
        self.anchor(CLASSES)

    def take(self, most):
        return [next(self.unused) for _ in range(self.random.randint(1, most))]

    def anchor(self, classes):
        """A sample in a frame of its own, so that the class is there whatever else goes."""
        echoes = [next(self.unused) for _ in classes]
        version = self.client.learn("m", PROFILES[echoes], classes, aspects=0)["version"]
        self.ledger.learned |= {e: (c, version) for e, c in zip(echoes, classes, strict=True)}

    def restart(self):
        self.stack.close()
        server = self.stack.enter_context(running(self.config))
        self.client = self.stack.enter_context(Client(server.url))

    def learn(self):
        echoes, label = self.take(4), self.random.choice(CLASSES)
        version = self.client.learn("m", PROFILES[echoes], label)["version"]
        self.ledger.learned |= dict.fromkeys(echoes, (label, version))
        self.ledger.removable.append(version)

    def label(self):
        if len(self.tracks) < 2 or self.random.random() < 0.25:
            self.tracks.append(echoes := self.take(4))
            decide = self.random.choice([self.client.predict, self.client.send])
            decide("m", PROFILES[echoes], tracks=f"T{echoes[0]}", ids=echoes)
        echoes, label = self.random.choice(self.tracks[-3:]), self.random.choice(CLASSES)
        if self.random.random() < 0.5:
            answer = self.client.label("m", label, tracks=f"T{echoes[0]}")
        else:
            echoes = self.random.sample(echoes, self.random.randint(1, len(echoes)))
            answer = self.client.label("m", label, ids=echoes)
        had = [self.ledger.label_of(echo) for echo in echoes]
        assert (answer["repeated"], answer["missing"]) == (had.count(label), [])
        assert answer["corrected"] == len(had) - had.count(label) - had.count(None)
        fresh = {echo: label for echo, old in zip(echoes, had, strict=True) if old != label}
        assert answer["learned"] == len(fresh)
        self.ledger.push(answer["version"], fresh)
        self.ledger.removable += [answer["version"]] * bool(fresh)

    def undo(self):
        if calls := sorted(call for call, undone in self.ledger.calls().items() if not undone):
            call = self.random.choice(calls[-3:])
            assert self.client.undo("m", call)["undone"] == call
            assert self.client.undo("m", call)["undone"] is None
            taken = self.ledger.undone[call] = {}
            for echo, stack in self.ledger.late.items():
                if call in dict(stack):
                    self.ledger.settle(stack)
                    taken |= {echo: stack[-1][1]} if stack[-1][0] == call else {}
                    stack[:] = [each for each in stack if each[0] != call]

    def redo(self):
        if calls := sorted(call for call, undone in self.ledger.calls().items() if undone):
            labels = self.ledger.undone[call := self.random.choice(calls[-2:])]
            if (learned := self.client.redo("m", call)["learned"]) < len(labels):
                labels = {e: c for e, c in labels.items() if c != self.ledger.label_of(e)}
            assert learned == len(labels)
            if labels:
                self.ledger.push(call, labels)
                del self.ledger.undone[call]

    def unlearn_class(self):
        self.client.unlearn("m", label=(label := self.random.choice(CLASSES)))
        self.forget(lambda own, _: own == label)
        self.ledger.removable = []
        self.anchor([label])

    def unlearn_version(self):
        if self.roomy and self.ledger.removable:
            self.client.unlearn("m", version=(version := self.ledger.removable.pop()))
            self.forget(lambda _, own: own == version)

    def forget(self, gone):
        ledger = self.ledger
        ledger.learned = {echo: own for echo, own in ledger.learned.items() if not gone(*own)}
        for stack in ledger.late.values():
            left = [(call, label) for call, label in stack if not gone(label, call)]
            stack[:] = left if left[-1:] == stack[-1:] else []

    def export(self):
        self.files.append((self.version, self.client.export_model("m")))

    def import_own(self):
        if self.files:
            version, data = self.random.choice(self.files)
            self.client.import_model("m", data)
            self.back_to(version)

    def import_other(self):
        echoes = [next(self.unused) for _ in CLASSES]
        other = Recognizer(**self.client.describe("m")["settings"])
        data = other.fit(PROFILES[echoes], CLASSES, [0] * len(CLASSES)).to_bytes()
        self.client.import_model("m", data)
        self.ledger = Ledger({e: (c, 0) for e, c in zip(echoes, CLASSES, strict=True)})
        self.count = None

    def roll_back(self):
        self.client.rollback("m", version := self.random.choice(list(self.past)[-8:]))
        self.back_to(version)

    def back_to(self, version):
        ledger, samples = self.past[version]
        self.ledger = copy.deepcopy(ledger)
        assert sorted(self.samples()) == sorted(samples)

    def samples(self):
        held = Recognizer.from_bytes(self.client.export_model("m")).samples()
        echoes = (held.magnitudes @ UNITS.T).argmax(axis=1)
        return list(zip(echoes.tolist(), list(held.labels), strict=True))

    def check(self):
        samples, ledger, history = self.samples(), self.ledger, self.client.history("m", limit=20)
        assert len(set(samples)) == len(samples)
        assert set(samples) - ledger.samples() == set()
        assert not self.roomy or ledger.samples() - set(samples) == set()
        updates = [each for each in history["updates"] if each["version"] > self.version]
        assert len(updates) == history["version"] - self.version
        if self.count is not None:
            signs = {"stored": 1, "restored": 1, "evicted": -1, "removed": -1}
            moved = sum(
                sign * each.get(name, 0) for each in updates for name, sign in signs.items()
            )
            assert len(samples) == self.count + moved
        status = self.client.status("m")
        assert status["score"]["echoes"] == sum(map(bool, ledger.late.values()))
        listed = [(call["version"], call["undone"]) for call in status["lessons"]]
        assert listed == sorted(ledger.calls().items(), reverse=True)[:10]
        self.version, self.count = history["version"], len(samples)
        self.past[self.version] = copy.deepcopy(ledger), samples


WEIGHTS = {
    Run.learn: 3,
    Run.label: 14,
    Run.undo: 7,
    Run.redo: 5,
    Run.unlearn_class: 1,
    Run.unlearn_version: 2,
    Run.export: 2,
    Run.import_own: 2,
    Run.import_other: 0.5,
    Run.roll_back: 2,
    Run.restart: 0.7,
}


@pytest.mark.parametrize("capacity", [512, 4])
@pytest.mark.parametrize("seed", range(int(os.environ.get("LEDGER_SEEDS", 1))))
def test_no_sample_or_label_is_ever_unaccounted_for(place, backend, seed, capacity):
    with ExitStack() as stack:
        config = Config(port=0, snapshot_every=7, takeover_seconds=0.2, **place)
        run = Run(stack, config, f"{backend} {seed} {capacity}", capacity)
        run.check()
        steps = run.random.choices(list(WEIGHTS), WEIGHTS.values(), k=STEPS - len(WEIGHTS))
        steps += WEIGHTS
        for step in run.random.sample(steps, len(steps)):
            print(step.__name__, "at version", run.version)
            step(run)
            run.check()
        with pytest.raises(Conflict, match="still stands"):
            run.client.undo("m", 1)
