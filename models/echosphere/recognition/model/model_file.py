"""A change to a model as bytes. A model file is the change that makes the model from nothing.

The compiled loops check no bounds, so whatever they rely on is checked here.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from echosphere.arrays import Array
from echosphere.container import Piece, damaged, pack_pieces, unpack_pieces
from echosphere.errors import ModelFileError
from echosphere.limits import (
    MAX_CELL_METRES,
    MAX_CELLS,
    MAX_CLASSES,
    MAX_NAME_LENGTH,
    MIN_CELL_METRES,
    MIN_CELLS,
)
from echosphere.profiles.checks import profile_faults
from echosphere.recognition.model.calibration import (
    PARAMETER_COUNTS,
    SNR,
    SPREAD,
    Calibration,
    Kind,
)
from echosphere.recognition.model.frame import NEGATIVES, FrameKey, Placement
from echosphere.recognition.model.geometry import LEAST_SPACING, Geometry, Scale, largest_stride
from echosphere.recognition.model.samples import Probes, Samples
from echosphere.recognition.model.state import Change, Ledger
from echosphere.recognition.search.packing import SKETCH_SIZE
from echosphere.recognition.settings import MAX_FRAME_CAPACITY, Settings

_Count = Annotated[int, Field(ge=0, le=2**53)]
_Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]


class _Header(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    version: _Count
    ledger: tuple[_Count, bool, _Count, _Count]
    summary: dict[str, JsonValue]
    whole: bool | None = None  # in format 1, settings come only with a whole model
    cell_metres: Annotated[float, Field(ge=MIN_CELL_METRES, le=MAX_CELL_METRES)] | None = None
    settings: Settings | None = None
    labels: Annotated[list[_Name], Field(max_length=MAX_CLASSES + 1)]
    tracks: list[_Name] | None = None
    scale: tuple[Annotated[float, Field(ge=LEAST_SPACING, le=4)], float, _Count] | None = None
    calibration: Kind | None = None
    learned: dict[str, list[float]] = {}
    least_explained: float | None = None
    probe_labels: list[_Name] | None = None


def encode(change: Change) -> Iterator[Piece]:
    labels: dict[str, int] = {}
    frames = [
        (labels.setdefault(key.label, len(labels)), key.start, key.width, len(ids))
        for key, ids in change.frames.items()
    ]
    header: dict[str, Any] = {
        "version": change.version,
        "ledger": change.ledger[:4],
        "cell_metres": change.ledger.cell_metres,
        "whole": change.whole,
        "summary": change.summary,
        "labels": list(labels),
    }
    arrays: dict[str, Array | list[Array]] = {
        "frames": np.array(frames, np.int64).reshape(-1, 4),
        "members": np.concatenate([np.empty(0, np.int64), *change.frames.values()]),
    }
    if change.settings is not None:
        header["settings"] = change.settings.model_dump()
    if change.removed is not None:
        arrays["removed"] = change.removed
    if parts := change.samples:
        tracks: dict[str, int] = {}
        numbers = [tracks.setdefault(track, len(tracks)) for part in parts for track in part.tracks]
        header["tracks"] = list(tracks)
        arrays |= {name: [getattr(part, name) for part in parts] for name in Samples._fields}
        arrays["tracks"] = np.array(numbers, np.int32)
    if (geometry := change.geometry) is not None:
        header["scale"] = tuple(geometry.scale)
        arrays |= {"axes": geometry.axes, "floor_curve": geometry.floor_curve}
    if (calibration := change.calibration) is not None:
        header |= {"calibration": calibration.kind, "learned": calibration.learned}
        header["least_explained"] = calibration.least_explained
        arrays |= {"scores": calibration.scores, "curve": calibration.curve}
    if change.probes is not None:
        header["probe_labels"], arrays["probes"] = change.probes
    return pack_pieces(header, arrays)


def decode(pieces: Iterable[Piece]) -> Change:
    fields, arrays = unpack_pieces(pieces)
    try:
        header = _Header.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise damaged(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    frames = _frames(header, arrays)
    change = Change(
        header.version,
        Ledger(*header.ledger, header.cell_metres),
        dict(header.summary),
        _by_frame(_samples(header, arrays), frames),
        frames,
        _geometry(header, arrays),
        _calibration(header, arrays),
        _probes(header, arrays),
        header.settings,
        header.settings is not None if header.whole is None else header.whole,
        _array(arrays, "removed", np.int64, None) if "removed" in arrays else None,
    )
    widths = {arrays[name].shape[1] for name in ("magnitudes", "axes", "probes") if name in arrays}
    _require(len(widths) <= 1, "its profiles differ in length")
    if change.whole:
        if header.settings is None:
            raise damaged("its settings are missing")
        _check_whole(change, header.settings, widths)
    return change


def _require(holds: Any, cause: str) -> None:
    if not holds:
        raise damaged(cause)


def _array(arrays: dict[str, Array], name: str, dtype: type, *shape: int | None) -> Array:
    array = arrays.get(name)
    if array is None or array.dtype != dtype or array.ndim != len(shape):
        raise ModelFileError(f"the model file is damaged: it has no proper array {name!r}")
    fits = (wanted in (None, extent) for wanted, extent in zip(shape, array.shape, strict=True))
    _require(all(fits), f"its array {name!r} has the wrong shape")
    return array


def _profiles(arrays: dict[str, Array], name: str, count: int | None) -> Array:
    values = _array(arrays, name, np.float32, count, None)
    _require(MIN_CELLS <= values.shape[1] <= MAX_CELLS, "its profiles have an unusable length")
    _require(not profile_faults(values), "it holds an unusable profile")
    return values


def _samples(header: _Header, arrays: dict[str, Array]) -> Samples | None:
    if header.tracks is None:
        _require("magnitudes" not in arrays, "its samples lack their tracks")
        return None
    magnitudes = _profiles(arrays, "magnitudes", None)
    count = len(magnitudes)
    ids, versions = (_array(arrays, name, np.int64, count) for name in ("ids", "versions"))
    aspects, tracks = (
        _array(arrays, "aspects", np.float32, count),
        _array(arrays, "tracks", np.int32, count),
    )
    _require(not ((aspects < 0) | (aspects >= 360)).any(), "an aspect is out of range")
    _require(((tracks >= 0) & (tracks < len(header.tracks))).all(), "a track is missing")
    _require(((ids >= 0) & (ids < header.ledger[0])).all(), "a sample has an impossible id")
    return Samples(ids, versions, aspects, np.array(header.tracks, object)[tracks], magnitudes)


def _by_frame(samples: Samples | None, frames: Placement) -> list[Samples]:
    """Where frames take all the samples in order, they get views and nothing is copied."""
    filled = [ids for ids in frames.values() if len(ids)]
    if samples is None or not filled or not np.array_equal(np.concatenate(filled), samples.ids):
        return [] if samples is None else [samples]
    ends = np.cumsum([len(ids) for ids in filled]).tolist()
    return [samples.take(slice(end - len(ids), end)) for ids, end in zip(filled, ends, strict=True)]


def _frames(header: _Header, arrays: dict[str, Array]) -> Placement:
    rows = _array(arrays, "frames", np.int64, None, 4)
    limits = [len(header.labels) - 1, 2**40, 8, MAX_FRAME_CAPACITY]
    _require(((rows >= 0) & (rows <= limits)).all(), "a frame is out of range")
    members = _array(arrays, "members", np.int64, int(rows[:, 3].sum()))
    _require(len(np.unique(members)) == len(members), "a sample is in two frames")
    ends = rows[:, 3].cumsum().tolist()
    return {
        FrameKey(header.labels[label], start, width): members[end - size : end]
        for (label, start, width, size), end in zip(rows.tolist(), ends, strict=True)
    }


def _geometry(header: _Header, arrays: dict[str, Array]) -> Geometry | None:
    if header.scale is None:
        _require("axes" not in arrays, "its axes lack their scale")
        return None
    axes, scale = _array(arrays, "axes", np.float16, None, None), Scale(*header.scale)
    cells = axes.shape[1]
    usable = len(axes) <= SKETCH_SIZE and MIN_CELLS <= cells <= MAX_CELLS
    _require(usable and (np.abs(axes) <= 1).all(), "its axes are unusable")
    _require(scale.stride <= largest_stride(cells), "its shift step is too long")
    curve = _array(arrays, "floor_curve", np.float64, 2, None)
    usable = curve.size > 0 and bool(((curve >= 0) & (curve < 100)).all())
    _require(usable and (np.diff(curve[0]) > 0).all(), "its noise floors are unusable")
    return Geometry(scale, curve, axes)


def _calibration(header: _Header, arrays: dict[str, Array]) -> Calibration | None:
    if header.calibration is None:
        return None
    scores = _array(arrays, "scores", np.float32, None)
    curve = _array(arrays, "curve", np.float64, None, 3)
    bounded = (np.abs(scores) < 1e9).all() and (np.abs(curve) < 1e9).all()
    _require(
        len(curve) and bounded and (curve[:, SPREAD] > 1e-9).all(), "its calibration is unusable"
    )
    ordered = (np.diff(scores) >= 0).all() and (np.diff(curve[:, SNR]) > 0).all()
    _require(ordered, "its calibration is out of order")
    return Calibration(header.calibration, scores, curve, header.learned, header.least_explained)


def _probes(header: _Header, arrays: dict[str, Array]) -> Probes | None:
    if header.probe_labels is None:
        _require("probes" not in arrays, "its calibration echoes lack their labels")
        return None
    return Probes(header.probe_labels, _profiles(arrays, "probes", len(header.probe_labels)))


def _check_whole(change: Change, settings: Settings, widths: set[int]) -> None:
    _require(settings.cells is None or widths <= {settings.cells}, "its profiles differ in length")
    sizes = [len(ids) for ids in change.frames.values()]
    _require(all(0 < size <= settings.frame_capacity for size in sizes), "a frame has a wrong size")
    complete = bool(change.samples) and change.geometry is not None
    _require(complete if sizes else change.geometry is None, "a part is missing")
    labels = {key.label for key in change.frames} - {NEGATIVES}
    probed = set(change.probes.labels) if change.probes else set()
    _require(probed <= labels, "it is calibrated on a class that it does not hold")
    count = PARAMETER_COUNTS.get(settings.rule, 0)
    for parameters in change.calibration.learned.values() if change.calibration else ():
        usable = len(parameters) == count and all(0 <= value < 1e9 for value in parameters)
        _require(usable, "its rule's parameters are unusable")
