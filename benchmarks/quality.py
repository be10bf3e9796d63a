"""Recognition quality with default settings, on the measured vehicles and simulated aircraft."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.figures import Figure, table
from benchmarks.protocols import (
    KNOWN_AIRCRAFT,
    KNOWN_VEHICLES,
    Echoes,
    aircraft,
    outcome,
    trained,
    vehicles,
)
from echosphere import Recognizer
from echosphere.profiles.simulator import add_noise

TRAINING_AIRCRAFT = 10_000
NOISY_AIRCRAFT = 15_000


def single_echoes() -> Iterator[Figure]:
    train, test = vehicles("train"), vehicles("test")
    for note, data, least in (("", train, 97.2), (", no aspects", train.without_aspects(), 95.5)):
        closed = outcome(trained(data), test)
        open_set = outcome(trained(data.of(KNOWN_VEHICLES)), test)
        yield Figure(f"vehicles{note}: accuracy", closed.accuracy, "%", least)
        yield Figure(
            f"vehicles{note}: unknown-class AUROC", open_set.auroc, "", None if note else 0.95
        )
        worst = max(closed.false_rejects, open_set.false_rejects)
        both = f"{closed.false_rejects:.1f}% of ten classes, {open_set.false_rejects:.1f}% of seven"
        yield Figure(
            f"vehicles{note}: known rejected, 5% asked", worst, "%", at_most=10, detail=both
        )
        rejected = open_set.unknown_rejects
        yield Figure(f"vehicles{note}: unknown rejected", rejected, "%", None if note else 65)


def calibrated() -> Iterator[Figure]:
    model, test = trained(vehicles("train").of(KNOWN_VEHICLES)), vehicles("test")
    names, results = np.unique(test.tracks), []
    for seed in range(10):
        chosen = np.isin(test.tracks, np.random.default_rng(seed).permutation(names)[::2])
        half = test[chosen].of(KNOWN_VEHICLES)
        results.append(outcome(model.copy().calibrate(half.profiles, half.labels), test[~chosen]))
    rates = [result.false_rejects for result in results]
    unknown = np.mean([result.unknown_rejects for result in results])
    detail = (
        f"ten splits: {min(rates):.1f}% to {max(rates):.1f}%; {unknown:.0f}% of unknown rejected"
    )
    name = "vehicles: known rejected after `calibrate` on half the test tracks"
    yield Figure(name, np.mean(rates), "%", 2, 8, detail)


def tracks() -> Iterator[Figure]:
    train, test = vehicles("train"), vehicles("test")
    looks = [np.flatnonzero(test.tracks == track) for track in np.unique(test.tracks)]
    last = np.array([rows[-1] for rows in looks])
    closed = trained(train).recognize(test.profiles, tracks=test.tracks)
    open_set = trained(train.of(KNOWN_VEHICLES)).recognize(test.profiles, tracks=test.tracks)
    right = closed.track_nearest[last] == test.labels[last]
    yield Figure("vehicle tracks: accuracy at the last look", 100 * right.mean(), "%", 99)
    auroc = roc_auc_score(np.isin(test.labels[last], KNOWN_VEHICLES), open_set.track_score[last])
    yield Figure("vehicle tracks: unknown-class AUROC", auroc, "", 0.97)
    for note, found in (("", closed), (", three classes unknown", open_set)):
        decided = [rows[found.track_state[rows] != "undecided"] for rows in looks]
        used = [
            np.sum(rows <= d[0]) if len(d) else len(rows)
            for rows, d in zip(looks, decided, strict=True)
        ]
        first = np.array([rows[0] for rows in decided if len(rows)])
        named = found.track_nearest[first] == test.labels[first]
        unknown = ~np.isin(test.labels[first], found.classes)
        wrong = ~np.where(found.track_state[first] == "unknown", unknown, named)
        detail = f"{len(first)} of {len(looks)} tracks decided"
        yield Figure(f"vehicle tracks{note}: looks to decide", np.mean(used), "", None, 2.5, detail)
        yield Figure(
            f"vehicle tracks{note}: decided wrongly",
            100 * wrong.mean(),
            "%",
            None,
            None if note else 2,
        )


def one_at_a_time() -> Iterator[Figure]:
    train, test = vehicles("train"), vehicles("test")
    whole = outcome(trained(train), test)
    shuffled = np.random.default_rng(0).permutation(len(train.labels))
    for name, order in (
        ("shuffled", shuffled),
        ("class by class", train.labels.argsort(kind="stable")),
    ):
        model = Recognizer()
        for row in order:
            model.partial_fit(train.profiles[row], train.labels[row], train.aspects[row])
        result, name = outcome(model, test), f"one echo at a time, {name}"
        yield Figure(
            f"{name}: accuracy less that of `fit`", result.accuracy - whole.accuracy, " points", -1
        )
        change = result.false_rejects - whole.false_rejects
        yield Figure(f"{name}: known rejected less that of `fit`", change, " points", -3, 3)


def repeats() -> Iterator[Figure]:
    train, test, rng = vehicles("train"), vehicles("test"), np.random.default_rng(0)
    model = trained(train)
    whole = outcome(model, test).accuracy
    repeated, learner = (
        _jittered(train[np.repeat(np.arange(len(train.labels)), 20)], rng),
        Recognizer(),
    )
    for rows in np.array_split(np.arange(len(repeated.labels)), 100):
        learner.partial_fit(repeated.profiles[rows], repeated.labels[rows], repeated.aspects[rows])
    change = outcome(learner, test).accuracy - whole
    yield Figure("each echo 20 times with 2% noise: change in accuracy", change, " points", -1)
    frames = np.char.add(train.labels, (train.aspects // 10).astype(str))
    stare = _jittered(train[np.repeat(np.unique(frames, return_index=True)[1], 200)], rng, 0.1)
    model.partial_fit(stare.profiles, stare.labels, stare.aspects)
    change = outcome(model, test).accuracy - whole
    yield Figure(
        "a stare of 200 echoes in every frame, 10% noise: change in accuracy", change, " points", -1
    )


def simulated() -> Iterator[Figure]:
    train, test = aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT), aircraft(3_000, 2)
    for note, data in (("", train), (", no aspects", train.without_aspects())):
        result = outcome(trained(data), test)
        detail = (
            f"accuracy {result.accuracy:.1f}%, {result.unknown_rejects:.0f}% of unknown rejected"
        )
        yield Figure(f"aircraft{note}: known rejected", result.false_rejects, "%", None, 10, detail)


def noise() -> Iterator[Figure]:
    train = aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT)
    model = trained(train)
    results = {snr: outcome(model, aircraft(NOISY_AIRCRAFT, 2, snr)) for snr in (20, 15, 10, 5)}
    for snr, result in results.items():
        detail = (
            f"accuracy {result.accuracy:.1f}%, {result.unknown_rejects:.0f}% of unknown rejected"
        )
        yield Figure(
            f"aircraft at {snr} dB: known rejected", result.false_rejects, "%", 0, 10, detail
        )
    yield Figure("aircraft at 10 dB: accuracy", results[10].accuracy, "%", 98)
    yield Figure("aircraft at 5 dB: accuracy", results[5].accuracy, "%", 95)
    # The rule that suits it best, as the default one relies on noise matching.
    book = outcome(
        trained(train, noise="threshold", rule="cosine"), aircraft(NOISY_AIRCRAFT, 2, 10)
    )
    errors = 100 - results[10].accuracy, 100 - book.accuracy
    detail = "{:.2f}% against {:.2f}%".format(*errors)
    name = "aircraft at 10 dB: errors over those of adapting the threshold alone"
    yield Figure(name, errors[0] / max(errors[1], 1e-9), at_most=0.5, detail=detail)
    pure = np.random.default_rng(0).rayleigh(size=(5_000, train.profiles.shape[1]))
    yield Figure(
        "aircraft model: pure noise rejected", 100 * model.recognize(pure).rejected.mean(), "%", 99
    )


def noisy_vehicles() -> Iterator[Figure]:
    test, rng = vehicles("test"), np.random.default_rng(0)
    model = trained(vehicles("train").of(KNOWN_VEHICLES))
    pure = rng.rayleigh(size=(5_000, test.profiles.shape[1]))
    yield Figure(
        "vehicle model: pure noise rejected", 100 * model.recognize(pure).rejected.mean(), "%", 99
    )
    for snr in (20, 15, 10, 5):
        result = outcome(model, test.with_profiles(add_noise(test.profiles, snr, rng)))
        detail = (
            f"rejected: {result.false_rejects:.0f}% known, {result.unknown_rejects:.0f}% unknown"
        )
        yield Figure(
            f"seven vehicles, noise added at {snr} dB: accuracy",
            result.accuracy,
            "%",
            detail=detail,
        )


def _jittered(echoes: Echoes, rng: np.random.Generator, deviation: float = 0.02) -> Echoes:
    return echoes.with_profiles(echoes.profiles * rng.normal(1, deviation, echoes.profiles.shape))


ON_VEHICLES = (single_echoes, calibrated, tracks, one_at_a_time, repeats, noisy_vehicles)
ON_AIRCRAFT = (simulated, noise)


def measure() -> list[Figure]:
    return [figure for part in (*ON_VEHICLES, *ON_AIRCRAFT) for figure in part()]


if __name__ == "__main__":
    print(table(measure()))
