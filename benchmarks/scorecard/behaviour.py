"""The rows that only echosphere has: thresholds, verdicts on tracks and learning online."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import protocols as sets
from benchmarks.figures import Figure
from benchmarks.protocols import KNOWN_AIRCRAFT, KNOWN_VEHICLES, Echoes
from benchmarks.scorecard import first_release
from benchmarks.scorecard.conditions import MEASURED, TRAINING_AIRCRAFT, Rows, percent
from benchmarks.scorecard.contenders import Echosphere, answers_of
from echosphere import InputError, Recognizer


def _points(name: str, value: float, least: float | None, most: float | None = None) -> Figure:
    return Figure(name, value, " points", least, most)


def _unless_refused(name: str, measure: Callable[[], float], *bounds: float | None) -> Figure:
    """For a request that is as rightly refused as repaired."""
    try:
        return percent(name, measure(), *bounds)
    except InputError:
        return Figure(name, np.nan, detail="refused")


def pure_noise(own: Echosphere) -> Rows:
    def rejected(method: Echosphere, train: Echoes) -> float:
        noise = np.random.default_rng(0).rayleigh(size=(2_000, train.profiles.shape[1]))
        return 100 * method.model(train).recognize(noise).rejected.mean()

    train = sets.vehicles("train")
    some = np.random.default_rng(0).permutation(len(train.labels))
    for name, echoes in {
        "cut out": sets.targets("train"),
        "pulses": sets.pulses("train"),
        "aircraft": sets.aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT),
        "with ground": train,
        "with ground, 18 training echoes": train[some[:18]],
        "with ground, one training echo": train[some[:1]],
    }.items():
        yield percent(f"{name}: pure noise rejected", rejected(own, echoes), 99)
    strict = Echosphere(**own.settings | {"false_reject_rate": 0.0005})
    name = "with ground, seven classes, 0.05% asked: pure noise rejected"
    yield _unless_refused(name, lambda: rejected(strict, train.of(KNOWN_VEHICLES)), 99)


def calibration(own: Echosphere) -> Rows:
    for name, data in MEASURED.items():
        train, test = data("train"), data("test")

        def after(used: Echoes, rest: Echoes, train: Echoes = train) -> float:
            model = own.model(train).calibrate(used.profiles, used.labels, None, used.tracks)
            return answers_of(model, rest).false_rejects

        rates, tracks = [], np.unique(test.tracks)
        for seed in range(10):
            half = np.isin(test.tracks, np.random.default_rng(seed).permutation(tracks)[::2])
            rates.append(after(test[half], test[~half]))
        title = f"{name}, calibrated on {{}}: known rejected"
        mean = percent(title.format("half the test tracks"), np.mean(rates), 2, 8)
        yield replace(mean, detail=f"ten splits: {min(rates):.1f}% to {max(rates):.1f}%")
        yield _unless_refused(title.format("its training file"), partial(after, train, test), 1, 10)
        each = [partial(after, test.of([label]), test) for label in np.unique(test.labels)]
        worst = title.format("one class, at worst")
        yield _unless_refused(worst, lambda each=each: max(rate() for rate in each), None, 10)


def verdicts(own: Echosphere) -> Rows:
    for name, data in MEASURED.items():
        train, test, bounded = data("train"), data("test"), data is sets.vehicles
        looks = test.looks()
        for note, known in (("", train), (", three classes unknown", train.of(KNOWN_VEHICLES))):
            found = own.model(known).recognize(test.profiles, tracks=test.tracks)
            decided = [np.flatnonzero(found.track_state[rows] != "undecided") for rows in looks]
            both = list(zip(looks, decided, strict=True))
            used = np.mean([at[0] + 1 if len(at) else len(rows) for rows, at in both])
            first = [rows[at[0]] for rows, at in both if len(at)]
            right = np.where(
                found.track_state[first] == "unknown",
                ~np.isin(test.labels[first], found.classes),
                found.track_nearest[first] == test.labels[first],
            )
            detail = f"{len(first)} of {len(looks)} tracks decided"
            most = 2.5 if bounded else None
            yield Figure(
                f"{name}{note}: a track is decided after", used, " looks", None, most, detail
            )
            most = 2 if bounded and not note else None
            yield percent(f"{name}{note}: tracks decided wrongly", 100 * np.mean(~right), most=most)


def _one_at_a_time(own: Echosphere, name: str, train: Echoes, test: Echoes, fitted: Echoes) -> Rows:
    model = Recognizer(**own.settings)
    for row in range(len(train.labels)):
        model.partial_fit(*vars(train[row : row + 1]).values())
    found, whole = answers_of(model, test), own.echoes(fitted, test)
    yield _points(f"{name}: accuracy less that of `fit`", found.accuracy - whole.accuracy, -1)
    change = found.false_rejects - whole.false_rejects
    yield _points(f"{name}: known rejected less that of `fit`", change, -3, 3)


def online(own: Echosphere) -> Rows:
    for name, data in MEASURED.items():
        train = data("train")
        for order, rows in (
            ("shuffled", np.random.default_rng(0).permutation(len(train.labels))),
            ("class by class", train.labels.argsort(kind="stable")),
        ):
            title = f"{name}, learned singly, {order}"
            yield from _one_at_a_time(own, title, train[rows], data("test"), train)


def online_pulses(own: Echosphere) -> Rows:
    train, test = sets.pulses("train"), sets.pulses("test")
    yield from _one_at_a_time(own, "pulses, learned singly", train, test, train)
    bare = replace(train, tracks=None)
    yield from _one_at_a_time(own, "pulses, learned singly without track ids", bare, test, train)


def untracked_pulses(own: Echosphere) -> Rows:
    sides = replace(sets.pulses("train"), tracks=None), sets.pulses("test")
    name = "pulses, trained without track ids"
    yield percent(f"{name}: one pulse", own.echoes(*sides).accuracy, 53)
    yield percent(f"{name}: dwell of eight", own.tracks(*sides).accuracy, 71)


def repeats(own: Echosphere) -> Rows:
    train, test, rng = sets.vehicles("train"), sets.vehicles("test"), np.random.default_rng(0)

    def jittered(rows: np.ndarray, deviation: float) -> Echoes:
        echoes = train[rows]
        return echoes.with_profiles(
            echoes.profiles * rng.normal(1, deviation, echoes.profiles.shape)
        )

    whole, model = own.echoes(train, test).accuracy, Recognizer(**own.settings)
    for rows in np.array_split(np.repeat(np.arange(len(train.labels)), 20), 100):
        model.partial_fit(*vars(jittered(rows, 0.02)).values())
    name = "with ground, each echo 20 times with 2% noise: change in accuracy"
    yield _points(name, answers_of(model, test).accuracy - whole, -1)
    frames = np.char.add(train.labels, (train.aspects // 10).astype(str))
    stare = jittered(np.repeat(np.unique(frames, return_index=True)[1], 200), 0.1)
    model = own.model(train).partial_fit(*vars(stare).values())
    name = "with ground, a stare of 200 echoes in every frame: change in accuracy"
    yield _points(name, answers_of(model, test).accuracy - whole, -1)


def format_1(_: Echosphere) -> Rows:
    for name, data in (MEASURED | {"pulses": sets.pulses}).items():
        name, test = f"{name}, a model file of version 0.1", data("test")
        if (old := first_release.trained(data("train"), test)) is None:
            yield Figure(name, np.nan, detail="needs this project's git history")
            continue
        model = Recognizer.from_bytes(old["data"].tobytes())
        kept = 100 * model.describe()["samples"] / old["samples"]
        yield percent(f"{name}: samples kept", kept, 100)
        change = answers_of(model, test).accuracy - 100 * np.mean(old["nearest"] == test.labels)
        yield _points(f"{name}: accuracy less that in 0.1", change, 0)
