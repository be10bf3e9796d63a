"""A model at one version, and the update that leads to the next."""

import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array, Int64s
from echosphere.errors import InputError, ModelFileError
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.calibration import UNCALIBRATED, Calibration
from echosphere.recognition.model.frame import (
    Frame,
    FrameKey,
    Placement,
    Space,
    build_frame,
    kernel_width,
)
from echosphere.recognition.model.geometry import Geometry
from echosphere.recognition.model.noise_floor import sketch_floors
from echosphere.recognition.model.samples import Probes, Samples, joined
from echosphere.recognition.settings import Settings


class Ledger(NamedTuple):
    next_id: int = 0
    integer_labels: bool = False  # whether the first labels were integers
    size_at_rebuild: int = 0
    stored_since_rebuild: int = 0


@dataclass(frozen=True, eq=False)
class Change:
    """The outcome of a plan. Applying it takes no choice, so every process ends up the same."""

    version: int
    ledger: Ledger
    summary: dict[str, Any] = field(default_factory=dict)
    samples: Samples | None = None  # that are new
    frames: Placement = field(default_factory=dict)
    geometry: Geometry | None = None
    calibration: Calibration | None = None
    probes: Probes | None = None
    settings: Settings | None = None  # if given, the change replaces the whole model


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings
    version: int = 0
    ledger: Ledger = field(default_factory=Ledger)
    bank: Bank | None = None
    calibration: Calibration = UNCALIBRATED
    probes: Probes | None = None

    @cached_property
    def cells(self) -> int | None:
        return self.bank.packed.cells if self.bank else self.settings.cells

    @cached_property
    def classes(self) -> tuple[str, ...] | tuple[int, ...]:
        """The labels in the bank's order, as integers if they were given so and all still are."""
        labels = self.bank.labels if self.bank else ()
        if self.ledger.integer_labels and all(map(_is_integer, labels)):
            return tuple(map(int, labels))
        return labels

    @cached_property
    def class_keys(self) -> Int64s:
        """A number for each class that stays the same while other classes come and go."""
        return np.array([1 + zlib.crc32(str(label).encode()) for label in self.classes], np.int64)

    def after(self, change: Change) -> "Model":
        base = self if change.settings is None else Model(change.settings)
        return Model(
            base.settings,
            change.version,
            change.ledger,
            base._bank_after(change),
            change.calibration or base.calibration,
            base.probes if change.probes is None else change.probes,
        )

    def snapshot(self) -> Change:
        """The change that makes this model out of any other."""
        whole = Change(
            self.version,
            self.ledger,
            calibration=self.calibration,
            probes=self.probes,
            settings=self.settings,
        )
        if self.bank is None:
            return whole
        frames = {key: samples.ids for key, samples in self.members().items()}
        samples = self.bank.samples()[0]
        return replace(whole, samples=samples, frames=frames, geometry=self.bank.space.geometry)

    def members_after(self, change: Change) -> dict[FrameKey, Samples | None]:
        """The samples of each frame that `change` touches, or None if it is left empty."""
        before = [frame.samples for key in change.frames if (frame := self.frame(key))]
        parts = before if change.samples is None else [*before, change.samples]
        if not parts:
            return dict.fromkeys(change.frames)
        pool = joined(parts)
        order = pool.ids.argsort()
        rising = pool.ids[order]
        return {
            key: pool.take(order[_positions(rising, ids)]) if len(ids) else None
            for key, ids in change.frames.items()
        }

    def frame(self, key: FrameKey) -> Frame | None:
        return self.bank.frames_of(key.label).get(key) if self.bank else None

    def members(self) -> dict[FrameKey, Samples]:
        """The samples of every frame, in the bank's order."""
        return {key: frame.samples for key, frame in self.bank.frames()} if self.bank else {}

    def _bank_after(self, change: Change) -> Bank | None:
        members, bank = self.members_after(change), self.bank
        if change.geometry is not None:
            members = self.members() | members
            bank = Bank(space_of(self.settings, change.geometry), {})
        if bank is None or not members:
            return bank
        bank = bank.replacing(
            {
                key: samples
                and build_frame(bank.space, key, samples, bank.frames_of(key.label).get(key))
                for key, samples in members.items()
            }
        )
        return bank if bank.size else None


def space_of(settings: Settings, geometry: Geometry) -> Space:
    gamma = kernel_width(settings) / geometry.scale.spacing
    return Space(settings, geometry, gamma, sketch_floors(settings))


def check_follows(model: Model, change: Change) -> None:
    if change.version != model.version + 1:
        raise InputError(f"update {change.version} cannot follow version {model.version}")
    parts = change.samples, change.probes
    cells = {part.magnitudes.shape[1] for part in parts if part is not None}
    if change.settings is None and model.cells is not None and cells - {model.cells}:
        raise ModelFileError("the update belongs to a model with another number of cells")


def _positions(rising: Int64s, ids: Int64s) -> Array:
    positions = rising.searchsorted(ids)
    if positions.max() >= len(rising) or (rising[positions] != ids).any():
        raise ModelFileError("a frame names a sample that the model does not hold")
    return positions


def _is_integer(label: str) -> bool:
    return label.removeprefix("-").isdecimal() and len(label) < 19 and str(int(label)) == label
