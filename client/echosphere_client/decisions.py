"""Decisions as they arrive from the service."""

from collections.abc import Mapping
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import orjson
from numpy.typing import DTypeLike, NDArray


def rows_of(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    lists = [each if isinstance(each, list) else each.tolist() for each in columns.values()]
    return list(map(dict, map(zip, repeat(columns), zip(*lists, strict=True))))


class Decisions:
    """One decision for each echo, as arrays of shape (rows,).

    Labels are object arrays, with None for no label. Numbers have NaN where there is none.

    Attributes
    ----------
    ids : list
    label : the class, or None where the echo is `rejected`
    nearest, probability : the likeliest class, rejected or not, and how likely it is
    reason : why the echo is rejected, or None
    score, p_value : higher fits better
    aspect, snr_db : degrees and decibels
    time : as sent, or else when the echo arrived, in Unix seconds
    tracks, track_state : None without tracks
    track_nearest, track_probability, track_score, track_aspect : likewise
    top_labels, top_probabilities, top_scores : of shape (rows, top), or None without `top`
    windows, cell, length : None unless these are targets in long windows
    version, calibration : of the model that decided
    cursor : on the stream, where to resume after this batch

    Examples
    --------
    >>> columns = '{"id": ["a", "b"], "label": ["jet", null]}'
    >>> batch = Decisions(f'{{"version": 3, "calibration": "none", "columns": {columns}}}')
    >>> batch.label.tolist(), batch.rows()[0]
    (['jet', None], {'id': 'a', 'label': 'jet'})
    """

    def __init__(self, data: bytes | str, cursor: str | None = None) -> None:
        document = orjson.loads(data)
        self._columns: dict[str, list[Any]] = document["columns"]
        self.version: int = document["version"]
        self.calibration: str = document["calibration"]
        self.cursor = cursor
        self.ids: list[Any] = self._columns["id"]

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<{len(self)} decisions at version {self.version}>"

    def rows(self) -> list[dict[str, Any]]:
        """One dict for each decision, as REST gives them."""
        return rows_of(self._columns)

    def _array(self, column: str, dtype: DTypeLike) -> NDArray[Any]:
        return np.array(self._columns[column], dtype=dtype)

    def _optional(self, column: str, dtype: DTypeLike) -> NDArray[Any] | None:
        return self._array(column, dtype) if column in self._columns else None

    label = cached_property(lambda self: self._array("label", object))
    nearest = cached_property(lambda self: self._array("nearest", object))
    rejected = cached_property(lambda self: self._array("rejected", bool))
    reason = cached_property(lambda self: self._optional("reason", object))
    probability = cached_property(lambda self: self._optional("probability", np.float32))
    score = cached_property(lambda self: self._array("score", np.float32))
    p_value = cached_property(lambda self: self._array("p_value", np.float32))
    aspect = cached_property(lambda self: self._array("aspect", np.float32))
    snr_db = cached_property(lambda self: self._array("snr_db", np.float32))
    time = cached_property(lambda self: self._optional("time", np.float64))
    tracks = cached_property(lambda self: None if self.track_state is None else self._tracks())
    track_nearest = cached_property(lambda self: self._optional("track_nearest", object))
    track_probability = cached_property(lambda self: self._optional("track_probability", "f4"))
    track_score = cached_property(lambda self: self._optional("track_score", np.float32))
    track_aspect = cached_property(lambda self: self._optional("track_aspect", np.float32))
    track_state = cached_property(lambda self: self._optional("track_state", object))
    windows = cached_property(lambda self: self._optional("window", object))
    cell = cached_property(lambda self: self._optional("cell", np.int64))
    length = cached_property(lambda self: self._optional("length", np.int64))
    top_labels = cached_property(lambda self: self._optional("top_labels", object))
    top_probabilities = cached_property(lambda self: self._optional("top_probabilities", float))
    top_scores = cached_property(lambda self: self._optional("top_scores", np.float32))

    def _tracks(self) -> NDArray[Any]:
        return self._array("track", object)


class Detections:
    """One entry for each target found: its window's `row`, its centre `cell`, and `decisions`."""

    def __init__(self, data: bytes | str) -> None:
        self.decisions = Decisions(data)
        self.row, self.cell, self.length = (
            self.decisions._array(column, np.int64) for column in ("row", "cell", "length")
        )

    def __len__(self) -> int:
        return len(self.row)
