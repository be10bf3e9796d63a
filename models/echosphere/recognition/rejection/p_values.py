"""From a ranking of classes to a score, a p-value and a rejection."""

from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Bools, Float32s, Int32s
from echosphere.kernels.jit import compiled
from echosphere.recognition.constants import CLEANEST_DB, LEVEL_STEP_DB, LEVELS
from echosphere.recognition.model.calibration import LOW, SLOPE, SPREAD, Standard
from echosphere.recognition.search.ranking import (
    ASPECT,
    CLASS,
    COST,
    SCATTER,
    UNEXPLAINED,
    USED_LEVEL,
)
from echosphere.recognition.search.templates import level_of

_EXCLUDED_BELOW = 2.0  # spreads under the lowest known score


class Verdicts(NamedTuple):
    nearest: Int32s
    rejected: Bools
    score: Float32s
    p_value: Float32s
    aspect: Float32s
    base: Float32s  # the score without the lead
    scale: Float32s  # of the score, for each unit of cost
    classes: Int32s  # (echoes, top) without the negative examples, padded with −1
    scores: Float32s  # (echoes, top)


def judge(matches: Float32s, snr_db: Float32s, standard: Standard, top: int) -> Verdicts:
    """A class past those of `standard` holds the negative examples."""
    count = len(snr_db)
    nearest, rejected = np.empty(count, np.int32), np.empty(count, bool)
    values = np.empty((5, count), np.float32)
    classes, scores = np.empty((count, top), np.int32), np.empty((count, top), np.float32)
    fill_verdicts(matches, snr_db, standard[:], nearest, rejected, values, classes, scores)
    return Verdicts(
        nearest, rejected, values[0], values[1], values[2], values[3], values[4], classes, scores
    )


@compiled
def place_on_curve(used_level: float, snr_db: float, follows_noise: bool) -> tuple[int, float]:
    """The row of the calibration's curve, and the echo's noise over that level's."""
    if not follows_noise:
        return 0, 0.0
    level = min(max(int(used_level), level_of(snr_db)), LEVELS - 1)
    noise = np.exp((CLEANEST_DB - LEVEL_STEP_DB * level - snr_db) * np.log(10) / 10)
    # Noise far below the floor makes no difference, and no probe has shown what far more does.
    return level, min(max(noise, 0.5), 2.0)


@compiled
def fill_verdicts(
    matches: Float32s,
    snr_db: Float32s,
    plain: Any,
    nearest: Int32s,
    rejected: Bools,
    values: Float32s,
    classes: Int32s,
    scores: Float32s,
) -> None:
    standard = Standard(*plain)
    known, share, count = standard.scores, standard.lead_share, len(standard.offsets)
    for row in range(len(snr_db)):
        negative = matches[row, 0, CLASS] >= count
        best, rival = matches[row, int(negative)], matches[row, 1 - int(negative)]
        lead = standard.longest_lead
        if rival[CLASS] >= 0:
            lead = min(lead, rival[COST] - best[COST])
        level, noise = place_on_curve(
            np.float64(best[USED_LEVEL]), np.float64(snr_db[row]), standard.follows_noise
        )
        curve, member = standard.curve[level], int(best[CLASS])
        low, scale = curve[LOW] + curve[SLOPE] * noise + standard.offsets[member], 1 / curve[SPREAD]
        misfit = best[COST] - standard.scatter_weight * best[SCATTER]
        score = np.float32((share * lead - (1 - share) * misfit - low) * scale)
        # Noise is told from a target without any calibration: a flat profile fits it as well.
        excluded = negative or (standard.rate > 0 and best[UNEXPLAINED] > standard.flat_share)
        p_value = np.nan
        if len(known):
            score = min(score, np.float32(known[0] - _EXCLUDED_BELOW)) if excluded else score
            p_value = (1 + np.searchsorted(known, score, "right")) / (len(known) + 1)
        nearest[row], rejected[row] = member, excluded or score < standard.threshold
        values[0, row], values[1, row], values[2, row] = score, p_value, best[ASPECT]
        values[3, row], values[4, row] = score - share * lead * scale, scale
        listed = 0
        for entry in matches[row]:
            if 0 <= entry[CLASS] < count and listed < classes.shape[1]:
                classes[row, listed] = entry[CLASS]
                scores[row, listed] = score - (entry[COST] - best[COST]) * scale
                listed += 1
        for rank in range(listed, classes.shape[1]):
            classes[row, rank], scores[row, rank] = -1, np.nan
