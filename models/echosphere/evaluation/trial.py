"""The protocol that every method goes through: known classes, unknown classes, added noise."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.metrics import roc_auc_score

from echosphere.arrays import Array, Bools
from echosphere.errors import InputError
from echosphere.evaluation.contenders import Answers, Contender
from echosphere.evaluation.labels import in_order
from echosphere.evaluation.uncertainty import groups_of
from echosphere.files.batch import Batch
from echosphere.profiles.simulator import add_noise
from echosphere.recognition.aspects import HintCheck

SNR_LEVELS_DB = (0, 5, 10, 15, 20, 30)
_MOST_NOISY_ECHOES = 1_000
_HELD_OUT_SHARE = 0.3


@dataclass
class Result:
    """`closed` answers the echoes of trained classes, and `open` all the test echoes."""

    name: str
    title: str
    failure: str | None = None
    closed: Answers | None = None
    open: Answers | None = None
    accuracy: float = np.nan
    auroc: float = np.nan
    training_seconds: float = np.nan
    seconds_per_echo: float = np.nan
    accuracy_by_snr: list[float] = field(default_factory=list)


class Trial:
    """One training set and one test set, for every method alike.

    Parameters
    ----------
    train, test : Batch
        With labels as text.
    hold_out : sequence of str, optional
        Classes that play unknown targets, as do any that only the test set has. By default, if
        the test set has no such class, they are the last three tenths of the classes.
    seed : int
        Fixes the added noise.

    Examples
    --------
    >>> from echosphere import Settings
    >>> from echosphere.evaluation.contenders import contenders
    >>> from echosphere.profiles.simulator import Simulator
    >>> radar = Simulator(classes=3, cells=64)
    >>> trial = Trial(*(Batch(**vars(radar.echoes(900, seed=seed))) for seed in (1, 2)))
    >>> trial.unknown, trial.run(contenders([], Settings())[0]).accuracy > 0.8
    (['aircraft-02'], True)
    """

    def __init__(
        self, train: Batch, test: Batch, hold_out: Sequence[str] | None = None, seed: int = 0
    ) -> None:
        assert train.labels is not None and test.labels is not None
        self.train, self.test, self.seed = train, test, seed
        self.classes = in_order(train.labels)
        tested = set(test.labels.tolist())
        shared = [label for label in self.classes if label in tested]
        if not shared:
            raise InputError(
                f"no test label is a training label: the test set has {in_order(tested)[:5]}, "
                f"and the training set has {self.classes[:5]}"
            )
        if hold_out is None:
            count = 0 if tested - set(shared) else round(_HELD_OUT_SHARE * len(shared))
            hold_out = shared[len(shared) - count :]
        if strangers := set(hold_out) - tested:
            raise InputError(f"cannot hold out {min(strangers)}: the test set has no such class")
        if set(shared) <= set(hold_out):
            raise InputError("holding out must leave a class that is both trained and tested")
        self.unknown = in_order(tested - set(shared) | set(hold_out))
        self.is_known: Bools = ~np.isin(test.labels, self.unknown)
        self.groups = groups_of(test.labels, test.tracks, test.recordings)
        self.is_trained = trained = np.isin(test.labels, self.classes)
        self.closed_test, self.closed_groups = test[trained], self.groups[trained]
        self.truth: Array = test.labels[trained]
        # Classes that the closed model learns and the open one does not.
        self.left_out = [label for label in self.unknown if label in self.classes]
        self._open_rows = ~np.isin(train.labels, self.left_out)

    def run(self, contender: Contender, noise: bool = False) -> Result:
        """Train and test one method. `noise` adds its accuracy at each of `SNR_LEVELS_DB`."""
        result = Result(contender.name, contender.title)
        try:
            start = time.perf_counter()
            answer = contender.train(self.train)
            result.training_seconds = time.perf_counter() - start
            start = time.perf_counter()
            result.closed = answer(self.closed_test, False)
            result.seconds_per_echo = (time.perf_counter() - start) / len(self.truth)
            result.accuracy = float(np.mean(result.closed.nearest == self.truth))
            for snr_db in SNR_LEVELS_DB if noise else ():
                noisy = self._noisy(snr_db)
                right = answer(noisy, False).nearest == noisy.labels
                result.accuracy_by_snr.append(float(np.mean(right)))
            if contender.can_reject and self.unknown:
                if self.left_out:
                    answer = contender.train(self.train[self._open_rows])
                result.open = answer(self.test, True)
                result.auroc = float(roc_auc_score(self.is_known, ranks(result.open)))
        except ValueError as error:
            # One method that cannot take this data must not cost the user all the others.
            result.failure = str(error)
        return result

    def hint_mismatch(self, recognizer: Result) -> str | None:
        """Whether the test set's aspects, which no figure uses, would mislead as hints."""
        test, model = self.closed_test, recognizer.closed.model if recognizer.closed else None
        if model is None or test.aspects is None:
            return None
        found = model.recognize(test.profiles, test.aspects, snr_db=test.snr)
        return HintCheck().add(test.aspects, found.aspect, found.rejected).mismatch()

    def _noisy(self, snr_db: float) -> Batch:
        """The same echoes and the same noise for every method."""
        rng = np.random.default_rng(self.seed)
        sample = self.closed_test[rng.permutation(len(self.truth))[:_MOST_NOISY_ECHOES]]
        return replace(sample, profiles=add_noise(sample.profiles, snr_db, rng), snr=None)


def ranks(answers: Answers) -> Array:
    """Familiarity as ranks, which are finite even where a score is not."""
    assert answers.familiarity is not None
    return np.unique(np.nan_to_num(answers.familiarity, nan=-np.inf), return_inverse=True)[1]
