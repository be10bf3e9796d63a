"""The rows on which echosphere and its peers are compared. Each function is a group of them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.stats import binomtest

from benchmarks import protocols as sets
from benchmarks.figures import Figure
from benchmarks.protocols import KNOWN_AIRCRAFT, KNOWN_VEHICLES, OTHERS, Echoes
from benchmarks.scorecard.contenders import NEIGHBOURS, Contender
from echosphere.arrays import Array

Rows = Iterator[Figure]

MEASURED = {"cut out": sets.targets, "with ground": sets.vehicles}
FAINT_CLASSES, FAINT_DB = [0, 3, 6, 9], 12
THIN_CLASSES = [1, 4, 7]
TRAINING_AIRCRAFT, TEST_AIRCRAFT = 10_000, 3_000


def percent(
    name: str, value: float, least: float | None = None, most: float | None = None
) -> Figure:
    return Figure(name, value, "%", least, most)


def auroc(name: str, value: float, least: float | None = None) -> Figure:
    return Figure(name, value, "", least)


def false_rejects(name: str, value: float) -> Figure:
    return percent(f"{name}: known rejected", value, 1, 10)


def looks(method: Contender) -> Rows:
    train, test = sets.targets("train"), sets.targets("test")
    single = method.echoes(train, test)
    yield percent("cut out: one look", single.accuracy, 78)
    yield percent("cut out: four-look track", method.tracks(train, test).accuracy, 93)
    hinted = method.tracks(train, test, hints=True)
    yield percent("cut out: four-look track with aspect hints", hinted.accuracy, 97)
    yield false_rejects("cut out", single.false_rejects)


def pulses(method: Contender) -> Rows:
    train, test = sets.pulses("train"), sets.pulses("test")
    single = method.echoes(train, test)
    yield percent("pulses: one pulse", single.accuracy, 50)
    yield percent("pulses: dwell of eight", method.tracks(train, test).accuracy, 68)
    yield false_rejects("pulses", single.false_rejects)


def variants(method: Contender) -> Rows:
    train = sets.targets("train")
    another, steep = (method.tracks(train, sets.targets(part)) for part in ("variants", "steep"))
    yield percent("cut out: track of another vehicle of the type", another.accuracy)
    yield percent("cut out: track at 30° depression", steep.accuracy)


def unknown(method: Contender) -> Rows:
    sides = sets.targets("train").of(KNOWN_VEHICLES), sets.targets("test")
    single, name = method.echoes(*sides), "cut out, three classes unknown"
    yield auroc(f"{name}: AUROC of a look", single.auroc, 0.84)
    yield auroc(f"{name}: AUROC of a track", method.tracks(*sides).auroc, 0.95)
    yield false_rejects(name, single.false_rejects)
    yield percent(f"{name}: unknown rejected", single.unknown_rejects)


def vehicles(method: Contender) -> Rows:
    train, test = sets.vehicles("train"), sets.vehicles("test")
    single = method.echoes(train, test)
    yield percent("with ground: one look", single.accuracy, 96.5)
    yield percent("with ground: four-look track", method.tracks(train, test).accuracy, 99.2)
    yield false_rejects("with ground", single.false_rejects)
    sides, name = (train.of(KNOWN_VEHICLES), test), "with ground, three classes unknown"
    single = method.echoes(*sides)
    yield auroc(f"{name}: AUROC of a look", single.auroc, 0.942)
    yield auroc(f"{name}: AUROC of a track", method.tracks(*sides).auroc, 0.98)
    yield false_rejects(name, single.false_rejects)
    yield percent(f"{name}: unknown rejected", single.unknown_rejects, 65)


def others(method: Contender) -> Rows:
    for name in OTHERS:
        train, test = sets.other(name, "train"), sets.other(name, "test")
        found, least = method.echoes(train, test), 54 if name == "airliners" else None
        low, high = binomtest(
            int(np.sum(found.nearest == found.truth)), len(found.truth)
        ).proportion_ci()
        accuracy = percent(f"{name}: one echo", found.accuracy, least)
        yield replace(accuracy, detail=f"{low:.0%} to {high:.0%}")
        yield auroc(f"{name}: AUROC", method.echoes(train.but_last_classes(), test).auroc)
        yield percent(f"{name}: known rejected", found.false_rejects)


def no_aspects(method: Contender) -> Rows:
    for (name, data), least in zip(MEASURED.items(), (None, 96.1), strict=True):
        single = method.echoes(data("train").without_aspects(), data("test"))
        yield percent(f"{name}, trained without aspects: one look", single.accuracy, least)
        yield false_rejects(f"{name}, trained without aspects", single.false_rejects)


def one_class(method: Contender) -> Rows:
    yield from _small_libraries(method, 1, "each class alone")


def two_classes(method: Contender) -> Rows:
    yield from _small_libraries(method, 2, "each pair of classes")
    pair = method.echoes(sets.vehicles("train").of(["2S1", "D7"]), sets.vehicles("test"))
    yield auroc("with ground, 2S1 and D7 known: AUROC", pair.auroc)


def _small_libraries(method: Contender, size: int, title: str) -> Rows:
    for name, data in MEASURED.items():
        train, test, name = data("train"), data("test"), f"{name}, {title}"
        libraries = list(combinations(np.unique(train.labels), size))
        found = [method.echoes(train.of(library), test) for library in libraries]
        own = np.array([each.auroc for each in found])
        peers = {
            peer_name: np.array([peer.echoes(train.of(each), test).auroc for each in libraries])
            for peer_name, peer in NEIGHBOURS.items()
        }
        yield auroc(f"{name}: mean AUROC", own.mean(), max(map(np.mean, peers.values())))
        for peer_name, theirs in peers.items():
            gaps = own - theirs
            worst = auroc(f"{name}: least lead in AUROC over the {peer_name}", gaps.min(), -0.03)
            yield replace(worst, detail=" and ".join(libraries[gaps.argmin()]))
        rates = [each.false_rejects for each in found]
        bounds = (8, 15) if size == 1 else (None, None)
        yield percent(f"{name}: known rejected, mean", np.mean(rates), most=bounds[0])
        yield percent(f"{name}: known rejected, worst", np.max(rates), most=bounds[1])


def with_faint_classes(train: Echoes) -> tuple[Echoes, Array]:
    """As if four classes had been recorded farther away, and their names."""
    faint = np.unique(train.labels)[FAINT_CLASSES]
    return train.with_noise(np.where(np.isin(train.labels, faint), FAINT_DB, np.inf), seed=1), faint


def faint_classes(method: Contender) -> Rows:
    (train, faint), test = with_faint_classes(sets.targets("train")), sets.targets("test")
    name = f"cut out, four classes trained at {FAINT_DB} dB"
    for level, echoes, least in (("clean", test, 62), ("faint", test.with_noise(FAINT_DB), 58)):
        found = method.echoes(train, echoes)
        yield percent(f"{name}: one {level} look", found.accuracy, least)
        if found.rejected is not None:
            named, truly = (np.isin(each, faint).mean() for each in (found.nearest, found.truth))
            share = percent(f"{name}: {level} looks given one of their names", 100 * named)
            yield replace(share, detail=f"{truly:.0%} are theirs")


def with_thin_classes(train: Echoes) -> tuple[Echoes, Array]:
    """Three classes keep a random quarter of their echoes. Also returns their names."""
    thin = np.unique(train.labels)[THIN_CLASSES]
    kept = np.random.default_rng(0).random(len(train.labels)) < 0.25
    return train[kept | ~np.isin(train.labels, thin)], thin


def thin_classes(method: Contender) -> Rows:
    for name, data in MEASURED.items():
        train, thin = with_thin_classes(data("train"))
        name = f"{name}, three classes keep a quarter of their echoes"
        yield percent(f"{name}: one look", method.echoes(train, data("test")).accuracy)
        own = method.echoes(train, data("test").of(thin))
        yield percent(f"{name}: one look at those three", own.accuracy)
        yield percent(f"{name}: those three rejected", own.false_rejects)


def blanked(echoes: Echoes, cells: int) -> Echoes:
    return echoes.with_profiles(echoes.profiles * (np.arange(echoes.profiles.shape[1]) >= cells))


def spiked(echoes: Echoes) -> Echoes:
    profiles = echoes.profiles.copy()
    cells = np.random.default_rng(0).integers(profiles.shape[1], size=len(profiles))
    profiles[np.arange(len(profiles)), cells] = profiles.max(axis=1)
    return echoes.with_profiles(profiles)


def quantised(echoes: Echoes) -> Echoes:
    peaks = echoes.profiles.max(axis=1, keepdims=True)
    return echoes.with_profiles(np.rint(31 * echoes.profiles / peaks))


def thresholded(echoes: Echoes, below_peak_db: float = 30) -> Echoes:
    sizes = np.abs(echoes.profiles)
    least = sizes.max(axis=1, keepdims=True) * 10 ** (-below_peak_db / 20)
    return echoes.with_profiles(np.where(sizes < least, 0, sizes))


# With the points of accuracy that each may cost on the vehicles with their ground.
_DAMAGE = {
    "one blanked edge cell": (lambda echoes: blanked(echoes, 1), 2),
    "eight blanked edge cells": (lambda echoes: blanked(echoes, 8), 2),
    "a spike as high as the peak": (spiked, 3),
    "five-bit magnitudes": (quantised, None),
}


def damage(method: Contender) -> Rows:
    yield from _damaged(method, in_training=False)


def damaged_training(method: Contender) -> Rows:
    yield from _damaged(method, in_training=True)


def _damaged(method: Contender, in_training: bool) -> Rows:
    for name, data in MEASURED.items():
        train, test, bounded = data("train"), data("test"), data is sets.vehicles
        clean = method.echoes(train, test).accuracy
        for kind, (harm, cost) in _DAMAGE.items():
            found = method.echoes(*((harm(train), test) if in_training else (train, harm(test))))
            title = f"{name}, {kind}{' in training' * in_training}"
            least = clean - cost if bounded and cost else None
            yield percent(f"{title}: one look", found.accuracy, least)
            most = 10 if bounded and "blanked" in kind else None
            yield percent(f"{title}: known rejected", found.false_rejects, most=most)


def zeros(method: Contender) -> Rows:
    clean = sets.targets("train"), sets.targets("test")
    cut = [thresholded(side) for side in clean]
    sides = {"training": (cut[0], clean[1]), "testing": (clean[0], cut[1]), "both": cut}
    for where, (train, test) in sides.items():
        name = f"cut out, zeros 30 dB under the peak in {where}: one look"
        yield percent(name, method.echoes(train, test).accuracy, 73)
    train = sets.aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT)
    found = method.echoes(train, thresholded(sets.aircraft(TEST_AIRCRAFT, 2)))
    yield auroc("aircraft, such zeros in testing: AUROC", found.auroc)
    yield percent("aircraft, such zeros in testing: unknown rejected", found.unknown_rejects, 95)
    padded = clean[1].with_noise(15)
    padded = padded.with_profiles(padded.profiles * (np.abs(np.arange(128) - 63.5) < 44))
    name = "cut out at 15 dB, 40 cells padded with zeros: one look"
    yield percent(name, method.echoes(clean[0], padded).accuracy)


def wrong_hints(method: Contender) -> Rows:
    train, test = sets.targets("train"), sets.targets("test")
    for kind, hints in {
        "reversed": test.aspects + 180,
        "35° off": test.aspects + 35,
        "in radians": np.radians(test.aspects),
    }.items():
        found = method.tracks(train, replace(test, aspects=hints), hints=True)
        yield percent(f"cut out, hints {kind}: four-look track", found.accuracy, 88)
        yield percent(
            f"cut out, hints {kind}: recognized wrongly", found.wrongly_recognized, most=6
        )


def wrong_labels(method: Contender) -> Rows:
    for name, data in MEASURED.items():
        train, rng = data("train"), np.random.default_rng(0)
        classes, numbers = np.unique(train.labels, return_inverse=True)
        moved = rng.integers(1, len(classes), len(numbers)) * (rng.random(len(numbers)) < 0.1)
        train = Echoes(train.profiles, classes[(numbers + moved) % len(classes)], train.aspects)
        found = method.echoes(train, data("test"))
        yield percent(f"{name}, a tenth of the labels wrong: one look", found.accuracy)


def noise(method: Contender) -> Rows:
    for name, data in MEASURED.items():
        for snr_db in (20, 15, 10, 5):
            found = method.echoes(data("train"), data("test").with_noise(snr_db))
            title = f"{name}, noise added at {snr_db} dB"
            yield percent(f"{title}: one look", found.accuracy)
            if snr_db >= 10:
                yield false_rejects(title, found.false_rejects)


def noisy_pulses(method: Contender) -> Rows:
    found = method.echoes(sets.pulses("train"), sets.pulses("test").with_noise(10))
    yield percent("pulses, noise added at 10 dB: one pulse", found.accuracy)
    yield false_rejects("pulses, noise added at 10 dB", found.false_rejects)


# By SNR and signal-to-clutter ratio in dB: the least accuracy and AUROC.
_AIRCRAFT = {
    (30, None): (99.5, 0.99),
    (20, None): (99.5, 0.989),
    (10, None): (99.3, 0.988),
    (5, None): (99.1, 0.985),
    (30, 10): (98.9, 0.984),
}


def aircraft(method: Contender) -> Rows:
    train = sets.aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT)
    for (snr_db, clutter_db), (least_accuracy, least_auroc) in _AIRCRAFT.items():
        found = method.echoes(train, sets.aircraft(TEST_AIRCRAFT, 2, snr_db, clutter_db))
        name = (
            f"aircraft in sea clutter at {clutter_db} dB"
            if clutter_db
            else f"aircraft at {snr_db} dB"
        )
        yield percent(f"{name}: one echo", found.accuracy, least_accuracy)
        yield auroc(f"{name}: AUROC", found.auroc, least_auroc)
        bounds = (None, None) if clutter_db else (1 if snr_db >= 10 else None, 10)
        yield percent(f"{name}: known rejected", found.false_rejects, *bounds)
