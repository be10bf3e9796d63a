"""Change the settings of a model that has learned, and derive again whatever depends on them."""

from dataclasses import replace
from typing import Any

from echosphere.errors import InputError
from echosphere.recognition.learning.accounting import accounted
from echosphere.recognition.learning.framing import Framer
from echosphere.recognition.learning.rebuilding import rebuilt_if_due, recalibrated
from echosphere.recognition.learning.teaching import reserved_labels
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.frame import Placement
from echosphere.recognition.model.samples import NO_IDS, joined
from echosphere.recognition.model.state import Change, Model
from echosphere.recognition.settings import Settings

# These describe the stored profiles, which are all that is left of the echoes.
_FIXED = ("cells", "cell_metres")
# Nothing that is stored depends on these.
_IMMEDIATE = {
    *_FIXED,
    "aspect_tolerance",
    "class_priors",
    "duplicate_radius",
    "false_reject_rate",
    "reading",
    "seed",
    "track_idle_seconds",
    "unknown_label",
}
_OF_CALIBRATION = {"exhaustive"}
_OF_FRAMES = {"frame_degrees", "framing", "frame_capacity"}


def plan_configuring(model: Model, asked: dict[str, Any]) -> Change:
    """A setting that is in none of the lists above has everything rebuilt from the samples."""
    old = model.settings.model_dump()
    settings = Settings.checked(old | asked)
    new = settings.model_dump()
    changed = {name: [old[name], new[name]] for name in new if new[name] != old[name]}
    change = Change(model.version + 1, model.ledger, settings=settings)
    if model.bank is not None:
        _check(model, settings)
        if changed.keys() & _OF_FRAMES:
            change = replace(change, frames=_reframed(model.bank, settings))
        if changed.keys() - _IMMEDIATE - _OF_CALIBRATION:
            change = rebuilt_if_due(model, change, forced=True)
        elif changed.keys() & _OF_CALIBRATION:
            change = recalibrated(model, change)
    if model.has_encoder and change.geometry and change.geometry.encoder is None:
        changed["encoder"] = [True, False]
    kind = (change.calibration or model.calibration).kind
    return accounted(model, change, "configure", "evicted", changed=changed, calibration=kind)


def _check(model: Model, settings: Settings) -> None:
    for name in _FIXED:
        held, wanted = getattr(model, name), getattr(settings, name)
        freed = name == "cells" and wanted is None  # so that the profiles may grow
        if held is not None and wanted not in (held, getattr(model.settings, name)) and not freed:
            raise InputError(
                f"setting {name}: it is fixed at {held:g} by the stored profiles; train a new "
                "model to change it"
            )
    if settings.vectors != model.settings.vectors:
        raise InputError("setting features: vectors and profiles need separate models")
    if model.other_lengths and not settings.slides:
        raise InputError("setting position: the stored profiles were cut out or padded, and moved")
    if taken := reserved_labels(settings) & set(map(str, model.classes)):
        raise InputError(f"setting unknown_label: {min(taken)!r} is a class")
    named = (settings.class_priors or {}).keys() - (model.settings.class_priors or {}).keys()
    if strangers := named - set(map(str, model.classes)):
        raise InputError(f"setting class_priors: the model has no class {min(strangers)!r}")


def _reframed(bank: Bank, settings: Settings) -> Placement:
    """Every sample in its new frame. None counts as a repeat, so only a full frame loses any."""
    keeping_all = settings.model_copy(update={"duplicate_radius": 0})
    framer = Framer(bank.basis._replace(settings=keeping_all), {})
    frames = {key: NO_IDS for key, _ in bank.frames()}
    for label, group in bank.classes.items():
        samples = joined([frame.samples for frame in group.frames.values()])
        frames |= framer.place(label, {}, samples.take(samples.ids.argsort()))
    return frames
