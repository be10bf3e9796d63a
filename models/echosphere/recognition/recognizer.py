"""The recognizer: one incremental sphere per class and aspect frame."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array, Float32s
from echosphere.errors import InputError, ModelFileError
from echosphere.output import replacing
from echosphere.profiles.checks import as_rows, magnitudes, profile_faults
from echosphere.recognition import description, pipeline
from echosphere.recognition.decisions import Decisions
from echosphere.recognition.learning import planning
from echosphere.recognition.learning.update import Update
from echosphere.recognition.metadata import aspects_of, labels_of, snr_of, tracks_of
from echosphere.recognition.model.frame import NEGATIVES
from echosphere.recognition.model.geometry import features_of
from echosphere.recognition.model.model_file import decode, encode
from echosphere.recognition.model.samples import Probes
from echosphere.recognition.model.state import Model, check_follows
from echosphere.recognition.search.distance import shift_distances
from echosphere.recognition.settings import Settings
from echosphere.recognition.tracks.evidence import TrackMemory

Column = ArrayLike | list[Any] | None

# A model that has no spacing yet compares profiles in this unit, which is typical of aircraft.
_DEFAULT_SPACING = 0.05


class Recognizer:
    """Names or rejects range profiles, and learns from labelled ones at any time.

    Keyword arguments are the fields of `Settings`. Profiles have the shape (echoes, cells) and
    are magnitudes or complex. Aspects are degrees, with NaN where unknown. Labels and track ids
    are text or integers. All methods may be called from several threads at once.

    >>> from echosphere.profiles.simulator import Simulator
    >>> radar = Simulator(classes=2)
    >>> known = radar.echoes(1000)
    >>> recognizer = Recognizer().fit(known.profiles, known.labels, known.aspects)
    >>> recognizer.predict(radar.echoes(1, labels="aircraft-01", seed=1).profiles).tolist()
    ['aircraft-01']
    """

    def __init__(self, **settings: Any) -> None:
        self._model = Model(Settings.checked(settings))
        self._writing = threading.RLock()

    @property
    def settings(self) -> Settings:
        return self._model.settings

    @property
    def version(self) -> int:
        """Zero when new, and one more after each update."""
        return self._model.version

    @property
    def cells(self) -> int | None:
        return self._model.cells

    @property
    def classes_(self) -> Array:
        return np.array(sorted(self._model.classes))

    def recognize(
        self,
        profiles: ArrayLike,
        aspects: Column = None,
        tracks: Column = None,
        *,
        snr_db: Column = None,
        top: int = 0,
        track_memory: TrackMemory | None = None,
        times: Column = None,
    ) -> Decisions:
        """Decide on each echo.

        `aspects` narrow the search. `snr_db` replaces the estimate where it is not NaN. `top` asks
        for that many best classes. Tracks last for this call, or from call to call in the dict
        given as `track_memory`, where they expire by `times` in seconds.
        """
        arguments = profiles, aspects, tracks, snr_db, top, track_memory, times
        return pipeline.recognize(self._model, *arguments)

    def predict(self, profiles: ArrayLike, aspects: Column = None) -> Array:
        """Each echo's class, or the `unknown_label` setting where it is rejected."""
        decisions = self.recognize(profiles, aspects)
        integers = bool(decisions.classes) and isinstance(decisions.classes[0], int)
        unknown = self._unknown_label(integers)
        mixed = integers != isinstance(unknown, int)
        names = np.array([*decisions.classes, unknown], object if mixed else None)
        return names[np.where(decisions.rejected, -1, decisions.nearest_index)]

    def fit(
        self, profiles: ArrayLike, labels: Column, aspects: Column = None, tracks: Column = None
    ) -> Self:
        """Forget everything and learn these echoes."""
        fresh = Recognizer(**self.settings.model_dump())
        fresh.partial_fit(profiles, labels, aspects, tracks)
        return self._update(self.plan_import, fresh) if self.version else self._adopt(fresh._model)

    def partial_fit(
        self, profiles: ArrayLike, labels: Column, aspects: Column = None, tracks: Column = None
    ) -> Self:
        """Learn these echoes as well. Their classes and aspects may be new."""
        return self._update(self.plan_learn, profiles, labels, aspects, tracks)

    def learn_negatives(self, profiles: ArrayLike) -> Self:
        """Learn echoes that belong to no class, such as clutter or decoys."""
        return self._update(self.plan_negatives, profiles)

    def calibrate(
        self, profiles: ArrayLike, labels: Column, aspects: Column = None, tracks: Column = None
    ) -> Self:
        """Set the rejection threshold from a separate recording of known classes."""
        return self._update(self.plan_calibrate, profiles, labels, aspects, tracks)

    def unlearn(self, version: int | None = None, label: str | int | None = None) -> Self:
        """Remove what is left of one update's samples, or of one class, or of both at once."""
        return self._update(self.plan_unlearn, version, label)

    def plan_learn(
        self, profiles: ArrayLike, labels: Column, aspects: Column = None, tracks: Column = None
    ) -> Update:
        """What `partial_fit` would do, for `apply` here or in another process."""
        model = self._model
        values = _taught(model, profiles)
        names, integers = self._labels(labels, len(values))
        columns = aspects_of(aspects, len(values)), tracks_of(tracks, len(values))
        return Update(planning.plan_learning(model, values, names, *columns, integers))

    def plan_negatives(self, profiles: ArrayLike) -> Update:
        model = self._model
        values = _taught(model, profiles)
        columns = aspects_of(None, len(values)), tracks_of(None, len(values))
        return Update(
            planning.plan_learning(model, values, [NEGATIVES] * len(values), *columns, False)
        )

    def plan_calibrate(
        self, profiles: ArrayLike, labels: Column, aspects: Column = None, tracks: Column = None
    ) -> Update:
        """Aspects and tracks are only checked: the threshold must also hold without hints."""
        model = self._model
        values = _taught(model, profiles)
        aspects_of(aspects, len(values))
        tracks_of(tracks, len(values))
        probes = Probes(self._labels(labels, len(values))[0], values)
        return Update(planning.plan_calibration(model, probes))

    def plan_unlearn(self, version: int | None = None, label: str | int | None = None) -> Update:
        if version is None and label is None:
            raise InputError("say which update or which class to unlearn")
        name = None if label is None else labels_of([label], 1, ())[0][0]
        return Update(planning.plan_unlearning(self._model, version, name))

    def plan_import(self, other: "Recognizer") -> Update:
        """The update that replaces everything here, settings included, with `other`."""
        return Update(planning.plan_import(self._model, other._model))

    def apply(self, update: Update) -> Self:
        """Move to the next version. A call to `recognize` sees all of the update or none."""
        with self._writing:
            check_follows(self._model, update.change)
            return self._adopt(self._model.after(update.change))

    def find_faults(
        self,
        profiles: ArrayLike,
        aspects: Column = None,
        tracks: Column = None,
        snr_db: Column = None,
        labels: Column = None,
    ) -> dict[int, str]:
        """The cause for every row that would be refused."""
        try:
            rows = as_rows(profiles, self.cells)
        except InputError as error:
            given = profiles if isinstance(profiles, np.ndarray) else np.array(profiles, object)
            return dict.fromkeys(range(len(np.atleast_2d(given))), error.cause)
        faults, errors = profile_faults(rows), list[InputError]()
        aspects_of(aspects, len(rows), errors.append)
        tracks_of(tracks, len(rows), errors.append)
        snr_of(snr_db, len(rows), errors.append)
        if labels is not None:
            self._labels(labels, len(rows), errors.append)
        return {error.row: error.cause for error in errors if error.row is not None} | faults

    def describe(self) -> dict[str, Any]:
        """Settings, calibration, and each class's samples, frames and aspect gaps, as JSON."""
        return description.describe(self._model)

    def nearest_profile(self, profile: ArrayLike) -> tuple[Float32s, Float32s] | None:
        """One echo and the stored sample that it is most like, aligned and with peaks of 1."""
        model = self._model
        values = _taught(model, profile)[:1]
        if model.bank is None or not model.bank.labels:
            return None
        return description.nearest_profile(model, model.bank, values)

    def distances(self, profiles: ArrayLike, others: ArrayLike) -> Float32s:
        """Shift-searched distances. One is the usual distance to the nearest of another class."""
        model = self._model
        first = magnitudes(as_rows(profiles, model.cells))
        second = magnitudes(as_rows(others, first.shape[1]))
        scale = model.bank.space.geometry.scale if model.bank else None
        own, other = (features_of(model.settings, values)[0] for values in (first, second))
        found = shift_distances(own, other, first.shape[1], scale.stride if scale else 1)
        return found / np.float32(scale.spacing if scale else _DEFAULT_SPACING)

    def nearest_distances(self, profiles: ArrayLike) -> Float32s:
        """From each echo to the nearest stored sample, in the units of `distances`."""
        model = self._model
        values = _taught(model, profiles)
        if model.bank is None or not model.bank.labels:
            return np.full(len(values), np.inf, np.float32)
        return description.nearest_distances(model, model.bank, values)

    def copy(self) -> Self:
        """An independent recognizer at this version. It shares the samples, so it costs nothing."""
        twin = object.__new__(type(self))
        twin._writing = threading.RLock()
        return twin._adopt(self._model)

    def to_bytes(self) -> bytes:
        return encode(self._model.snapshot())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        whole = decode(data)
        if whole.settings is None:
            raise ModelFileError("this is one update of a model, not a whole model")
        return cls()._adopt(Model(whole.settings).after(whole))

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path)) as draft:
            draft.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(Path(path).read_bytes())

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        # A bank holds addresses, which mean nothing in a copy made field by field.
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        chosen = self.settings.model_dump(exclude_defaults=True)
        return f"Recognizer({', '.join(f'{name}={value!r}' for name, value in chosen.items())})"

    def _adopt(self, model: Model) -> Self:
        self._model = model
        return self

    def _update(self, plan: Callable[..., Update], *arguments: Any) -> Self:
        with self._writing:
            return self.apply(plan(*arguments))

    def _unknown_label(self, integers: bool) -> str | int:
        chosen = self.settings.unknown_label
        return (-1 if integers else "unknown") if chosen is None else chosen

    def _labels(self, labels: Column, count: int, *report: Any) -> tuple[list[str], bool]:
        reserved = {str(self._unknown_label(integers)) for integers in (False, True)}
        return labels_of(labels, count, reserved, *report)


def _taught(model: Model, profiles: ArrayLike) -> Float32s:
    values = magnitudes(as_rows(profiles, model.cells))
    if not len(values):
        raise InputError("no profiles were given")
    return values
