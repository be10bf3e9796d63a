"""The part of a recognizer that changes its model.

Each change is planned as an `Update`, which is then applied here or in another process.
"""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Int64s
from echosphere.errors import InputError
from echosphere.kernels.unknown_label import FOR_NUMBERS, FOR_TEXT
from echosphere.recognition.intake import taught
from echosphere.recognition.learning import planning, replacing, revising
from echosphere.recognition.learning.accounting import created_among
from echosphere.recognition.learning.configuring import plan_configuring
from echosphere.recognition.learning.label_guard import check_new_labels
from echosphere.recognition.learning.update import Update
from echosphere.recognition.metadata import Column, aspects_of, labels_of, tracks_of
from echosphere.recognition.model.frame import NEGATIVES
from echosphere.recognition.model.samples import NO_IDS, Probes, StoredSamples
from echosphere.recognition.model.state import Change, Model
from echosphere.recognition.versioned import Versioned


class Learner(Versioned):
    def fit(
        self,
        profiles: ArrayLike,
        labels: Column,
        aspects: Column = None,
        tracks: Column = None,
        *,
        cell_metres: Column = None,
        detect: bool = False,
        insist: bool = False,
    ) -> Self:
        """Forget everything and learn these echoes.

        Parameters
        ----------
        profiles : array of shape (echoes, cells)
            Magnitudes or complex values.
        labels : array of shape (echoes,), or one value for all
            Text or integers.
        aspects : array of shape (echoes,), optional
            Degrees, with NaN where unknown.
        tracks : array of shape (echoes,), optional
            Text or integers.
        cell_metres : float or array of shape (echoes,), optional
            The length of a range cell. Echoes are resampled, and cut or padded, to the model's.
        detect : bool
            The profiles are long windows with one target each, which is found and cut out. If
            the first echoes plainly are, that is done without asking.
        insist : bool
            Allow a new class that differs from another only in case or spacing.
        """
        fresh = Learner(**self.settings.model_dump()).partial_fit(
            profiles, labels, aspects, tracks, cell_metres=cell_metres, detect=detect, insist=insist
        )
        with self._writing:
            if not self.version:
                return self._adopt(fresh._model)
            return self.apply(Update(replacing.plan_refit(self._model, fresh._model)))

    def partial_fit(
        self,
        profiles: ArrayLike,
        labels: Column,
        aspects: Column = None,
        tracks: Column = None,
        *,
        cell_metres: Column = None,
        detect: bool = False,
        insist: bool = False,
    ) -> Self:
        """Learn these echoes as well. Their classes and aspects may be new. See `fit`."""
        options = {"cell_metres": cell_metres, "detect": detect, "insist": insist}
        return self._update(self.plan_learn, profiles, labels, aspects, tracks, **options)

    def learn_negatives(
        self, profiles: ArrayLike, *, cell_metres: Column = None, detect: bool = False
    ) -> Self:
        """Learn echoes that belong to no class, such as clutter or decoys."""
        return self._update(self.plan_negatives, profiles, cell_metres=cell_metres, detect=detect)

    def calibrate(
        self,
        profiles: ArrayLike,
        labels: Column,
        aspects: Column = None,
        tracks: Column = None,
        *,
        cell_metres: Column = None,
        detect: bool = False,
    ) -> Self:
        """Set the rejection threshold from a separate recording of known classes. See `fit`."""
        options = {"cell_metres": cell_metres, "detect": detect}
        return self._update(self.plan_calibrate, profiles, labels, aspects, tracks, **options)

    def unlearn(
        self, version: int | None = None, label: str | int | None = None, *, ids: Column = None
    ) -> Self:
        """Remove the samples that meet every condition given.

        Parameters
        ----------
        version : int, optional
            The update that taught them.
        label : str or int, optional
            Their class.
        ids : array of shape (samples,), optional
            Their ids, as in `samples()`. Those that are no longer held are passed over.
        """
        return self._update(self.plan_unlearn, version, label, ids=ids)

    def configure(self, **settings: Any) -> Self:
        """Change settings as one update. Whatever depends on them is derived from the samples.

        `cells` and `cell_metres` are fixed once the stored profiles have them. Fewer or smaller
        frames may evict samples, which `plan_configure` shows beforehand.
        """
        return self._update(self.plan_configure, **settings)

    def restore(self, earlier: Versioned) -> Self:
        """Roll back to an earlier copy, evicted samples and settings included, as a new version."""
        return self._update(self.plan_restore, earlier)

    def new_classes(self, labels: Column, insist: bool = False) -> list[Any]:
        """The classes that learning these labels would create. It refuses what learning would."""
        model = self._model
        names, integers = self._labels(labels, np.size(np.asarray(labels, object)))
        if not insist:
            check_new_labels(model.bank.labels if model.bank else (), names)
        integers = model.ledger.integer_labels if model.classes else integers
        return created_among(model, set(names), integers)

    def plan_learn(
        self,
        profiles: ArrayLike,
        labels: Column,
        aspects: Column = None,
        tracks: Column = None,
        *,
        cell_metres: Column = None,
        detect: bool = False,
        insist: bool = False,
        replacing: Column = None,
    ) -> Update:
        """What `partial_fit` would do, for `apply` here or in another process.

        The samples whose ids are in `replacing` leave first, in the same update.
        """
        model = self._model
        values, size, window = taught(model, profiles, cell_metres, detect)
        names, integers = self._labels(labels, len(values))
        columns = aspects_of(aspects, len(values)), tracks_of(tracks, len(values))

        def learn(rest: Model) -> Change:
            if not insist:
                check_new_labels(rest.bank.labels if rest.bank else (), names)
            return planning.plan_learning(rest, values, names, *columns, integers, size, window)

        ids = _sample_ids(replacing)
        return Update(learn(model) if ids is None else revising.after_removing(model, ids, learn))

    def plan_reinstate(self, samples: StoredSamples, *, replacing: Column = None) -> Update:
        """Put back samples that have left, with their ids and versions, in place of `replacing`.

        None counts as a near copy, and those that are held already are passed over. One with a
        negative id gets a new id and this update's version: see `Update.stand_in_ids`.
        """
        ids = _sample_ids(replacing)
        put_back = partial(revising.plan_reinstating, samples=samples)
        return Update(
            revising.after_removing(self._model, NO_IDS if ids is None else ids, put_back)
        )

    def samples_among(self, ids: Column) -> StoredSamples:
        """A copy of those of these samples that are held, for `plan_reinstate`."""
        return revising.samples_among(self._model, np.ravel(np.asarray(ids, np.int64)))

    def plan_negatives(
        self, profiles: ArrayLike, *, cell_metres: Column = None, detect: bool = False
    ) -> Update:
        """What `learn_negatives` would do."""
        model = self._model
        values, size, window = taught(model, profiles, cell_metres, detect)
        names = [NEGATIVES] * len(values)
        columns = aspects_of(None, len(values)), tracks_of(None, len(values))
        return Update(planning.plan_learning(model, values, names, *columns, False, size, window))

    def plan_calibrate(
        self,
        profiles: ArrayLike,
        labels: Column,
        aspects: Column = None,
        tracks: Column = None,
        *,
        cell_metres: Column = None,
        detect: bool = False,
    ) -> Update:
        """Aspects and tracks are only checked: the threshold must also hold without hints."""
        model = self._model
        values = taught(model, profiles, cell_metres, detect)[0]
        aspects_of(aspects, len(values))
        tracks_of(tracks, len(values))
        probes = Probes(self._labels(labels, len(values))[0], values)
        return Update(planning.plan_calibration(model, probes))

    def plan_unlearn(
        self, version: int | None = None, label: str | int | None = None, *, ids: Column = None
    ) -> Update:
        """What `unlearn` would do."""
        if version is None and label is None and ids is None:
            raise InputError("say which update, which class or which samples to unlearn")
        name = None if label is None else labels_of([label], 1, ())[0][0]
        return Update(planning.plan_unlearning(self._model, version, name, _sample_ids(ids)))

    def plan_configure(self, /, **settings: Any) -> Update:
        """What `configure` would do."""
        return Update(plan_configuring(self._model, settings))

    def plan_restore(self, earlier: Versioned) -> Update:
        """What `restore` would do. Samples get back their ids and their versions."""
        return Update(replacing.plan_restore(self._model, earlier._model))

    def plan_import(self, other: Versioned) -> Update:
        """The update that replaces everything here, settings included, with `other`.

        Samples keep their ids. Those that are new here get version 0, which `unlearn` refuses.
        """
        return Update(replacing.plan_import(self._model, other._model))

    def _labels(self, labels: Column, count: int, *report: Any) -> tuple[list[str], bool]:
        chosen = self.settings.unknown_label
        reserved = (FOR_TEXT, FOR_NUMBERS) if chosen is None else (chosen,)
        return labels_of(labels, count, set(map(str, reserved)), *report)


def _sample_ids(ids: Column) -> Int64s | None:
    numbers = None if ids is None else np.ravel(ids)
    if numbers is not None and numbers.size and numbers.dtype.kind not in "iu":
        raise InputError("sample ids are integers")
    return numbers
