"""Decide what learning, unlearning or calibrating does to a model, without changing the model."""

from dataclasses import replace

import numpy as np

from echosphere.arrays import Array, Float32s, Int64s
from echosphere.errors import InputError, LimitError
from echosphere.limits import MAX_CLASSES
from echosphere.recognition.learning.accounting import accounted, check_size
from echosphere.recognition.learning.framing import Framer
from echosphere.recognition.learning.rebuilding import rebuilt_if_due, recalibrated, scale_for
from echosphere.recognition.model.calibration import scores_needed
from echosphere.recognition.model.frame import NEGATIVES, Placement
from echosphere.recognition.model.samples import Probes, Samples
from echosphere.recognition.model.state import Change, Model
from echosphere.recognition.rejection.trials import MAX_PROBES, stored_copies

_FEW_CLASSES = 3
_CLASS_SIZES, _LEAST_PROBES = (32, 128), 5
_MOST_COPIES = 0.1


def plan_learning(
    model: Model,
    magnitudes: Float32s,
    labels: list[str],
    aspects: Float32s,
    tracks: list[str],
    integer_labels: bool,
    cell_metres: float | None,
    window_cells: int | None,
) -> Change:
    count, version, ledger, bank = len(labels), model.version + 1, model.ledger, model.bank
    known = set(bank.labels) if bank else set()
    if len((known | set(labels)) - {NEGATIVES}) > MAX_CLASSES:
        raise LimitError(f"a model holds at most {MAX_CLASSES} classes")
    ids = np.arange(ledger.next_id, ledger.next_id + count)
    new = Samples(ids, np.full(count, version), aspects, np.array(tracks, object), magnitudes)
    rows: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(label, []).append(row)
    framer, frames = Framer(model.settings, scale_for(model, new, labels), {}), Placement()
    for label, own in rows.items():
        held = bank.frames_of(label) if bank else {}
        frames |= framer.place(label, held, new if len(own) == count else new.take(np.array(own)))
    placed = np.concatenate([ids[:0], *frames.values()])
    stored = new.take(placed[placed >= ids[0]] - ids[0])
    ledger = ledger._replace(
        next_id=ledger.next_id + count,
        integer_labels=ledger.integer_labels if known else integer_labels,
        stored_since_rebuild=ledger.stored_since_rebuild + stored.size,
        cell_metres=cell_metres,
        window_cells=window_cells,
    )
    stand_ins = np.array([framer.near_copies.get(own, own) for own in ids.tolist()], np.int64)
    change = Change(version, ledger, samples=(stored,), frames=frames, stand_ins=stand_ins)
    check_size(model, change, magnitudes.shape[1])
    kind = "negatives" if NEGATIVES in rows else "learn"
    counts = {"stored": stored.size, "skipped": count - stored.size}
    # While there are few classes, each new one changes the spacing and the worth of a lead.
    rival = len(known) < _FEW_CLASSES and bool(rows.keys() - known - {NEGATIVES})
    change = rebuilt_if_due(model, accounted(model, change, kind, "evicted", **counts), rival)
    stale = change.calibration is None and any(_outgrown(model, change, label) for label in rows)
    return recalibrated(model, change) if stale else change


def _outgrown(model: Model, change: Change, label: str) -> bool:
    """Whether a class has just become large enough for a threshold of its own, or a better one."""
    held = model.bank.frames_of(label) if model.bank else {}
    before = model.bank.classes[label].size if model.bank and held else 0
    after = before + sum(
        len(ids) - (held[key].samples.size if key in held else 0)
        for key, ids in change.frames.items()
        if key.label == label
    )
    probed = after * MAX_PROBES >= _LEAST_PROBES * model.size
    return label != NEGATIVES and probed and any(before < size <= after for size in _CLASS_SIZES)


def plan_unlearning(
    model: Model, version: int | None, label: str | None, ids: Int64s | None
) -> Change:
    """Remove the samples that meet every condition given."""
    frames, wanted = Placement(), None if ids is None else set(ids.tolist())
    for key, samples in model.members().items():
        leaving = np.full(samples.size, label is None or key.label == label)
        if version is not None:
            leaving &= (samples.versions == version) & (version > 0)
        if wanted is not None:
            leaving &= [own in wanted for own in samples.ids.tolist()]
        if leaving.any():
            frames[key] = samples.ids[~leaving]
    if not frames and ids is None:
        asked = [f" of class {label!r}"] * (label is not None)
        if version is not None:
            asked.append(f" learned in update {version}; any other update is undone by a rollback")
        raise InputError(f"the model holds no samples{''.join(asked)}")
    change = Change(model.version + 1, model.ledger, frames=frames)
    change = accounted(model, change, "unlearn", "removed")
    if model.bank is None or not frames:
        return change
    left = {key.label for key, _ in model.bank.frames() if len(frames.get(key, [key]))}
    if model.probes is not None:
        rows = [row for row, own in enumerate(model.probes.labels) if own in left]
        if len(rows) < len(model.probes.labels):
            change = replace(change, probes=_some(model.probes, np.array(rows, np.int64)))
    return rebuilt_if_due(model, change, len(left) < len(model.bank.classes))


def plan_calibration(model: Model, probes: Probes) -> Change:
    known = set(model.bank.labels) if model.bank else set()
    for row, label in enumerate(probes.labels):
        if label not in known:
            raise InputError(f"the model has not learned the class {label!r}", row)
    rate, count = model.settings.false_reject_rate, len(probes.labels)
    if model.bank is None or count < scores_needed(rate):
        needed = f"at least {scores_needed(rate)} echoes, not {count}"
        raise InputError(f"calibrating for a false-reject rate of {rate:g} takes {needed}")
    kept = max(MAX_PROBES, scores_needed(rate))
    probes = _some(probes, np.random.default_rng(model.settings.seed).permutation(count)[:kept])
    if (copies := stored_copies(model.bank, probes)[1]) > _MOST_COPIES * len(probes.labels):
        raise InputError(
            f"{copies} of {len(probes.labels)} calibration echoes are ones that the model has "
            "learned, so they would set the threshold far too high; use a separate recording"
        )
    summary = {"kind": "calibrate", "kept": len(probes.labels), "created": []}
    change = Change(model.version + 1, model.ledger, summary, probes=probes)
    check_size(model, change, probes.magnitudes.shape[1])
    return recalibrated(model, change)


def _some(probes: Probes, rows: Array) -> Probes:
    return Probes([probes.labels[row] for row in rows], probes.magnitudes[rows])
