"""One figure over every data set and condition, and whether a change in it is beyond chance.

The looks of a track are alike, and so are one track's outcomes under different conditions. So the
test pairs two recognizers track by track, and a track counts once wherever it appears.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from benchmarks import protocols as sets
from benchmarks.protocols import KNOWN_AIRCRAFT, KNOWN_VEHICLES, OTHERS, Echoes
from benchmarks.scorecard import conditions as harm
from benchmarks.scorecard.contenders import Answers, Echosphere
from echosphere.arrays import Array

_RUN = 4  # successive echoes that stand for a track in a set without track ids


@dataclass(frozen=True)
class Trial:
    name: str
    collection: str  # trials of one collection share their test tracks
    train: Echoes
    test: Echoes
    by_track: bool = False
    hints: bool = False


class Outcome(NamedTuple):
    value: float  # accuracy or, if some classes are unknown, the AUROC; in percent
    tracks: Array
    pulls: Array  # by how much each track moves the value
    false_rejects: float


@cache
def trials() -> list[Trial]:
    return [*_vehicles(), *_aircraft(), *_others()]


def _vehicles() -> Iterator[Trial]:
    cut, ground, pulses = (
        (data("train"), data("test")) for data in (sets.targets, sets.vehicles, sets.pulses)
    )
    for name, (train, test) in {"cut out": cut, "with ground": ground, "pulses": pulses}.items():
        yield Trial(name, "15°", train, test)
        yield Trial(f"{name}, tracks", "15°", train, test, by_track=True)
        yield Trial(f"{name}, unknown", "15°", train.of(KNOWN_VEHICLES), test)
        yield Trial(f"{name}, 12 dB", "15°", train, test.with_noise(12))
    train, test = cut
    for part in ("variants", "steep"):
        yield Trial(part, part, train, sets.targets(part))
        yield Trial(f"{part}, tracks", part, train, sets.targets(part), by_track=True)
    yield Trial("passes swapped", "17°", test, train)
    yield Trial("unknown tracks", "15°", train.of(KNOWN_VEHICLES), test, by_track=True)
    yield Trial("hints", "15°", train, test, by_track=True, hints=True)
    yield Trial("faint classes", "15°", harm.with_faint_classes(train)[0], test)
    yield Trial("thin classes", "15°", harm.with_thin_classes(train)[0], test)
    yield Trial("thin classes on ground", "15°", harm.with_thin_classes(ground[0])[0], ground[1])
    yield Trial("zeros", "15°", train, harm.thresholded(test))
    yield Trial("five bits", "15°", train, harm.quantised(test))
    yield Trial("blanked", "15°", ground[0], harm.blanked(ground[1], 8))
    yield Trial("spike", "15°", ground[0], harm.spiked(ground[1]))


def _aircraft() -> Iterator[Trial]:
    train = sets.aircraft(3_000, 1).of(KNOWN_AIRCRAFT)
    for name, ratios in {"aircraft, 5 dB": (5, None), "aircraft, clutter": (30, 5)}.items():
        test = sets.aircraft(1_000, 2, *ratios)
        yield Trial(name, "aircraft", train, test.of(KNOWN_AIRCRAFT))
        yield Trial(f"{name}, unknown", "aircraft", train, test)
    test = sets.aircraft(1_500, 3, 2).of(KNOWN_AIRCRAFT)
    test = replace(
        test[test.labels.argsort(kind="stable")], tracks=np.arange(len(test.labels)) // 3
    )
    yield Trial("aircraft, 2 dB, tracks of far looks", "far looks", train, test, by_track=True)


def _others() -> Iterator[Trial]:
    for name in OTHERS:
        train, test = sets.other(name, "train"), sets.other(name, "test")
        yield Trial(name, name, train, test)
        yield Trial(f"{name}, unknown", name, train.but_last_classes(), test)


def outcome(own: Echosphere, trial: Trial) -> Outcome:
    test = trial.test
    found = (own.tracks if trial.by_track else own.echoes)(trial.train, test, trial.hints)
    tracks = np.arange(len(test.labels)) // _RUN if test.tracks is None else test.tracks
    names, members = np.unique(tracks, return_inverse=True)
    value, pulls = _pulls(found)
    pulls = pulls if trial.by_track else np.bincount(members, pulls)
    keys = np.char.add(f"{trial.collection} ", names.astype(str))
    return Outcome(100 * value, keys, 100 * pulls, found.false_rejects)


def _pulls(found: Answers) -> tuple[float, Array]:
    """A figure and each answer's pull on it. For the AUROC they are DeLong's placements."""
    if found.known.all():
        right = found.nearest == found.truth
        return right.mean(), (right - right.mean()) / len(right)
    ranks, pulls = rankdata(found.score), np.empty(len(found.score))
    for side, sign in ((~found.known, -1), (found.known, 1)):
        beaten = (ranks[side] - rankdata(found.score[side])) / np.sum(~side)
        pulls[side] = sign * (beaten - beaten.mean()) / np.sum(side)
    return beaten.mean(), pulls


def difference(first: list[Outcome], second: list[Outcome]) -> tuple[float, float]:
    """By how many points `second` is higher, with trials weighted by their tracks, and the
    standard error of that."""
    weights = np.array([len(each.tracks) for each in first], float)
    weights /= weights.sum()
    pairs = list(zip(weights, first, second, strict=True))
    members = np.unique(np.concatenate([each.tracks for each in first]), return_inverse=True)[1]
    pulls = np.concatenate([weight * (b.pulls - a.pulls) for weight, a, b in pairs])
    change = sum(weight * (b.value - a.value) for weight, a, b in pairs)
    return change, float(np.linalg.norm(np.bincount(members, pulls)))
