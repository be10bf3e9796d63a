"""Choosing the balls by greedy set cover, and measuring samples against them.

Who holds whom is settled on *spans*: squared Euclidean distances for the Gaussian kernel, and
squared feature-space distances for the others. Gaussian distances keep the same order, but all
round to √2 under a narrow kernel.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from echosphere.arrays import Array, Float64s, Int64s
from echosphere.kernels.functions import Kernel, distance_blocks
from echosphere.memory import require_memory

# A sample this close to a ball's reach is held, so that rounding cannot drop one that it covered.
_ROUNDING = 1 + 1e-10


def span_blocks(kernel: Kernel, X: Array, Y: Array) -> Iterator[tuple[slice, Float64s]]:
    return distance_blocks(X, Y) if kernel.name == "rbf" else kernel.distance_blocks(X, Y)


def _distances(kernel: Kernel, spans: Array) -> Float64s:
    return np.sqrt(kernel.of_distances(spans))


def _spans(kernel: Kernel, distances: Array) -> Float64s:
    if kernel.name != "rbf":
        return np.square(distances)
    return -np.log1p(-np.minimum(np.square(distances) / 2, 1 - 1e-16)) / kernel.gamma


@dataclass(frozen=True)
class Balls:
    """Radii are worked out for a kernel on demand: midway balls suit every Gaussian width."""

    rule: str
    rows: Int64s  # of the centres, among the samples covered
    codes: Int64s
    friends: Float64s  # the span to the farthest sample held
    enemies: Float64s  # the span to the nearest sample of another class

    def radii(self, kernel: Kernel) -> Float64s:
        to_enemy = _distances(kernel, self.enemies)
        if self.rule == "half":
            return np.asarray(to_enemy / np.sqrt(2.0))
        return (to_enemy + _distances(kernel, self.friends)) / 2

    def gaps(self, kernel: Kernel, spans: Array) -> Float64s:
        """Distance past each ball's surface, from spans to the centres. Above 0 only outside."""
        radii = self.radii(kernel)
        reach = np.clip(_spans(kernel, radii), self.friends, (self.friends + self.enemies) / 2)
        gaps = _distances(kernel, spans) - radii
        inside = spans <= reach * _ROUNDING
        return np.where(inside, np.minimum(gaps, 0.0), np.maximum(gaps, 1e-300))

    def decide(self, kernel: Kernel, spans: Array) -> Int64s:
        """The class of the nearest surface for midway balls, and of the nearest centre for half."""
        return np.asarray(self.codes[self._distances(kernel, spans).argmin(axis=1)])

    def class_distances(self, kernel: Kernel, spans: Array) -> Float64s:
        """(samples, classes): the least, over each class's balls, of what `decide` goes by."""
        firsts = np.unique(self.codes, return_index=True)[1]
        least = np.minimum.reduceat(self._distances(kernel, spans), firsts, axis=1)
        return np.sqrt(least) if self.rule == "half" else least

    def _distances(self, kernel: Kernel, spans: Array) -> Array:
        return spans if self.rule == "half" else self.gaps(kernel, spans)


def cover(kernel: Kernel, X: Array, codes: Array, rule: str) -> Balls:
    parts = [_cover_class(kernel, X, codes == code, rule) for code in np.unique(codes)]
    rows, friends, enemies = map(np.concatenate, zip(*parts, strict=True))
    return Balls(rule, rows, codes[rows], friends, enemies)


def _cover_class(kernel: Kernel, X: Array, own: Array, rule: str) -> tuple[Array, Array, Array]:
    members, count = X[own], int(own.sum())
    require_memory(count**2 / 64, f"one bit for each pair in a class of {count:,} samples")
    enemies = np.concatenate([b.min(axis=1) for _, b in span_blocks(kernel, members, X[~own])])
    if rule == "half":
        bounds = np.minimum(_spans(kernel, _distances(kernel, enemies) / np.sqrt(2.0)), enemies / 2)
    else:
        bounds = enemies / _ROUNDING**4
    holds = np.zeros((count, -(-count // 64) * 8), np.uint8)
    friends = np.empty(count)
    for rows, spans in span_blocks(kernel, members, members):
        # A ball holds its centre even if another class has a copy of it.
        np.fill_diagonal(spans[:, rows], 0.0)
        held = spans <= bounds[rows, None]
        holds[rows, : -(-count // 8)] = np.packbits(held, axis=1)
        friends[rows] = np.multiply(spans, held, out=spans).max(axis=1)
    chosen = _greedy_cover(holds.view(np.uint64), enemies)
    return np.flatnonzero(own)[chosen], friends[chosen], enemies[chosen]


def _greedy_cover(holds: Array, clearances: Array) -> list[int]:
    """Take the ball that holds the most uncovered samples, the roomiest of equals, and repeat.

    Gains only fall, so one is counted again only when it comes to the top of the heap.
    """
    sizes = np.bitwise_count(holds).sum(axis=1, dtype=np.int64)
    heap = list(zip((-sizes).tolist(), (-clearances).tolist(), range(len(holds)), strict=True))
    heapq.heapify(heap)
    uncovered, left, chosen = np.bitwise_or.reduce(holds), len(holds), []
    while left:
        promised, clearance, ball = heapq.heappop(heap)
        gain = int(np.bitwise_count(holds[ball] & uncovered).sum())
        if gain == -promised:
            chosen.append(ball)
            uncovered &= ~holds[ball]
            left -= gain
        elif gain:
            heapq.heappush(heap, (-gain, clearance, ball))
    return chosen
