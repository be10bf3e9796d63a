"""When and how a model takes its scales and its calibration afresh from its samples."""

from dataclasses import replace

import numpy as np

from echosphere.recognition.learning.accounting import size_after
from echosphere.recognition.model.calibration import UNCALIBRATED
from echosphere.recognition.model.frame import NEGATIVES
from echosphere.recognition.model.geometry import (
    SCALE_SAMPLES,
    Scale,
    estimate_geometry,
    estimate_scale,
)
from echosphere.recognition.model.samples import Samples, joined
from echosphere.recognition.model.state import Change, Model
from echosphere.recognition.rejection.threshold import calibrate
from echosphere.recognition.settings import Settings

# Width, axes and calibration are rebuilt when the store has grown or shrunk by this share, or has
# turned over. A rebuild's cost per update then does not grow with the store.
_REBUILD_SHARE = 0.2


def rebuilt_if_due(model: Model, change: Change, forced: bool) -> Change:
    """`change`, with new geometry and calibration if they are due. It never moves a sample."""
    ledger, size = change.ledger, size_after(model, change)
    if not size:
        return replace(change, calibration=UNCALIBRATED)
    resized = abs(size - ledger.size_at_rebuild) >= _REBUILD_SHARE * ledger.size_at_rebuild
    if model.bank and not (forced or resized or ledger.stored_since_rebuild >= size):
        return change
    settings = change.settings or model.settings
    changed = model.members() | model.members_after(change)
    members = {key: part for key, part in changed.items() if part}
    samples = joined([members[key] for key in sorted(members)])
    labels = [key.label for key in sorted(members) for _ in members[key].ids]
    geometry = estimate_geometry(settings, _scale_of(settings, samples, labels), samples.magnitudes)
    del samples  # a copy of the whole store
    ledger = ledger._replace(size_at_rebuild=size, stored_since_rebuild=0)
    return recalibrated(model, replace(change, ledger=ledger, geometry=geometry))


def recalibrated(model: Model, change: Change) -> Change:
    after = model.after(change)
    return (
        replace(change, calibration=calibrate(after.bank, after.probes)) if after.bank else change
    )


def scale_for(model: Model, new: Samples, labels: list[str]) -> Scale:
    """The scale by which `new` is framed: the model's own, unless they will change it."""
    if model.bank and new.size < _REBUILD_SHARE * model.size:
        return model.bank.space.geometry.scale
    rows = np.random.default_rng(model.settings.seed).permutation(new.size)[:SCALE_SAMPLES]
    held = model.members()
    names = [labels[row] for row in rows] + [key.label for key in held for _ in held[key].ids]
    return _scale_of(model.settings, joined([new.take(rows), *held.values()]), names)


def _scale_of(settings: Settings, samples: Samples, labels: list[str]) -> Scale:
    numbers: dict[str, int] = {NEGATIVES: 0}
    classes = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
    if classes.any() and not classes.all():
        samples, classes = samples.take(classes > 0), classes[classes > 0]
    return estimate_scale(settings, samples.magnitudes, classes, samples.aspects)
