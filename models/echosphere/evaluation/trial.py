"""The protocol that every method goes through: known classes, unknown classes, added noise."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics import roc_auc_score

from echosphere.arrays import Array, Bools
from echosphere.errors import InputError
from echosphere.evaluation.contenders import Answers, Contender
from echosphere.files.batch import Batch
from echosphere.profiles.simulator import add_noise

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
    """Labels must be text on both sides.

    The unknown classes are those in `held_out`, and any that only the test set has. If there are
    none of either, the last three tenths of the classes are held out.
    """

    def __init__(
        self, train: Batch, test: Batch, held_out: Sequence[str] | None = None, seed: int = 0
    ) -> None:
        assert train.labels is not None and test.labels is not None
        self.train, self.test, self.seed = train, test, seed
        self.classes: list[str] = np.unique(train.labels).tolist()
        tested = set(test.labels.tolist())
        shared = [label for label in self.classes if label in tested]
        if not shared:
            raise InputError(
                f"no test label is a training label: the test set has {sorted(tested)[:5]}, "
                f"and the training set has {self.classes[:5]}"
            )
        if held_out is None:
            count = 0 if tested - set(shared) else round(_HELD_OUT_SHARE * len(shared))
            held_out = shared[len(shared) - count :]
        if strangers := set(held_out) - tested:
            raise InputError(f"cannot hold out {min(strangers)}: the test set has no such class")
        if set(shared) <= set(held_out):
            raise InputError("holding out must leave a class that is both trained and tested")
        self.unknown = sorted(tested - set(shared) | set(held_out))
        self.is_known: Bools = ~np.isin(test.labels, self.unknown)
        self.closed_test = test[np.isin(test.labels, self.classes)]
        self.truth: Array = test.labels[np.isin(test.labels, self.classes)]
        self._open_rows = ~np.isin(train.labels, self.unknown)

    def run(self, contender: Contender, noise: bool = False) -> Result:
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
                if not self._open_rows.all():
                    answer = contender.train(self.train[self._open_rows])
                result.open = answer(self.test, True)
                result.auroc = float(roc_auc_score(self.is_known, ranks(result.open)))
        except ValueError as error:
            # One method that cannot take this data must not cost the user all the others.
            result.failure = str(error)
        return result

    def _noisy(self, snr_db: float) -> Batch:
        """The same echoes and the same noise for every method."""
        rng = np.random.default_rng(self.seed)
        sample = self.closed_test[rng.permutation(len(self.truth))[:_MOST_NOISY_ECHOES]]
        return Batch(add_noise(sample.profiles, snr_db, rng), sample.labels)


def ranks(answers: Answers) -> Array:
    """Familiarity as ranks, which are finite even where a score is not."""
    assert answers.familiarity is not None
    return np.unique(np.nan_to_num(answers.familiarity, nan=-np.inf), return_inverse=True)[1]
