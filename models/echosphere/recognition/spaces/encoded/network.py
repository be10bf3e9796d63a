"""The encoder as plain arrays: four convolutions and two dense layers, run with NumPy."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echosphere.arrays import Float32s, Int64s
from echosphere.blocks import row_blocks

KERNEL = 5
WIDTHS, STRIDES = (24, 24, 48, 48), (1, 2, 2, 2)
DENSE = 128, 64
MOST_INPUTS = 256  # cells of each channel
_BLOCK_VALUES = 1 << 13


class Encoder(NamedTuple):
    cells: Int64s  # (inputs, channels): which of a shape's cells it reads
    layers: tuple[Float32s, ...]  # each is (inputs + 1, outputs), with the bias last
    seen: Int64s  # the ids of the samples that it was trained on, rising

    def embed(self, shapes: Float32s) -> Float32s:
        """Unit vectors."""
        vectors = np.empty((len(shapes), DENSE[-1]), np.float32)
        for rows in row_blocks(len(shapes), len(self.cells), _BLOCK_VALUES, 1):
            vectors[rows] = forward(self.layers, shapes[rows].take(self.cells, axis=1))
        return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20))


def layer_shapes(inputs: int, channels: int) -> list[tuple[int, int]]:
    before = [KERNEL * width for width in (channels, *WIDTHS[:-1])]
    before += [-(-inputs // int(np.prod(STRIDES))) * WIDTHS[-1], DENSE[0]]
    return [(each + 1, after) for each, after in zip(before, WIDTHS + DENSE, strict=True)]


def forward(layers: tuple[Float32s, ...], values: Float32s) -> Float32s:
    """`values` is (echoes, inputs, channels)."""
    for layer, stride in zip(layers, STRIDES, strict=False):
        count, length, width = values.shape
        padded = np.zeros((count, length + KERNEL - 1, width), np.float32)
        padded[:, KERNEL // 2 : -(KERNEL // 2)] = values
        taps = sliding_window_view(padded.reshape(count, -1), KERNEL * width, axis=1)
        values = _dense(layer, taps[:, :: stride * width].reshape(-1, KERNEL * width))
        values = np.maximum(values, 0, out=values).reshape(count, -1, layer.shape[1])
    hidden = _dense(layers[-2], values.reshape(len(values), -1))
    return _dense(layers[-1], np.maximum(hidden, 0))


def _dense(layer: Float32s, values: Float32s) -> Float32s:
    result: Float32s = values @ layer[:-1]
    result += layer[-1]
    return result
