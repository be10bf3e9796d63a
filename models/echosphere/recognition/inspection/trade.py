"""The trade between rejecting known targets and accepting unknown ones."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.samples import joined
from echosphere.recognition.model.state import Model
from echosphere.recognition.pipeline import Context, recognize
from echosphere.recognition.settings import Settings

_RATES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3)
_ECHOES = 1_000
_MOST_CLASSES = 25
# A score holds the lead over a rival, so two classes must be left when one is hidden.
_LEAST_CLASSES = 3


def rejection_trade(
    model: Model, rates: Iterable[float] | None, unknowns: Float32s | None
) -> list[dict[str, Any]]:
    current = model.settings.false_reject_rate
    asked = {*_RATES, current} if rates is None else set(rates)
    checked = [Settings.checked({"false_reject_rate": rate}).false_reject_rate for rate in asked]
    p_values: Array = np.empty(0)
    if model.bank and model.calibration.kind != "none":
        p_values = _held_out(model, model.bank) if unknowns is None else _p_values(model, unknowns)
    return [
        {
            "false_reject_rate": rate,
            "unknown_rejected": _share_rejected(model, p_values, rate),
            "unknown_echoes": len(p_values),
            "current": rate == current,
        }
        for rate in sorted(checked)
    ]


def _share_rejected(model: Model, p_values: Array, rate: float) -> float | None:
    supported = model.calibration.supported(rate)
    if supported is None or not len(p_values):
        return None
    return float(np.mean(p_values <= supported + 1e-7))


def _held_out(model: Model, bank: Bank) -> Array:
    """Each class in turn stands in for an unknown one: its samples are scored without it."""
    if len(bank.labels) < _LEAST_CLASSES:
        return np.empty(0)
    rng, parts = np.random.default_rng(model.settings.seed), []
    chosen = rng.permutation(len(bank.labels))[:_MOST_CLASSES]
    for label in (bank.labels[member] for member in chosen):
        frames = bank.frames_of(label)
        own = joined([frame.samples for frame in frames.values()]).magnitudes
        some = own[rng.permutation(len(own))[: _ECHOES // len(chosen)]]
        parts.append(_p_values(replace(model, bank=bank.holding(dict.fromkeys(frames))), some))
    return np.concatenate(parts)


def _p_values(model: Model, magnitudes: Float32s) -> Float32s:
    return recognize(model, magnitudes, Context()).p_value
