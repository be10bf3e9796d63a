"""Whether the cells outside the target give its class away.

If each class was recorded on its own ground or at its own range, any method can name it from that
alone, and the accuracy measured will not be met in the field.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.neighbors import KNeighborsClassifier

from echosphere.arrays import Array, Int64s
from echosphere.evaluation.uncertainty import Share, groups_of, share_of
from echosphere.files.batch import Batch
from echosphere.profiles.checks import all_channels
from echosphere.profiles.preprocess import preprocess

# The target reaches as far as any class's mean power is this many times its floor.
_TARGET_OVER_FLOOR = 2.0
_FLOOR_QUANTILE = 0.15
# The mean power is smoothed over this share of the window, and so much more is kept clear.
_MARGIN_SHARE = 1 / 32
_FEWEST_CELLS = 8
_MOST_ECHOES = 10_000
_COMPRESSION = 0.3
_LEVEL_NEIGHBOURS = 15
# The interval must clear chance by this much, so that a vast test set does not flag a trifle.
_CLEAR_OF_CHANCE = 0.05


@dataclass(frozen=True)
class Leak:
    """The `accuracy` from one kind of evidence, and that of guesses as frequent (`chance`)."""

    accuracy: Share
    chance: float

    @property
    def gives_classes_away(self) -> bool:
        """Whether the whole interval of the accuracy is well above chance."""
        return self.accuracy.low > self.chance + _CLEAR_OF_CHANCE


@dataclass(frozen=True)
class Background:
    """What `check_background` found.

    Attributes
    ----------
    reach : int
        The target is taken to lie within this many cells of its centre.
    cells : int
        How many cells lie farther out.
    pattern, level : Leak or None
        From those cells alone at unit norm, and from their power relative to the whole echo's.
    obstacle : str or None
        Why nothing was checked, in which case there is neither.
    """

    reach: int
    cells: int
    pattern: Leak | None = None
    level: Leak | None = None
    obstacle: str | None = None


def check_background(train: Batch, test: Batch, seed: int = 0, vectors: bool = False) -> Background:
    """Name each test echo by its nearest training echoes, with the target cut out of both.

    Parameters
    ----------
    train, test : Batch
        With labels. The power of several channels is added. Classes that `train` lacks are skipped.
    seed : int
        Chooses 10,000 echoes of a side that has more.
    vectors : bool
        Whether the rows are vectors, which cannot be checked.

    Examples
    --------
    >>> from echosphere.profiles.simulator import Simulator
    >>> radar = Simulator(classes=2)
    >>> near_and_far = (radar.echoes(200, snr_db=[30, 15] * 100, seed=seed) for seed in (1, 2))
    >>> found = check_background(*(Batch(**vars(side)) for side in near_and_far))
    >>> found.pattern.gives_classes_away, found.level.gives_classes_away
    (False, True)
    """
    assert train.labels is not None and test.labels is not None
    if vectors:
        return Background(0, 0, obstacle="vectors have no range cells")
    rng = np.random.default_rng(seed)
    learned = np.sort(rng.permutation(len(train))[:_MOST_ECHOES])
    labels = train.labels[learned]
    asked = np.sort(rng.permutation(np.flatnonzero(np.isin(test.labels, labels)))[:_MOST_ECHOES])
    truth, groups = test.labels[asked], groups_of(test.labels, test.tracks, test.recordings)[asked]
    stored = _powers(train.profiles[learned])
    distances = np.abs(np.arange(stored.shape[1]) - stored.shape[1] // 2)
    stands_out, reach = _reach(stored, labels, distances)
    outside = distances > reach
    obstacles = {
        "there is only one class": len(np.unique(labels)) < 2,
        "no test echo is of a trained class": not len(asked),
        "no target stands out from the rest of the window": not stands_out,
        f"the target leaves {outside.sum()} of the {len(outside)} cells clear, and it takes "
        f"{_FEWEST_CELLS}": outside.sum() < _FEWEST_CELLS,
    }
    for obstacle, holds in obstacles.items():
        if holds:
            return Background(reach, int(outside.sum()), obstacle=obstacle)
    sides = stored[:, outside], _powers(test.profiles[asked])[:, outside]

    def leak(evidence: list[Array], neighbours: int) -> Leak:
        named = KNeighborsClassifier(neighbours).fit(evidence[0], labels).predict(evidence[1])
        chance = sum(np.mean(named == name) * np.mean(truth == name) for name in np.unique(truth))
        return Leak(share_of(named == truth, groups), float(chance))

    # Exact zeros, as in a window that was blanked around the target, must all look alike.
    powers = [np.maximum(side, 1e-12) for side in sides]
    patterns = [side ** (_COMPRESSION / 2) for side in powers]
    patterns = [side / np.linalg.norm(side, axis=1, keepdims=True) for side in patterns]
    levels = [np.log(np.median(side, axis=1, keepdims=True)) for side in powers]
    voters = min(_LEVEL_NEIGHBOURS, np.unique(labels, return_counts=True)[1].max())
    return Background(reach, int(outside.sum()), leak(patterns, 1), leak(levels, voters))


def _powers(profiles: Array) -> Array:
    """Centred in range, and with a total of 1."""
    return preprocess(all_channels(profiles), power=1.0) ** 2


def _reach(powers: Array, labels: Array, distances: Int64s) -> tuple[bool, int]:
    """Whether any cell stands out as a target's, and how far from the centre such cells lie."""
    margin = max(2, round(_MARGIN_SHARE * len(distances)))
    means = np.array([powers[labels == label].mean(axis=0) for label in np.unique(labels)])
    means = uniform_filter1d(means.astype(float), margin, mode="wrap")
    floors = np.maximum(np.quantile(means, _FLOOR_QUANTILE, axis=1, keepdims=True), 1e-12)
    occupied = (means > _TARGET_OVER_FLOOR * floors).any(axis=0)
    if not occupied.any():
        return False, int(distances.max())
    return True, int(distances[occupied].max() + margin)
