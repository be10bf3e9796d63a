"""Intervals and tests for echoes that come in groups.

The looks of one track succeed and fail together, so a thousand of them say less than a thousand
separate echoes. Everything here takes each echo's group, and counts groups as the evidence.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from echosphere.arrays import Array, Bools, Float64s, Int64s

# Chance is ruled out at this level, and intervals cover the rest.
SIGNIFICANCE = 0.05
_RUNS_PER_CLASS = 20
# With fewer echoes than this to a file, a folder holds single looks rather than recordings.
_ECHOES_PER_RECORDING = 2


def runs_of(count: int) -> Int64s:
    """For one class's echoes in file order, the number of the run that each falls in."""
    return np.arange(count) * min(_RUNS_PER_CLASS, count) // count


def are_recordings(files: Array) -> bool:
    """Whether the files that one class's echoes came from are several, with many echoes each."""
    return 1 < len(np.unique(files)) <= len(files) / _ECHOES_PER_RECORDING


def groups_of(
    labels: Array, tracks: Array | None = None, recordings: Array | None = None
) -> Int64s:
    """Number the groups of echoes that may be near copies of each other.

    Parameters
    ----------
    labels, tracks, recordings : arrays of shape (echoes,)
        An echo's group is its track. Without one ("" or None) it is its recording, if its class
        has several, or else its run of consecutive echoes, of which a class has 20.

    >>> groups_of(np.array(["a", "a", "a", "b"]), np.array(["7", "7", "", ""])).tolist()
    [2, 2, 0, 1]
    """
    keys = np.zeros((len(labels), 3), np.int64)
    tracked = np.zeros(len(labels), bool)
    if tracks is not None:
        tracked = np.array([track not in ("", None) for track in tracks.tolist()], bool)
        keys[:, 0], keys[:, 2] = tracked, _numbered(tracks)
    files = np.zeros(len(labels), np.int64) if recordings is None else _numbered(recordings)
    classes = _numbered(labels)
    for number in np.unique(classes[~tracked]):
        rows = np.flatnonzero((classes == number) & ~tracked)
        keys[rows, 1] = number
        keys[rows, 2] = files[rows] if are_recordings(files[rows]) else runs_of(len(rows))
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _numbered(values: Array) -> Int64s:
    return np.unique(values.astype(str), return_inverse=True)[1]


@dataclass(frozen=True)
class Share:
    """`count` of `total` echoes, and the 95% interval from `low` to `high` of their share."""

    count: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float:
        """From 0 to 1, or NaN if there are no echoes."""
        return self.count / self.total if self.total else np.nan

    @property
    def interval(self) -> str:
        """As text, in percent."""
        return f"{100 * self.low:.1f}–{self.high:.1%}" if self.total else "–"

    @property
    def basis(self) -> str:
        """The counts and the interval, as text."""
        return f"{self.count:,} of {self.total:,}; {self.interval}"

    def __str__(self) -> str:
        return f"{self.value:.1%}" if self.total else "–"


def share_of(hits: Bools, groups: Array | None = None) -> Share:
    """The share of `hits` that are true, with Wilson's interval at the effective sample size.

    Parameters
    ----------
    hits, groups : arrays of shape (echoes,)
        Without `groups`, the echoes are independent.

    >>> share_of(np.ones(9, bool)).basis
    '9 of 9; 70.1–100.0%'
    """
    count, total = int(hits.sum()), len(hits)
    if not total:
        return Share(0, 0, np.nan, np.nan)
    members = np.arange(total) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes, share = np.bincount(members), count / total
    # Kish's size if each group were one echo repeated. It is all that can be said of 0% or 100%.
    size = least = total**2 / np.square(sizes).sum()
    if 0 < count < total and len(sizes) > 1:
        excess = np.bincount(members, hits) - share * sizes
        variance = np.square(excess).sum() / total**2 * len(sizes) / (len(sizes) - 1)
        # Korn and Graubard (1998): a variance from few groups is itself uncertain.
        doubt = (_quantile(total - 1) / _quantile(len(sizes) - 1)) ** 2
        size = np.clip(doubt * share * (1 - share) / max(variance, 1e-300), size, total)
    pull = _quantile(np.inf) ** 2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    # A kind of group that fails or succeeds as a whole may not have been drawn, however evenly
    # the hits are spread. So neither end is nearer than it would be at 0% or 100%.
    unseen = 1 / (1 + least / _quantile(np.inf) ** 2)
    low, high = (
        min(centre - reach, share * (1 - unseen)),
        max(centre + reach, share + unseen * (1 - share)),
    )
    return Share(count, total, max(0.0, float(low)), min(1.0, float(high)))


