"""The scores that known echoes get, which turn any score into a p-value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from echosphere.arrays import Float32s, Float64s

Kind = Literal["none", "estimated", "measured"]

# A rule's parameters by label, and under "" those of all classes together.
Learned = dict[str, list[float]]
PARAMETER_COUNTS = {"dual_membership": 1, "dual_cloud": 3, "dual_mixture": 6}

# Columns of the noise curve.
SNR, THRESHOLD, SPREAD = range(3)


@dataclass(frozen=True, eq=False)
class Calibration:
    kind: Kind
    scores: Float32s  # of known echoes, rising
    # (levels, 3) by rising SNR: the score at the rate asked, and the median less the 5% quantile.
    # The last row describes `scores`.
    curve: Float64s
    learned: Learned
    least_explained: float | None = None  # below which an echo is taken for noise alone

    @cached_property
    def threshold(self) -> float:
        return float(self.curve[-1, THRESHOLD])

    @cached_property
    def spread(self) -> float:
        return float(self.curve[-1, SPREAD])


UNCALIBRATED = Calibration("none", np.empty(0, np.float32), np.array([[0.0, 0.0, 1.0]]), {})
