"""The textbook's decision rules, which judge by a sphere's radius. They search every frame."""

from dataclasses import dataclass

import numpy as np

from echosphere.arrays import Array, Float32s, Float64s, Int64s
from echosphere.blocks import row_blocks
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.calibration import Learned
from echosphere.recognition.model.frame import gamma_of
from echosphere.recognition.rules.extended_space import ExcessModel
from echosphere.recognition.search.distance import shift_distances
from echosphere.recognition.search.ranking import (
    ASPECT,
    CLASS,
    COST,
    FIRST_SECTOR,
    RANKS,
    SCATTER,
    USED_LEVEL,
    Queries,
    rank_classes,
)
from echosphere.recognition.search.templates import templates_of

POOLED = ""

# A sphere around one sample has no radius. It gets that of two samples one spacing apart.
_LEAST_RADIUS_SPACINGS = 1.0
_LEAST_EXCESSES = 10
_TIE_BREAK = 1e-2
_FUZZY_FALL = 10.0


class _RadiusRule:
    uses_lead = False

    def fits(self, bank: Bank, distances: Float64s, radii: Float64s, learned: Learned) -> Float64s:
        """(echoes, classes) from the distance d to each sphere's centre and its radius R."""
        raise NotImplementedError

    def train(self, bank: Bank, queries: Queries, classes: Array) -> Learned:
        return {}

    def rank(
        self, bank: Bank, queries: Queries, learned: Learned, ranks: int, sectors: bool = False
    ) -> Float32s:
        """The default search supplies the noise level, the test for noise and the aspects."""
        nearby = rank_classes(bank.packed, queries, RANKS, sectors)
        costs = -self.fits(bank, *_measure(bank, queries, nearby), learned)
        order = costs.argsort(axis=1)[:, :RANKS]
        costs, listed = np.take_along_axis(costs, order, 1), order.shape[1]
        matches = np.repeat(nearby[:, :1], RANKS, axis=1)
        matches[..., CLASS], matches[..., ASPECT], matches[..., FIRST_SECTOR:] = -1, np.nan, 1
        matches[..., SCATTER] = 0
        matches[:, :listed, CLASS] = np.where(np.isfinite(costs), order, -1)
        matches[:, :listed, COST] = np.minimum(costs, np.finfo(np.float16).max)
        row, rank, other = np.nonzero(order[:, :, None] == nearby[:, None, :, CLASS])
        matches[row, rank, ASPECT] = nearby[row, other, ASPECT]
        return matches


def _measure(bank: Bank, queries: Queries, nearby: Float32s) -> tuple[Float64s, Float64s]:
    """The distance from each echo to each sphere's centre, and each sphere's radius.

    A frame that the hint rules out is infinitely far.
    """
    frames, gamma = [frame for _, frame in bank.frames()], gamma_of(bank.space, "")
    alphas, norms, squared_radii, _ = zip(*(frame.sphere for frame in frames), strict=True)
    alpha, starts = np.concatenate(alphas), _starts(list(map(len, alphas)))
    aspects = np.concatenate([frame.packed.aspects for frame in frames])
    distances = np.empty((len(nearby), len(frames)))
    for level in map(int, np.unique(nearby[:, 0, USED_LEVEL])):
        stored = np.concatenate([frame.packed.templates[level] for frame in frames])
        chosen = np.flatnonzero(nearby[:, 0, USED_LEVEL] == level)
        for rows in (chosen[block] for block in row_blocks(len(chosen), len(stored))):
            own = templates_of(queries.features[rows], bank.space.shaping, range(level, level + 1))
            kernels = np.exp(-gamma * shift_distances(own[0], stored)) * alpha
            squares = 1 - 2 * np.add.reduceat(kernels, starts, axis=1) + np.square(norms)
            turns = np.abs((aspects - queries.hints[rows, None] + 180) % 360 - 180)
            far = np.logical_and.reduceat(turns > bank.packed.tolerance, starts, axis=1)
            far[far.all(axis=1)] = False
            distances[rows] = np.where(far, np.inf, np.sqrt(np.maximum(squares, 0)))
    least = (1 - np.exp(-gamma * bank.space.geometry.scale.spacing * _LEAST_RADIUS_SPACINGS)) / 2
    return distances, np.sqrt(np.maximum(squared_radii, least))


def _starts(sizes: list[int]) -> Int64s:
    return np.cumsum([0, *sizes[:-1]])


def _least_by_class(bank: Bank, values: Float64s) -> Float64s:
    starts = _starts([len(group.frames) for group in bank.classes.values()])
    return np.minimum.reduceat(values, starts, axis=1)


class RelativeDistance(_RadiusRule):
    """The least d/R decides."""

    def fits(self, bank: Bank, distances: Float64s, radii: Float64s, learned: Learned) -> Float64s:
        return -_least_by_class(bank, distances / radii)


class Fuzzy(_RadiusRule):
    """The largest membership decides. It is 1 at a centre, ½ on the boundary and 0 far away."""

    def fits(self, bank: Bank, distances: Float64s, radii: Float64s, learned: Learned) -> Float64s:
        relative = np.minimum(distances / radii, 1)
        inside = 0.5 + 0.5 * (1 - relative) / (1 + relative)
        membership = inside / (1 + _FUZZY_FALL * np.maximum(distances - radii, 0))
        return -_least_by_class(bank, np.where(np.isfinite(distances), -membership, np.inf))


@dataclass(frozen=True)
class DualSpace(_RadiusRule):
    """Membership is 1 inside a sphere. Outside, a model of true echoes' excess d/R − 1 gives it."""

    model: ExcessModel

    def train(self, bank: Bank, queries: Queries, classes: Array) -> Learned:
        distances, radii = _measure(bank, queries, rank_classes(bank.packed, queries, 1))
        excess = _least_by_class(bank, distances / radii)[np.arange(len(classes)), classes] - 1
        outside = (excess > 0) & np.isfinite(excess)
        groups = {label: outside & (classes == at) for at, label in enumerate(bank.labels)}
        return {
            label: self.model.fit(excess[rows])
            for label, rows in {**groups, POOLED: outside}.items()
            if rows.sum() >= _LEAST_EXCESSES
        }

    def fits(self, bank: Bank, distances: Float64s, radii: Float64s, learned: Learned) -> Float64s:
        relative = _least_by_class(bank, distances / radii)
        # Among full memberships the relative distance decides.
        fits = -_TIE_BREAK * relative
        for at, label in enumerate(bank.classes):
            parameters = learned.get(label) or learned.get(POOLED)
            outside = (relative[:, at] > 1) & np.isfinite(relative[:, at])
            if parameters:
                fits[outside, at] += self.model.log_membership(
                    relative[outside, at] - 1, parameters
                )
        return fits
