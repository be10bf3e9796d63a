"""One sphere with the samples that it holds: storage and upkeep around the path."""

import numpy as np

from echosphere.arrays import Array, Float64s, Int64s
from echosphere.kernels.functions import Kernel
from echosphere.memory import require_memory
from echosphere.svdd.boundary import (
    ALPHA,
    DIAGONAL,
    LEVEL,
    LIMIT,
    MARGIN,
    SCALE,
    SIZE,
    STEPS,
    Arrays,
    measure,
)
from echosphere.svdd.path import SLACK, settle, squared_radius

_STEPS_BETWEEN_CHECKS = 2000
_DRIFTED = 4 * SLACK
# The boundary counts as inside: well above the solver's slack and the rounding in scoring.
BOUNDARY_TOLERANCE = 100 * SLACK


class Sphere:
    def __init__(self, kernel: Kernel, cells: int) -> None:
        self.kernel = kernel
        self.count = 0
        self.arrived = 0
        self.arrivals: Int64s = np.empty(0, np.int64)
        self._formula = kernel.formula
        scalars = np.zeros(4)
        scalars[SCALE] = 1.0
        self.arrays = Arrays(
            points=np.empty((0, cells)),
            values=np.empty((4, 0)),
            slots=np.empty(0, np.int64),
            cross=np.empty((0, 0)),
            members=np.empty(0, np.int64),
            factor=np.empty((0, 0)),
            carried=np.empty((2, 0)),
            scalars=scalars,
        )

    @property
    def alpha(self) -> Float64s:
        return self.arrays.values[ALPHA, : self.count]

    @property
    def tolerance(self) -> float:
        return float(BOUNDARY_TOLERANCE * self.arrays.scalars[SCALE])

    def measures(self) -> tuple[float, float]:
        """R² and the centre's squared norm."""
        return squared_radius(self.arrays.values, self.count)

    def support(self) -> Int64s:
        """Rows of the support vectors, in order of arrival."""
        rows = np.flatnonzero(self.alpha > 0.0)
        return rows[np.argsort(self.arrivals[rows])]

    def add(self, points: Float64s, C: float, start: Array | float = 0.0) -> None:
        """Take in samples. `start` is a feasible first guess at α, for an empty sphere."""
        if self.kernel.name == "poly":
            self.kernel.diagonal(points)  # raises on overflow, while nothing has changed
        first, count = self.count, self.count + len(points)
        if count > len(self.arrivals):
            self._make_room(max(count, _grown(first)), len(self.arrays.members))
        arrays, before = self.arrays, self.alpha.copy()
        arrays.points[first:count] = points
        arrays.values[ALPHA, first:count] = start
        arrays.values[LIMIT, first:count] = 1.0
        arrays.slots[first:count] = -1
        self.arrivals[first:count] = range(self.arrived, self.arrived + len(points))
        self.count = count
        measure(arrays, self._formula, first, count)
        self._rescale()
        self._settle_or_restore(C, before)
        self.arrived += len(points)

    def remove(self, rows: Int64s, C: float) -> None:
        """Give up the samples in `rows`, which are distinct."""
        self.arrays.values[LIMIT, rows] = 0.0
        self._settle_or_restore(C, self.alpha.copy())
        arrays = self.arrays
        for row in np.sort(rows)[::-1]:
            self.count = last = self.count - 1
            for by_sample in (arrays.points, arrays.values.T, arrays.slots, arrays.cross):
                by_sample[row] = by_sample[last]
            self.arrivals[row] = self.arrivals[last]
            arrays.members[arrays.members == last] = row
        moved_origin = self.kernel.name == "linear" and rows.min() == 0
        if moved_origin or not self.count:
            self._restart()
        if self.count and (self._rescale() or moved_origin):
            self._settle(C)

    def _settle_or_restore(self, C: float, before: Float64s) -> None:
        try:
            self._settle(C)
        except BaseException:
            self.count = len(before)
            self.alpha[:] = before
            self.arrays.values[LIMIT, : self.count] = max(C, 1.0 / max(self.count, 1))
            self._restart()
            self._rescale()
            raise

    def _settle(self, C: float) -> None:
        while not settle(self.arrays, self._formula, self.count, C):
            self._make_room(len(self.arrivals), _grown(len(self.arrays.members)))
        if self.arrays.scalars[STEPS] > _STEPS_BETWEEN_CHECKS + 8 * self.count:
            self._check_drift()
            self._settle(C)

    def _check_drift(self) -> None:
        """Recompute the margins, and drop the factor if its samples have strayed off the sphere."""
        arrays, scalars = self.arrays, self.arrays.scalars
        scalars[STEPS] = 0.0
        if abs((total := self.alpha.sum()) - 1.0) > SLACK:
            self.alpha[:] /= total
        measure(arrays, self._formula, 0, self.count)
        residuals = arrays.values[MARGIN, arrays.members[: int(scalars[SIZE])]] + scalars[LEVEL]
        if np.abs(residuals).max(initial=0.0) > _DRIFTED * scalars[SCALE]:
            self._restart()

    def _restart(self) -> None:
        """Keep α and nothing derived. The path puts samples back in the boundary set as needed."""
        self.arrays.slots[:] = -1
        self.arrays.scalars[SIZE] = 0.0
        measure(self.arrays, self._formula, 0, self.count)

    def _rescale(self) -> bool:
        """Keep the scale within a factor of the largest k(x, x), which for rbf is always 1."""
        if self.kernel.name == "rbf":
            return False
        largest = max(self.arrays.values[DIAGONAL, : self.count].max(initial=0.0), 1e-200)
        if 0.25 <= largest / self.arrays.scalars[SCALE] <= 2.0:
            return False
        self.arrays.scalars[SCALE] = largest
        self._restart()
        return True

    def _make_room(self, samples: int, boundary: int) -> None:
        old = self.arrays
        cells = old.points.shape[1]
        require_memory(
            samples * (cells + boundary) + boundary**2,
            f"a sphere of {samples:,} samples with {boundary:,} on its boundary",
            "use fewer samples or a lower gamma",
        )
        self.arrays = Arrays(
            points=_enlarged(old.points, samples, cells),
            values=_enlarged(old.values, 4, samples),
            slots=_enlarged(old.slots, samples),
            cross=_enlarged(old.cross, samples, boundary),
            members=_enlarged(old.members, boundary),
            factor=_enlarged(old.factor, boundary, boundary),
            carried=_enlarged(old.carried, 2, boundary),
            scalars=old.scalars,
        )
        self.arrivals = _enlarged(self.arrivals, samples)


def _grown(room: int) -> int:
    return room + room // 3 + 12


def _enlarged(array: Array, *shape: int) -> Array:
    if shape == array.shape:
        return array
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
