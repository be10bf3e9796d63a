"""Splits that keep neighbouring pulses on one side, since they are near copies of each other."""

from dataclasses import dataclass

import numpy as np

from echosphere.arrays import Array, Bools, Int64s
from echosphere.errors import InputError
from echosphere.evaluation.uncertainty import are_recordings, runs_of
from echosphere.files.batch import Batch

_GUARD_SHARE = 0.1

_RUNS = "runs of consecutive echoes"


@dataclass(frozen=True)
class Split:
    """Row numbers, in order. `kept_whole` names what was never divided between the sides."""

    train: Int64s
    test: Int64s
    kept_whole: str


def split(echoes: Batch, test_share: float = 0.3, seed: int = 0) -> Split:
    """Put about `test_share` of each class on the test side.

    A class is divided by recordings if it has several, or else by tracks. With neither it is cut
    into runs in file order, and the ends of each test run are left out.

    Parameters
    ----------
    echoes : Batch
        With labels.
    test_share : float
        Between 0 and 1.
    seed : int
        Fixes which groups are tested.

    Examples
    --------
    >>> echoes = Batch(np.ones((40, 16)), np.repeat("a", 40), tracks=np.arange(40) // 4)
    >>> sides = split(echoes)
    >>> len(sides.train), len(sides.test), sides.kept_whole
    (28, 12, 'tracks')
    """
    assert echoes.labels is not None
    rng = np.random.default_rng(seed)
    is_test, is_used = np.zeros(len(echoes), bool), np.ones(len(echoes), bool)
    sides: dict[tuple[str, object], bool] = {}
    units = set()
    for label in np.unique(echoes.labels):
        rows = np.flatnonzero(echoes.labels == label)
        unit, names = _grouping(echoes, rows, label)
        units.add(unit)
        distinct, places, sizes = np.unique(names, return_inverse=True, return_counts=True)
        keys = [(unit, name) for name in distinct.tolist()]
        _take_sides(keys, sizes, sides, test_share, rng)
        is_test[rows] = np.array([sides[key] for key in keys])[places]
        if unit == _RUNS:
            guard = round(_GUARD_SHARE * len(rows) / len(keys))
            near_training = np.convolve(~is_test[rows], np.ones(2 * guard + 1), "same") > 0
            is_used[rows] = ~(is_test[rows] & near_training)
    train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test & is_used)
    if not len(train) or not len(test):
        raise InputError("there are too few echoes to keep some for testing: give a test file")
    return Split(train, test, " or ".join(sorted(units)))


def later_half(echoes: Batch) -> Bools:
    """Marks the later half of each class's recordings, tracks or runs, (echoes,).

    The two halves are the nearest that one file comes to two separate recordings.

    >>> later_half(Batch(np.ones((4, 8)), np.repeat("a", 4), tracks=np.array([9, 2, 9, 2])))
    array([False,  True, False,  True])
    """
    assert echoes.labels is not None
    is_later = np.zeros(len(echoes), bool)
    for label in np.unique(echoes.labels):
        rows = np.flatnonzero(echoes.labels == label)
        names = _grouping(echoes, rows, label)[1]
        _, firsts, places = np.unique(names, return_index=True, return_inverse=True)
        is_later[rows] = (firsts > np.median(firsts))[places]
    return is_later


def _grouping(echoes: Batch, rows: Int64s, label: object) -> tuple[str, Array]:
    if echoes.recordings is not None and are_recordings(echoes.recordings[rows]):
        return "recordings", echoes.recordings[rows]
    runs = np.strings.add(runs_of(len(rows)).astype(str), f" of class {label}")
    if echoes.tracks is not None:
        tracks = echoes.tracks[rows].astype(str)
        if len(np.unique(tracks)) > 1:
            return "tracks", np.where(tracks == "", runs, tracks)
    return _RUNS, runs


def _take_sides(
    keys: list[tuple[str, object]],
    sizes: Int64s,
    sides: dict[tuple[str, object], bool],
    test_share: float,
    rng: np.random.Generator,
) -> None:
    """Settle one class's groups. One that it shares with an earlier class is settled already."""
    total = sizes.sum()
    tested = sum(size for key, size in zip(keys, sizes, strict=True) if sides.get(key))
    for place in rng.permutation(len(keys)):
        if keys[place] not in sides:
            wanted = not tested or tested + sizes[place] / 2 <= test_share * total
            sides[keys[place]] = bool(wanted and tested + sizes[place] < total)
            tested += sizes[place] * sides[keys[place]]
