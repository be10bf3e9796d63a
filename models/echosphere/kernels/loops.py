"""Kernel values one pair at a time, for solvers that never hold a kernel matrix."""

import math

from echosphere.arrays import Float64s
from echosphere.kernels.jit import compiled

# (kind, gamma, degree, coef0). All floats, so that every kernel shares one compiled signature.
Formula = tuple[float, float, float, float]

GAUSSIAN, POLYNOMIAL, LINEAR, PRECOMPUTED = 0.0, 1.0, 2.0, 3.0


@compiled
def pair_value(points: Float64s, i: int, j: int, formula: Formula) -> float:
    """k(points[i], points[j]); with PRECOMPUTED, `points` is the kernel matrix.

    The linear kernel is taken about points[0]; see `Kernel.about`.
    """
    kind, gamma, degree, coef0 = formula
    if kind == PRECOMPUTED:
        return points[i, j]  # type: ignore[no-any-return]
    total = 0.0
    if kind == GAUSSIAN:
        for cell in range(points.shape[1]):
            gap = points[i, cell] - points[j, cell]
            total += gap * gap
        return math.exp(-gamma * total)
    about = 1.0 if kind == LINEAR else 0.0
    for cell in range(points.shape[1]):
        origin = about * points[0, cell]
        total += (points[i, cell] - origin) * (points[j, cell] - origin)
    return total if kind == LINEAR else math.pow(gamma * total + coef0, degree)


@compiled
def products_to_distances(
    products: Float64s,
    left: Float64s,
    right: Float64s,
    left_norms: Float64s,
    right_norms: Float64s,
    trusted: float,
) -> None:
    """Turn x·y into ‖x − y‖² in place.

    Below the share `trusted` of the norms, ‖x‖² − 2x·y + ‖y‖² cancels, and is summed directly.
    """
    for i in range(products.shape[0]):
        for j in range(products.shape[1]):
            norms = left_norms[i] + right_norms[j]
            distance = norms - 2.0 * products[i, j]
            if not distance > trusted * norms:
                distance = 0.0
                for cell in range(left.shape[1]):
                    gap = left[i, cell] - right[j, cell]
                    distance += gap * gap
            products[i, j] = distance
