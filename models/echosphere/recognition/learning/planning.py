"""Decide what an update does to a model, without changing the model."""

from dataclasses import replace

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.errors import InputError, LimitError
from echosphere.limits import MAX_CLASSES
from echosphere.recognition.learning.framing import Framer
from echosphere.recognition.model.calibration import UNCALIBRATED
from echosphere.recognition.model.frame import NEGATIVES, Placement
from echosphere.recognition.model.geometry import (
    SCALE_SAMPLES,
    Scale,
    estimate_geometry,
    estimate_scale,
)
from echosphere.recognition.model.samples import Probes, Samples, joined
from echosphere.recognition.model.state import Change, Model
from echosphere.recognition.rejection.p_values import scores_needed
from echosphere.recognition.rejection.threshold import MAX_PROBES, calibrate

# Width, axes and calibration are rebuilt when the store has grown or shrunk by this share, or has
# turned over. A rebuild's cost per update then does not grow with the store.
_REBUILD_SHARE = 0.2
# When the spacing grows this much, samples that once counted as distinct are seen to be repeats.
_THINNING_GROWTH = 2.0


def plan_learning(
    model: Model,
    magnitudes: Float32s,
    labels: list[str],
    aspects: Float32s,
    tracks: list[str],
    integer_labels: bool,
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
    if bank and count < _REBUILD_SHARE * bank.size:
        scale = bank.space.geometry.scale
    else:
        scale = _scale_with(model, new, labels)
    framer, frames = Framer(model.settings, scale), Placement()
    for label, own in rows.items():
        held = bank.frames_of(label) if bank else {}
        frames |= framer.place(label, held, new if len(own) == count else new.take(np.array(own)))
    placed = np.concatenate([ids[:0], *frames.values()])
    stored = new.take(np.sort(placed[placed >= ids[0]]) - ids[0])
    summary = {
        "kind": "negatives" if NEGATIVES in rows else "learn",
        "stored": stored.size,
        "skipped": count - stored.size,
        "evicted": _held_in(model, frames) + stored.size - len(placed),
    }
    ledger = ledger._replace(
        next_id=ledger.next_id + count,
        integer_labels=ledger.integer_labels if known else integer_labels,
        stored_since_rebuild=ledger.stored_since_rebuild + stored.size,
    )
    # With a second class, spacing and scores get another meaning.
    first_rival = len(known) < 2 and bool(rows.keys() - known - {NEGATIVES})
    return _rebuilt_if_due(model, Change(version, ledger, summary, stored, frames), first_rival)


def plan_unlearning(model: Model, version: int | None, label: str | None) -> Change:
    frames = Placement()
    for key, samples in model.members().items():
        leaving = np.full(samples.size, label is None or key.label == label)
        if version is not None:
            leaving &= samples.versions == version
        if leaving.any():
            frames[key] = samples.ids[~leaving]
    if model.bank is None or not frames:
        asked = [f" of class {label!r}"] * (label is not None)
        asked += [f" from update {version}"] * (version is not None)
        raise InputError(f"the model holds no samples{''.join(asked)}")
    removed = _held_in(model, frames) - sum(map(len, frames.values()))
    change = Change(model.version + 1, model.ledger, {"kind": "unlearn", "removed": removed})
    left = {key.label for key, _ in model.bank.frames() if len(frames.get(key, [key]))}
    if model.probes is not None:
        rows = [row for row, own in enumerate(model.probes.labels) if own in left]
        if len(rows) < len(model.probes.labels):
            change = replace(change, probes=_some(model.probes, np.array(rows, np.int64)))
    class_left = len(left) < len(model.bank.classes)
    return _rebuilt_if_due(model, replace(change, frames=frames), class_left)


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
    summary = {"kind": "calibrate", "kept": len(probes.labels)}
    calibration = calibrate(model.bank, probes)
    return Change(model.version + 1, model.ledger, summary, calibration=calibration, probes=probes)


def plan_import(model: Model, other: Model) -> Change:
    """All of `other` as one update, so that its version numbers cannot collide with later ones."""
    whole, version = other.snapshot(), model.version + 1
    samples = whole.samples and whole.samples._replace(
        versions=np.full(whole.samples.size, version)
    )
    summary = {"kind": "import", "stored": samples.size if samples else 0}
    return replace(whole, version=version, summary=summary, samples=samples)


def _some(probes: Probes, rows: Array) -> Probes:
    return Probes([probes.labels[row] for row in rows], probes.magnitudes[rows])


def _held_in(model: Model, frames: Placement) -> int:
    return sum(frame.samples.size for frame in map(model.frame, frames) if frame)


def _scale_with(model: Model, new: Samples, labels: list[str]) -> Scale:
    rows = np.random.default_rng(model.settings.seed).permutation(new.size)[:SCALE_SAMPLES]
    held = model.members()
    names = [labels[row] for row in rows] + [key.label for key in held for _ in held[key].ids]
    return _scale_of(model, joined([new.take(rows), *held.values()]), names)


def _scale_of(model: Model, samples: Samples, labels: list[str]) -> Scale:
    numbers: dict[str, int] = {NEGATIVES: 0}
    classes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
    if classes.any() and not classes.all():
        samples, classes = samples.take(classes > 0), classes[classes > 0]
    return estimate_scale(model.settings, samples.magnitudes, classes, samples.aspects)


def _rebuilt_if_due(model: Model, change: Change, forced: bool) -> Change:
    ledger = change.ledger
    size = model.bank.size if model.bank else 0
    size += sum(map(len, change.frames.values())) - _held_in(model, change.frames)
    if not size:
        return replace(change, calibration=UNCALIBRATED)
    resized = abs(size - ledger.size_at_rebuild) >= _REBUILD_SHARE * ledger.size_at_rebuild
    if model.bank and not (forced or resized or ledger.stored_since_rebuild >= size):
        return change
    changed = model.members() | model.members_after(change)
    members = {key: part for key, part in changed.items() if part}
    samples = joined([members[key] for key in sorted(members)])
    labels = [key.label for key in sorted(members) for _ in members[key].ids]
    scale = _scale_of(model, samples, labels)
    if model.bank and scale.spacing > _THINNING_GROWTH * model.bank.space.geometry.scale.spacing:
        framer = Framer(model.settings, scale)
        thinned = {key: framer.without_repeats(part) for key, part in members.items()}
        change = replace(change, frames=change.frames | thinned)
        size = sum(map(len, thinned.values()))
    change = replace(
        change,
        ledger=ledger._replace(size_at_rebuild=size, stored_since_rebuild=0),
        geometry=estimate_geometry(model.settings, scale, samples.magnitudes),
    )
    after = model.after(change)
    assert after.bank is not None
    return replace(change, calibration=calibrate(after.bank, after.probes))