def _quantile(degrees_of_freedom: float) -> float:
    return float(stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE / 2))


def paired_p_value(first: Bools, second: Bools, groups: Array) -> float:
    """The chance of so large a difference in hits if, in each group, either side could be either.

    This is the exact two-sided sign-flip test on the groups' differences. With one echo to a
    group it is McNemar's exact test.

    Parameters
    ----------
    first, second, groups : arrays of shape (echoes,)

    >>> wrong, right = np.zeros(6, bool), np.ones(6, bool)
    >>> paired_p_value(wrong, right, np.arange(6)), paired_p_value(wrong, right, np.zeros(6))
    (0.03125, 1.0)
    """
    members = np.unique(groups, return_inverse=True)[1]
    gains = np.bincount(members, second.astype(int) - first).astype(int)
    # The sum of the differences that come out positive has the generating function
    # Π (1 + z^|d|) / 2, which an inverse transform turns into the chance of each sum.
    sums = int(np.abs(gains).sum()) + 1
    angles = -2 * np.pi * np.arange(sums // 2 + 1) / sums
    transform = np.ones(len(angles), complex)
    for size, count in zip(*np.unique(np.abs(gains), return_counts=True), strict=True):
        transform *= ((1 + np.exp(1j * size * angles)) / 2) ** count
    chances = np.fft.irfft(transform, sums)
    smaller = min(gains[gains > 0].sum(), -gains[gains < 0].sum())
    return float(np.clip(2 * chances[: smaller + 1].sum(), 0, 1).round(12))


def auroc_gap(first: Array, second: Array, is_known: Bools, groups: Array) -> tuple[float, float]:
    """The AUROC of the `second` scores less that of the `first`, and half its 95% interval.

    The variance is DeLong's, with each group's echoes summed first. With one group on either
    side there is no interval, and the half is NaN.

    Parameters
    ----------
    first, second, is_known, groups : arrays of shape (echoes,)
        Known echoes should score higher.
    """
    members = np.unique(groups, return_inverse=True)[1]
    gains = _pairs_in_order(second, is_known) - _pairs_in_order(first, is_known)
    gap = float(gains[is_known].mean())
    fewest = min(len(np.unique(members[side])) for side in (is_known, ~is_known))
    if fewest < 2:
        return gap, np.nan
    pulls = (gains - gap) / np.where(is_known, is_known.sum(), (~is_known).sum())
    variance = np.square(np.bincount(members, pulls)).sum() * fewest / (fewest - 1)
    return gap, _quantile(fewest - 1) * float(np.sqrt(variance))


def _pairs_in_order(scores: Array, is_known: Bools) -> Float64s:
    """For each echo, the share of the other side that it is rightly ordered with. Ties are half."""
    shares = np.empty(len(scores))
    for side, signed in ((is_known, scores), (~is_known, -scores)):
        others = np.sort(signed[~side])
        below = others.searchsorted(signed[side]) + others.searchsorted(signed[side], "right")
        shares[side] = below / (2 * len(others))
    return shares


def holm(p_values: list[float]) -> Float64s:
    """P-values raised so that, of several tests, any is a false alarm at most 5% of the time.

    >>> holm([0.01, 0.04]).tolist()
    [0.02, 0.04]
    """
    order, raised = np.argsort(p_values), np.empty(len(p_values))
    raised[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(raised, 1)
