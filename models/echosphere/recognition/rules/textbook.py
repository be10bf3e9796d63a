"""The textbook's decision rules, which judge by a sphere's radius. They search every frame."""

from dataclasses import dataclass

import numpy as np

from echosphere.arrays import Array, Float32s, Float64s, Int64s
from echosphere.blocks import row_blocks
from echosphere.recognition.aspects import degrees_apart
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.calibration import Learned
from echosphere.recognition.model.frame import SPHERE_WIDTH
from echosphere.recognition.rules.extended_space import ExcessModel
from echosphere.recognition.spaces.space import FREE, MATCH, Features, level_of

POOLED = ""

_LEAST_EXCESSES = 10
_TIE_BREAK = 1e-2
_FUZZY_FALL = 10.0


class _RadiusRule:
    uses_lead = False

    def fits(self, bank: Bank, distances: Float64s, radii: Float64s, learned: Learned) -> Float64s:
        """(echoes, classes) from the distance d to each sphere's centre and its radius R."""
        raise NotImplementedError

    def train(self, bank: Bank, features: Features, classes: Array) -> Learned:
        return {}

    def match(
        self, bank: Bank, features: Features, hints: Float32s | None, learned: Learned
    ) -> Array:
        """Each echo meets all classes at its own noise level, or at the noisiest class's."""
        space, frames = bank.space, [frame for _, frame in bank.frames()]
        spheres = (frame.sphere for frame in frames if frame.sphere)
        _, alphas, norms, squared_radii = zip(*spheres, strict=True)
        alpha, starts = np.concatenate(alphas), _starts(list(map(len, alphas)))
        # A sphere around one sample has no radius. It gets that of two samples one spacing apart.
        radii = np.sqrt(np.maximum(squared_radii, (1 - np.exp(-SPHERE_WIDTH)) / 2))
        aspects = np.concatenate([frame.aspects for frame in frames])
        noisiest = max(group.level for group in bank.classes.values())
        levels = np.clip(list(map(level_of, features.snr_db)), noisiest, space.levels - 1)
        matches = np.zeros((len(levels), 1 + (hints is not None), len(bank.classes)), MATCH)
        for level in set(levels.tolist()):
            stored = np.concatenate([frame.templates.points[level] for frame in frames])
            chosen = np.flatnonzero(levels == level)
            for rows in (chosen[block] for block in row_blocks(len(chosen), len(stored))):
                points = space.points(features.take(rows), level)
                apart, sizes = space.distances(points, stored), space.coordinates(points) ** 2
                kernels = np.exp(-SPHERE_WIDTH / bank.basis.geometry.spacing * apart) * alpha
                squares = 1 - 2 * np.add.reduceat(kernels, starts, axis=1) + np.square(norms)
                for view in range(matches.shape[1]):
                    if hints is not None and view != FREE:
                        turns = degrees_apart(aspects, hints[rows, None])
                        apart[turns > bank.basis.settings.aspect_tolerance] = np.inf
                        squares[np.isinf(np.minimum.reduceat(apart, starts, axis=1))] = np.inf
                    found = _nearest_templates(bank, apart)
                    found["cost"] = -self.fits(bank, np.sqrt(squares.clip(0)), radii, learned)
                    found["unexplained"] = found["distance"] / 2 / (sizes.sum(1)[:, None] + 1e-20)
                    found["level"], matches[rows, view] = level, found
        return matches


def _nearest_templates(bank: Bank, distances: Float32s) -> Array:
    found, first = np.zeros((len(distances), len(bank.classes)), MATCH), 0
    for own, group in zip(found.T, bank.classes.values(), strict=True):
        part = distances[:, first : (first := first + len(group.aspects))]
        own["template"], own["distance"] = part.argmin(axis=1), part.min(axis=1)
        own["aspect"] = group.aspects[own["template"]]
    return found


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

    def train(self, bank: Bank, features: Features, classes: Array) -> Learned:
        relative = RelativeDistance().match(bank, features, None, {})["cost"]
        excess = relative[np.arange(len(classes)), FREE, classes].astype(float) - 1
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
