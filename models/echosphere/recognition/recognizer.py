"""The recognizer: one incremental sphere per class and aspect frame."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array, Float32s
from echosphere.errors import InputError
from echosphere.kernels.unknown_label import with_unknown
from echosphere.limits import MAX_WINDOW_CELLS
from echosphere.profiles.checks import as_rows, magnitudes
from echosphere.recognition import pipeline
from echosphere.recognition.decisions import Decisions, Detections
from echosphere.recognition.estimator import Estimator
from echosphere.recognition.inspection import description, explanation, trade
from echosphere.recognition.intake import conformed, detected, faults_of, taught
from echosphere.recognition.metadata import Column, aspects_of, labels_of, snr_of, tracks_of
from echosphere.recognition.model.samples import StoredSamples
from echosphere.recognition.tracks.memory import TrackMemory


class Recognizer(Estimator):
    """Names or rejects range profiles, and learns from labelled ones at any time.

    All methods may be called from several threads at once. It is also a scikit-learn classifier.

    Parameters
    ----------
    **settings
        The fields of `Settings`. `configure` changes them later.

    Examples
    --------
    >>> from echosphere.profiles.simulator import Simulator
    >>> radar = Simulator(classes=2)
    >>> known = radar.echoes(1000)
    >>> recognizer = Recognizer().fit(known.profiles, known.labels, known.aspects)
    >>> recognizer.predict(radar.echoes(1, labels="aircraft-01", seed=1).profiles).tolist()
    ['aircraft-01']
    """

    def recognize(
        self,
        profiles: ArrayLike,
        aspects: Column = None,
        tracks: Column = None,
        *,
        cell_metres: Column = None,
        snr_db: Column = None,
        top: int = 0,
        track_memory: TrackMemory | None = None,
        times: Column = None,
    ) -> Decisions:
        """Decide on each echo.

        Parameters
        ----------
        profiles : array of shape (echoes, cells)
            Magnitudes or complex values.
        aspects : array of shape (echoes,), optional
            Hints in degrees, which narrow the search. NaN where unknown.
        tracks : array of shape (echoes,), optional
            Text or integers. The looks of a track are given in time order.
        cell_metres : float or array of shape (echoes,), optional
            The length of a range cell. Echoes are resampled, and cut or padded, to the model's.
        snr_db : float or array of shape (echoes,), optional
            Replaces the estimate where it is not NaN.
        top : int
            How many best classes to list, up to 5.
        track_memory : dict, optional
            Tracks last for this call or, in this dict, from call to call.
        times : float or array of shape (echoes,), optional
            Seconds, by which tracks expire.
        """
        model = self._model
        rows = conformed(model, profiles, cell_metres)
        return pipeline.recognize(model, rows, aspects, tracks, snr_db, top, track_memory, times)

    def predict(
        self, profiles: ArrayLike, aspects: Column = None, *, cell_metres: Column = None
    ) -> Array:
        """Each echo's class, or the `unknown_label` setting where it is rejected."""
        decisions = self.recognize(profiles, aspects, cell_metres=cell_metres)
        names = with_unknown(decisions.classes, self.settings.unknown_label)
        return names[np.where(decisions.rejected, -1, decisions.nearest_index)]

    def score(
        self,
        profiles: ArrayLike,
        labels: Column,
        aspects: Column = None,
        *,
        cell_metres: Column = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """The share of echoes whose nearest class is their label, whether rejected or not."""
        nearest = self.recognize(profiles, aspects, cell_metres=cell_metres).nearest
        right = nearest.astype(str) == np.array(labels_of(labels, len(nearest), ())[0])
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        return float(np.average(right, weights=weights))

    def detect(
        self,
        windows: ArrayLike,
        aspects: Column = None,
        *,
        cell_metres: Column = None,
        top: int = 0,
    ) -> Detections:
        """Find each target in long range windows, cut it out and decide on it.

        Parameters
        ----------
        windows : array of shape (windows, cells)
            Magnitudes or complex values, of any length up to 2²⁰ cells.
        aspects : array of shape (windows,), optional
            A hint for every target in that window.
        cell_metres : float or array of shape (windows,), optional
            The length of a range cell, if it is not the model's.
        top : int
            How many best classes to list, up to 5.

        Examples
        --------
        >>> from echosphere.profiles.simulator import Simulator
        >>> radar = Simulator(classes=2)
        >>> known, new = radar.echoes(1000), radar.windows([2, 0], 2048, seed=1)
        >>> found = Recognizer().fit(known.profiles, known.labels).detect(new.profiles)
        >>> found.row.tolist(), found.decisions.nearest.tolist() == new.labels.tolist()
        ([0, 0], True)
        """
        model, rows = self._model, as_rows(windows, longest=MAX_WINDOW_CELLS)
        found = detected(model, rows, cell_metres)
        hints = None if aspects is None else aspects_of(aspects, len(rows))[found.row]
        decisions = pipeline.recognize(model, found.profiles, hints, None, None, top, None, None)
        return Detections(*found, decisions)

    def resample(self, profiles: ArrayLike, cell_metres: Column) -> Array:
        """Echoes of this cell size as the model takes them, of shape (echoes, `profile_cells`)."""
        model = self._model
        return as_rows(conformed(model, profiles, cell_metres), model.cells)

    def explain(
        self, profile: ArrayLike, aspect: float | None = None, *, cell_metres: float | None = None
    ) -> dict[str, Any]:
        """Why one echo gets its decision, as JSON.

        Returns
        -------
        dict
            The decision and its `threshold`; the best `classes`; the `frame` that it matched, and
            its `samples` with the match first; the echo as `profile` and the match as `stored`,
            aligned to it; and the `cells` where the two differ most, worst first.
        """
        model = self._model
        values = taught(model, profile, cell_metres)[0]
        if len(values) != 1:
            raise InputError(f"one profile is explained at a time, not {len(values)}")
        return explanation.explain(model, values, float(aspects_of(aspect, 1)[0]))

    def rejection_trade(
        self, rates: Iterable[float] | None = None, unknowns: ArrayLike | None = None
    ) -> list[dict[str, Any]]:
        """The share of unknown targets that each false-reject rate would turn away, as JSON.

        Parameters
        ----------
        rates : list of float, optional
            By default some from 0.5% to 30%, and the current one.
        unknowns : array of shape (echoes, cells), optional
            Echoes of targets that the model has not learned. Without them each class in turn is
            hidden and stands in for one, which takes three classes; with fewer the share is None.
        """
        model = self._model
        values = None if unknowns is None else taught(model, unknowns)[0]
        return trade.rejection_trade(model, rates, values)

    def find_faults(
        self,
        profiles: ArrayLike,
        aspects: Column = None,
        tracks: Column = None,
        snr_db: Column = None,
        labels: Column = None,
        *,
        cell_metres: Column = None,
        detect: bool = False,
    ) -> dict[int, str]:
        """The cause for every row that `recognize`, or `detect`, would refuse."""
        errors = list[InputError]()
        try:
            rows = faults_of(self._model, profiles, cell_metres, detect, errors.append)
        except InputError as error:
            given = profiles if isinstance(profiles, np.ndarray) else np.array(profiles, object)
            return dict.fromkeys(range(len(np.atleast_2d(given))), error.cause)
        aspects_of(aspects, len(rows), errors.append)
        tracks_of(tracks, len(rows), errors.append)
        snr_of(snr_db, len(rows), errors.append)
        if labels is not None:
            self._labels(labels, len(rows), errors.append)
        return {error.row: error.cause for error in errors[::-1] if error.row is not None}

    def samples(self, label: str | int | None = None) -> StoredSamples:
        """A copy of the stored echoes of one class, or of all."""
        name = None if label is None else labels_of([label], 1, ())[0][0]
        return description.stored_samples(self._model, name)

    def describe(self) -> dict[str, Any]:
        """Settings, calibration, and each class's samples, frames and aspect gaps, as JSON."""
        return description.describe(self._model)

    def nearest_profile(self, profile: ArrayLike) -> tuple[Float32s, Float32s] | None:
        """One echo and the stored sample that it is most like, aligned and with peaks of 1."""
        model = self._model
        values = taught(model, profile)[0][:1]
        if model.bank is None or not model.bank.labels:
            return None
        return description.nearest_profile(model.bank, values)

    def distances(self, profiles: ArrayLike, others: ArrayLike) -> Float32s:
        """Shift-searched distances. One is the usual distance to the nearest of another class."""
        model = self._model
        first = magnitudes(as_rows(conformed(model, profiles, None), model.cells))
        second = magnitudes(as_rows(conformed(model, others, None), first.shape[1]))
        return description.distances(model, first, second)

    def nearest_distances(self, profiles: ArrayLike) -> Float32s:
        """From each echo to the nearest stored sample, in the units of `distances`."""
        model = self._model
        values = taught(model, profiles)[0]
        if model.bank is None or not model.bank.labels:
            return np.full(len(values), np.inf, np.float32)
        return description.nearest_distances(model.bank, values)
