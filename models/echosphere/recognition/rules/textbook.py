"""The textbook's decision rules, which judge by a sphere's radius. They search every frame."""

from dataclasses import dataclass

import numpy as np

from echosphere.arrays import Array, Float64s
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.calibration import Learned
from echosphere.recognition.model.frame import kernel_width
from echosphere.recognition.rules.extended_space import ExcessModel
from echosphere.recognition.search.class_score import Matches
from echosphere.recognition.search.packing import CENTRE_NORM, RADIUS_SQUARED
from echosphere.recognition.search.queries import Queries
from echosphere.recognition.search.ranking import search_all

POOLED = ""

# A sphere around one sample has no radius. It gets that of two samples one spacing apart.
_LEAST_RADIUS_SPACINGS = 1.0
_LEAST_EXCESSES = 10
_TIE_BREAK = 1e-2
_FUZZY_FALL = 10.0


class _RadiusRule:
    margin = 0.0

    def fits(self, bank: Bank, distances: Float64s, radii: Float64s, learned: Learned) -> Float64s:
        """(echoes, classes) from the distance d to each sphere's centre and its radius R."""
        raise NotImplementedError

    def train(self, bank: Bank, queries: Queries, classes: Array) -> Learned:
        return {}

    def rank(self, bank: Bank, queries: Queries, learned: Learned, ranks: int) -> Matches:
        matches, distances, radii = self._measure(bank, queries)
        fits = np.take_along_axis(self.fits(bank, distances, radii, learned), matches.classes, 1)
        usable = (matches.classes >= 0) & np.isfinite(fits)
        fits = np.where(usable, fits, np.finfo(np.float16).min).astype(np.float32)
        order = np.lexsort((-fits, matches.classes < 0))
        columns: list[Array] = [matches.classes, fits, *matches[2:-1]]
        ordered = [np.take_along_axis(column, order, 1) for column in columns]
        return Matches._make([*ordered, matches.explained])

    def _measure(self, bank: Bank, queries: Queries) -> tuple[Matches, Float64s, Float64s]:
        matches, log_cosines = search_all(bank.packed, queries, 0.0)
        norms, squared_radii = bank.packed.table[:, [CENTRE_NORM, RADIUS_SQUARED]].T
        squares = np.maximum(1 - 2 * norms * np.exp(log_cosines) + norms**2, 0)
        distances = np.where(np.isfinite(log_cosines), np.sqrt(squares), np.inf)
        least = (1 - np.exp(-kernel_width(bank.space.settings) * _LEAST_RADIUS_SPACINGS)) / 2
        return matches, distances, np.sqrt(np.maximum(squared_radii, least))


def _least_by_class(bank: Bank, values: Float64s) -> Float64s:
    return np.minimum.reduceat(values, bank.packed.starts[:-1], axis=1)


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
        return -_least_by_class(bank, -membership)


@dataclass(frozen=True)
class DualSpace(_RadiusRule):
    """Membership is 1 inside a sphere. Outside, a model of true echoes' excess d/R − 1 gives it."""

    model: ExcessModel

    def train(self, bank: Bank, queries: Queries, classes: Array) -> Learned:
        _, distances, radii = self._measure(bank, queries)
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
