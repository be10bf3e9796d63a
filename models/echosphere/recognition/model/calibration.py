"""The scores that known echoes get, which turn any score into a p-value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from echosphere.arrays import Float32s, Float64s
from echosphere.recognition import constants
from echosphere.recognition.settings import Settings

Kind = Literal["none", "estimated", "measured"]

# A rule's parameters by label, and under "" those of all classes together.
Learned = dict[str, list[float]]
PARAMETER_COUNTS = {"dual_membership": 1, "dual_cloud": 3, "dual_mixture": 6}

# Columns of the curve. At each noise level, a known echo's raw score has its 5% quantile at
# LOW + SLOPE × the echo's noise over the level's, and its median one SPREAD above that.
LOW, SLOPE, SPREAD = range(3)
LEAST_SCORES = 19  # which a rate of 5% takes


class Standard(NamedTuple):
    """A calibration as the compiled loops take it."""

    scores: Float32s
    curve: Float64s
    offsets: Float64s  # by class
    lead_share: float
    rate: float
    threshold: float  # NaN if not known
    follows_noise: bool
    longest_lead: float
    scatter_weight: float
    flat_share: float


@dataclass(frozen=True, eq=False)
class Calibration:
    kind: Kind
    scores: Float32s  # of known echoes, rising
    curve: Float64s  # (noise levels, 3)
    offsets: dict[str, float]  # by which a class's raw scores are higher than the rest
    lead_share: float  # of the lead over the second class in a raw score
    unexplained: float  # share of its shape that hardly any known echo leaves
    learned: Learned

    def supported(self, rate: float) -> float | None:
        """The nearest false-reject rate that so many scores can hold to."""
        if self.kind == "none":
            return None
        return max(rate, 1 / (len(self.scores) + 1)) if rate else 0.0

    def standard(self, labels: Sequence[str], settings: Settings) -> Standard:
        supported = self.supported(settings.false_reject_rate)
        usual = constants.AVERAGED
        flat = usual.flat_share if settings.noise == "match" else usual.unmatched_flat_share
        below = int((supported or 0) * (len(self.scores) + 1) + 1e-9)
        return Standard(
            self.scores,
            self.curve,
            np.array([self.offsets.get(label, 0.0) for label in labels]),
            self.lead_share,
            settings.false_reject_rate if supported is None else supported,
            float(self.scores[below - 1]) if below else np.nan if supported is None else -np.inf,
            settings.noise != "off",
            usual.longest_lead,
            usual.scatter_weight,
            max(flat, self.unexplained),
        )


def scores_needed(rate: float) -> int:
    """The fewest calibration scores that allow a p-value as low as `rate`."""
    return int(np.ceil(1 / rate - 1 - 1e-9)) if rate else 1


_PLAIN = np.tile([0.0, 0.0, 1.0], (constants.LEVELS, 1))
UNCALIBRATED = Calibration("none", np.empty(0, np.float32), _PLAIN, {}, 0.0, 0.0, {})
