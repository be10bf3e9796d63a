"""Echoes as they come from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from echosphere.arrays import Array, Float64s
from echosphere.errors import InputError


@dataclass(frozen=True)
class Batch:
    """Echoes as they come from a file. What the file does not hold is None.

    Attributes
    ----------
    profiles : (echoes, cells) or (echoes, channels, cells), float32 or complex64
    labels, tracks, ids : (echoes,) text or integers
        Empty text is no label or no track.
    aspects, snr, times, cell_metres : (echoes,) float64
        Degrees, decibels, seconds and the size of a range cell. NaN is not known.
    recordings, sensors : (echoes,) text
        The file that each echo of a folder came from, and the radar that saw it.

    >>> batch = Batch(np.ones((3, 64), np.float32), labels=np.array(["a", "b", "a"]))
    >>> len(batch[batch.labels == "a"])
    2
    """

    profiles: Array
    labels: Array | None = None
    aspects: Float64s | None = None
    tracks: Array | None = None
    ids: Array | None = None
    snr: Float64s | None = None
    recordings: Array | None = None
    cell_metres: Float64s | None = None
    times: Float64s | None = None
    sensors: Array | None = None

    def __len__(self) -> int:
        return len(self.profiles)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        return Batch(**{name: values[rows] for name, values in self.arrays().items()})

    def arrays(self) -> dict[str, Array]:
        """The fields that are not None, by name."""
        held = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in held.items() if values is not None}


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One batch of all the echoes. What only some of them have is blank for the others."""
    if len(batches) == 1:
        return batches[0]
    if len({batch.profiles.shape[1:] for batch in batches}) > 1:
        raise InputError("the profiles differ in their number of cells or channels")
    parts = [batch.arrays() for batch in batches]
    joined = {}
    for name in {name for part in parts for name in part}:
        blank: Any = np.nan if name in ("aspects", "snr", "times", "cell_metres") else ""
        joined[name] = np.concatenate(
            [
                part[name] if name in part else np.full(len(part["profiles"]), blank)
                for part in parts
            ]
        )
    return Batch(**joined)
