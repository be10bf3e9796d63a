"""What known echoes score, which turns a score into a p-value and costs into probabilities."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from echosphere.arrays import Array, Bools, Float32s, Float64s
from echosphere.recognition.constants import FLAT_SHARE, LEVELS
from echosphere.recognition.model.bank import Bank

Kind = Literal["none", "estimated", "measured"]

# A rule's parameters by label, and under "" those of all classes together.
Learned = dict[str, list[float]]
PARAMETER_COUNTS = {"dual_membership": 1, "dual_cloud": 3, "dual_mixture": 6}

# At one noise level, a known echo's raw score has its 5% quantile at `low` + `slope` × the echo's
# noise over the level's, and its median one `spread` above that.
CURVE = np.dtype([("low", float), ("slope", float), ("spread", float)])
LEAST_SCORES = 19  # which a rate of 5% takes
SHARPNESS_RANGE = 0.1, 100.0
_LEAST_PRIOR = 1e-30


class Standard(NamedTuple):
    """All that the compiled loops need to judge a bank's matches."""

    scores: Float32s
    curve: Array
    lead_share: float
    sharpness: float
    log_priors: Float64s  # by class
    rate: float
    threshold: float  # NaN if not known
    follows_noise: bool
    flat_share: float
    covered: Bools  # as the bank's
    cleanest: int  # the least noise level of any class
    usual_level: int  # of the samples


@dataclass(frozen=True, eq=False)
class Calibration:
    kind: Kind
    scores: Float32s  # of known echoes, rising
    curve: Array  # of CURVE, by noise level
    lead_share: float  # of the lead over the second class in a raw score
    sharpness: float  # a class's log probability falls by this for each unit of its cost
    unexplained: float  # share of its shape that hardly any known echo leaves
    learned: Learned

    def supported(self, rate: float) -> float | None:
        """The nearest false-reject rate that so many scores can hold to."""
        if self.kind == "none":
            return None
        return max(rate, 1 / (len(self.scores) + 1)) if rate else 0.0

    def standard(self, bank: Bank) -> Standard:
        settings = bank.basis.settings
        supported = self.supported(settings.false_reject_rate)
        below = int((supported or 0) * (len(self.scores) + 1) + 1e-9)
        # With no floor, a faint echo of a known class misfits by a multiple of its own shape.
        flat = FLAT_SHARE * (np.inf if settings.vectors else 1 if settings.noise == "match" else 4)
        return Standard(
            self.scores,
            self.curve,
            float(self.lead_share),
            float(self.sharpness),
            _log_priors(bank.labels, settings.class_priors or {}),
            settings.false_reject_rate if supported is None else supported,
            float(self.scores[below - 1]) if below else np.nan if supported is None else -np.inf,
            settings.noise != "off",
            max(flat, self.unexplained),
            bank.covered,
            min(bank.classes[label].level for label in bank.labels),
            bank.space.level,
        )


def _log_priors(labels: tuple[str, ...], named: dict[str, float]) -> Float64s:
    """The classes that are not named share what is left."""
    given = [named[label] for label in labels if label in named]
    rest = (1 - sum(given)) / max(len(labels) - len(given), 1)
    return np.log([max(named.get(label, rest), _LEAST_PRIOR) for label in labels])


def scores_needed(rate: float) -> int:
    """The fewest calibration scores that allow a p-value as low as `rate`."""
    return int(np.ceil(1 / rate - 1 - 1e-9)) if rate else 1


_PLAIN = np.array([(0.0, 0.0, 1.0)] * LEVELS, CURVE)
UNCALIBRATED = Calibration("none", np.empty(0, np.float32), _PLAIN, 0.0, 4.0, 0.0, {})
