"""A summary of a file's echoes, gathered in bounded memory."""

from collections import Counter

import numpy as np

from echosphere.arrays import Array
from echosphere.files.batch import Batch
from echosphere.limits import MAX_CLASSES

_MOST_SAMPLED = 1_024
_MOST_CELLS_KEPT = 4_096
_MOST_TRACKS_COUNTED = 100_000
_ASPECT_BINS = 36


class Survey:
    """`sample` holds the magnitudes of every `stride`-th echo, and `first` each class's first.

    Both are brought to one length, which spans the `cells` of the first echo, and have their
    `channels` end to end. `vectors` keep their signs.
    """

    def __init__(self, vectors: bool = False) -> None:
        self.vectors = vectors
        self.echoes = self.cells = self.channels = 0
        self.counts: Counter[str] = Counter()
        self.first: dict[str, Array] = {}
        self.sample: Array = np.empty((0, 0), np.float32)
        self.stride = 1
        self.aspect_counts = np.zeros(_ASPECT_BINS, int)
        self._magnitudes = self._aspects = (np.inf, -np.inf)
        self._tracks: set[object] = set()
        self._unusable, self._first_unusable = 0, 0

    def add(self, batch: Batch) -> None:
        values = batch.profiles.reshape(len(batch), -1, batch.profiles.shape[-1])
        with np.errstate(over="ignore"):
            magnitudes: Array = np.abs(values)
        peaks = magnitudes.max(axis=(1, 2))
        usable = np.isfinite(peaks) & ((peaks > 0) | self.vectors)
        magnitudes = values.real if self.vectors else magnitudes
        if not self._unusable:
            self._first_unusable = self.echoes + int(usable.argmin())
        self._unusable += int((~usable).sum())
        self._magnitudes = _widened(self._magnitudes, magnitudes[usable])
        self.channels, self.cells = magnitudes.shape[1], self.cells or magnitudes.shape[2]
        kept = min(self.cells, _MOST_CELLS_KEPT // self.channels)
        magnitudes = _peaks(magnitudes, kept).reshape(len(batch), -1)
        self._count_classes(batch, magnitudes)
        if batch.aspects is not None:
            aspects = batch.aspects[np.isfinite(batch.aspects)]
            self._aspects = _widened(self._aspects, aspects)
            self.aspect_counts += np.histogram(aspects % 360, _ASPECT_BINS, (0, 360))[0]
        if batch.tracks is not None and len(self._tracks) < _MOST_TRACKS_COUNTED:
            self._tracks |= set(batch.tracks.tolist()) - {""}

        picked = magnitudes[-self.echoes % self.stride :: self.stride]
        self.sample = np.concatenate([self.sample, picked]) if self.echoes else picked
        while len(self.sample) > _MOST_SAMPLED:
            self.sample, self.stride = self.sample[::2], 2 * self.stride
        self.echoes += len(batch)

    def _count_classes(self, batch: Batch, magnitudes: Array) -> None:
        labels = np.full(len(batch), "") if batch.labels is None else batch.labels
        distinct = np.unique(labels, return_index=True, return_counts=True)
        for label, row, count in zip(*distinct, strict=True):
            if str(label) in self.first or len(self.first) <= MAX_CLASSES:
                self.counts[str(label)] += int(count)
                self.first.setdefault(str(label), magnitudes[row].copy())

    def facts(self) -> dict[str, str]:
        facts = {}
        if self._unusable < self.echoes:
            facts["span" if self.vectors else "magnitudes"] = "{:.4g} to {:.4g}".format(
                *self._magnitudes
            )
        if self.aspect_counts.any():
            filled = np.count_nonzero(self.aspect_counts)
            span = "{:.4g}° to {:.4g}°".format(*self._aspects)
            facts["aspect range"] = f"{span}, in {filled} of the {_ASPECT_BINS} 10° sectors"
        if self._tracks:
            more = " or more" * (len(self._tracks) >= _MOST_TRACKS_COUNTED)
            facts["track count"] = f"{len(self._tracks):,}{more}"
        if len(self.first) > MAX_CLASSES:
            facts["classes"] = f"over {MAX_CLASSES:,}, which is too many. Are these the labels?"
        if self._unusable:
            fault = "not finite" if self.vectors else "all zero or not finite"
            facts["unusable"] = f"{self._unusable:,} {fault}, first at row {self._first_unusable}"
        return facts


def _widened(span: tuple[float, float], values: Array) -> tuple[float, float]:
    return float(values.min(initial=span[0])), float(values.max(initial=span[1]))


def _peaks(magnitudes: Array, count: int) -> Array:
    """The peak of each of `count` stretches of cells."""
    if count == magnitudes.shape[-1]:
        return magnitudes
    starts = np.linspace(0, magnitudes.shape[-1], count, endpoint=False).astype(int)
    return np.asarray(np.maximum.reduceat(magnitudes, starts, axis=-1))


def sparkline(magnitudes: Array, width: int, blocks: bool = True) -> str:
    """A profile as one line of text, with the peak of each stretch of cells."""
    peaks = _peaks(np.nan_to_num(magnitudes, posinf=0, neginf=0), min(width, len(magnitudes)))
    marks = "▁▂▃▄▅▆▇█" if blocks else "_.:-=+*#"
    levels = (peaks - peaks.min()) / (np.ptp(peaks) or 1) * (len(marks) - 1)
    return "".join(marks[level] for level in levels.round().astype(int))
