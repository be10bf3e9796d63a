"""Nearest neighbours in feature space, class by class."""

from collections.abc import Iterator

import numpy as np

from echosphere.arrays import Array, Float32s, Int64s
from echosphere.blocks import row_blocks
from echosphere.kernels.functions import Kernel, squared_norms
from echosphere.kernels.jit import compiled


def nearest(kernel: Kernel, X: Array, Y: Array, count: int) -> Int64s:
    """For each row of X, its `count` nearest rows of Y, nearest first."""
    return mutual_nearest(kernel, X, Y, count)[0]


def mutual_nearest(kernel: Kernel, X: Array, Y: Array, count: int) -> tuple[Int64s, Int64s]:
    """`nearest` from X to Y and from Y to X, for the price of one, to float32 precision."""
    shapes = (len(X), min(count, len(Y))), (len(Y), min(count, len(X)))
    forward, backward = (np.zeros(shape, np.int64) for shape in shapes)
    forward_keys, backward_keys = (np.full(shape, np.inf, np.float32) for shape in shapes)
    for rows, keys in _distance_keys(kernel, X, Y):
        _keep_nearest(keys, rows.start, forward, forward_keys, backward, backward_keys)
    return forward, backward


def _distance_keys(kernel: Kernel, X: Array, Y: Array) -> Iterator[tuple[slice, Float32s]]:
    """Blocks of numbers in the order of the distances."""
    if kernel.name == "poly":
        scale = max(kernel.diagonal(X).max(), kernel.diagonal(Y).max(), 1e-300)
        for rows, block in kernel.distance_blocks(X, Y):
            yield rows, (block / scale).astype(np.float32)
        return
    # The Gaussian kernel keeps the order of Euclidean distances, which also stand in for the
    # sigmoid's. Two extra columns make one float32 product give ‖x‖² − 2x·y + ‖y‖² whole.
    origin = Y.mean(axis=0)
    left, right = X - origin, Y - origin
    scale = np.sqrt(max(squared_norms(left).max(), squared_norms(right).max(), 1e-300))
    left, right = left / scale, right / scale
    left = np.column_stack([-2.0 * left, squared_norms(left), np.ones(len(X))]).astype(np.float32)
    right = np.column_stack([right, np.ones(len(Y)), squared_norms(right)]).astype(np.float32)
    for rows in row_blocks(len(X), len(Y)):
        yield rows, left[rows] @ right.T


@compiled
def _insert(indices: Int64s, keys: Float32s, row: int, index: int, key: float) -> None:
    place = keys.shape[1] - 1
    while place > 0 and keys[row, place - 1] > key:
        indices[row, place], keys[row, place] = indices[row, place - 1], keys[row, place - 1]
        place -= 1
    indices[row, place], keys[row, place] = index, key


@compiled
def _keep_nearest(
    keys: Float32s,
    first_row: int,
    forward: Int64s,
    forward_keys: Float32s,
    backward: Int64s,
    backward_keys: Float32s,
) -> None:
    column_bars = np.empty(keys.shape[1], np.float32)
    for column in range(keys.shape[1]):
        column_bars[column] = backward_keys[column, -1]
    for row in range(keys.shape[0]):
        row_bar = np.float32(np.inf)
        for column in range(keys.shape[1]):
            key = keys[row, column]
            if key < row_bar:
                _insert(forward, forward_keys, first_row + row, column, key)
                row_bar = forward_keys[first_row + row, -1]
            if key < column_bars[column]:
                _insert(backward, backward_keys, column, first_row + row, key)
                column_bars[column] = backward_keys[column, -1]
