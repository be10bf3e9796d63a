"""A batch sphere for when most samples lie on the boundary, as they do under a narrow kernel.

The path pays O(s²) for each of s boundary samples. Such a kernel matrix is well conditioned, so
trading weight between pairs of samples gets there far sooner, and the path only has to finish.
"""

import numpy as np

from echosphere.arrays import Float64s
from echosphere.kernels.functions import Kernel
from echosphere.kernels.jit import compiled
from echosphere.memory import require_memory
from echosphere.svdd.description import Ball
from echosphere.svdd.path import SLACK, move_to
from echosphere.svdd.sphere import BOUNDARY_TOLERANCE

_PILOT_SAMPLES = 300
_TRADES_PER_SAMPLE = 300


def is_dense(kernel: Kernel, X: Float64s, C: float) -> bool:
    """Whether over half of a small, even sample of X ends on the boundary."""
    if len(X) < 2 * _PILOT_SAMPLES or kernel.name == "linear":
        return False
    pilot = X[:: len(X) // _PILOT_SAMPLES]
    limit, alpha, every = C * len(X) / len(pilot), np.zeros(len(pilot)), np.ones(len(pilot), bool)
    move_to(kernel.matrix(pilot), alpha, ~every, every, limit)
    return bool(np.mean((alpha > 0.0) & (alpha < limit)) > 0.5)


def dense_ball(kernel: Kernel, X: Float64s, C: float) -> Ball:
    count = len(X)
    require_memory(
        3 * count**2,
        f"the kernel matrix and factor of {count:,} samples, most of them support vectors,",
        "use fewer samples or a lower gamma",
    )
    gram, alpha, every = kernel.matrix(X), np.full(count, 1.0 / count), np.ones(count, bool)
    diagonal = gram.diagonal().copy()
    scale = float(diagonal.max())
    _trade(gram, alpha, gram @ alpha - 0.5 * diagonal, C, SLACK * scale)
    squared_radius = move_to(gram, alpha, every, every, C)
    rows = np.flatnonzero(alpha)
    norm, tolerance = float(alpha @ gram @ alpha), BOUNDARY_TOLERANCE * scale
    return Ball(kernel, rows, X[rows], alpha[rows], squared_radius, norm, tolerance)


@compiled
def _trade(gram: Float64s, alpha: Float64s, margins: Float64s, C: float, slack: float) -> None:
    """Move weight from the innermost sample that has any to the outermost that has room."""
    for _ in range(_TRADES_PER_SAMPLE * len(alpha)):
        taker, giver, lowest, highest = 0, 0, np.inf, -np.inf
        for i in range(len(alpha)):
            if margins[i] < lowest and alpha[i] < C:
                taker, lowest = i, margins[i]
            if margins[i] > highest and alpha[i] > 0.0:
                giver, highest = i, margins[i]
        if highest - lowest <= slack:
            return
        apart = gram[taker, taker] + gram[giver, giver] - 2.0 * gram[taker, giver]
        amount = min((highest - lowest) / max(apart, slack), alpha[giver], C - alpha[taker])
        alpha[taker] += amount
        alpha[giver] -= amount
        for i in range(len(alpha)):
            margins[i] += amount * (gram[taker, i] - gram[giver, i])
