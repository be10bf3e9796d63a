"""From a ranking of classes to a score, a p-value and a rejection."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Bools, Float32s, Float64s, Int32s
from echosphere.kernels.jit import compiled, inlined
from echosphere.recognition.model.calibration import SNR, SPREAD, THRESHOLD, Calibration
from echosphere.recognition.search.class_score import Matches

# A runner-up that is more than four times as far away adds no more confidence. This is also the
# lead of a class that has no rival.
_LONGEST_LEAD = float(np.log(4.0))
LEAST_SPREAD = 1e-3


class Verdicts(NamedTuple):
    nearest: Int32s
    rejected: Bools
    score: Float32s
    p_value: Float32s
    aspect: Float32s
    classes: Int32s  # (echoes, ranks) without the negative examples, padded with −1
    scores: Float32s  # (echoes, ranks)


def scores_needed(rate: float) -> int:
    """The fewest calibration scores that allow a p-value as low as `rate`."""
    return int(np.ceil(1 / rate - 1 - 1e-9)) if rate else 1


def curve_row(snr_db: float, scores: Float32s, rate: float) -> list[float]:
    threshold, low, median = np.quantile(scores, [rate, 0.05, 0.5]).tolist()
    return [snr_db, threshold, max(median - low, LEAST_SPREAD)]


def judge(
    matches: Matches,
    snr_db: Float32s,
    classes: int,
    margin: float,
    calibration: Calibration,
    rate: float,
    ranks: int,
) -> Verdicts:
    """Verdicts on the first `classes` classes. A class past them holds the negative examples."""
    count = len(snr_db)
    values = np.empty((3, count), np.float32)
    verdicts = Verdicts(
        np.empty(count, np.int32),
        np.empty(count, bool),
        values[0],
        values[1],
        values[2],
        np.empty((count, ranks), np.int32),
        np.empty((count, ranks), np.float32),
    )
    least = -np.inf if calibration.least_explained is None else calibration.least_explained
    known, curve = calibration.scores, calibration.curve
    _judge(matches, snr_db, classes, margin, known, curve, least, rate, verdicts)
    return verdicts


@compiled
def _judge(
    matches: Matches,
    snr_db: Float32s,
    classes: int,
    margin: float,
    known: Float32s,
    curve: Float64s,
    least_explained: float,
    rate: float,
    verdicts: Verdicts,
) -> None:
    found, fits = matches.classes, matches.fits
    for row in range(len(snr_db)):
        for rank in range(verdicts.classes.shape[1]):
            verdicts.classes[row, rank], verdicts.scores[row, rank] = -1, np.nan
        negative = found[row, 0] >= classes
        best, rival = (1, 0) if negative else (0, 1)
        if best >= found.shape[1] or found[row, best] < 0:
            # Only an echo in calibration, with all its neighbours hidden, can match nothing.
            verdicts.nearest[row], verdicts.score[row] = -1, np.nan
            continue
        lead = _LONGEST_LEAD
        if rival < found.shape[1] and found[row, rival] >= 0:
            lead = min(lead, fits[row, best] - fits[row, rival])
        threshold, spread = _at_snr(curve, snr_db[row])
        stretch = curve[-1, SPREAD] / spread
        raw = (1 - margin) * fits[row, best] + margin * lead
        score = np.float32(curve[-1, THRESHOLD] + (raw - threshold) * stretch)
        excluded = negative or matches.explained[row] < least_explained
        if excluded and len(known):
            score = min(score, np.float32(known[0] - curve[-1, SPREAD]))
        p_value = (1 + _count_up_to(known, score)) / (len(known) + 1)
        verdicts.nearest[row], verdicts.aspect[row] = found[row, best], matches.aspects[row, best]
        verdicts.score[row], verdicts.p_value[row] = score, p_value
        verdicts.rejected[row] = excluded or p_value <= rate + 1e-12
        listed = 0
        for rank in range(found.shape[1]):
            if 0 <= found[row, rank] < classes and listed < verdicts.classes.shape[1]:
                verdicts.classes[row, listed] = found[row, rank]
                verdicts.scores[row, listed] = score - (fits[row, best] - fits[row, rank]) * stretch
                listed += 1


@inlined
def _at_snr(curve: Float64s, snr_db: float) -> tuple[float, float]:
    above = 0
    while above < len(curve) - 1 and curve[above, SNR] < snr_db:
        above += 1
    below, share = above, 0.0
    if above and snr_db < curve[above, SNR]:
        below = above - 1
        share = (curve[above, SNR] - snr_db) / (curve[above, SNR] - curve[below, SNR])
    return (
        (1 - share) * curve[above, THRESHOLD] + share * curve[below, THRESHOLD],
        (1 - share) * curve[above, SPREAD] + share * curve[below, SPREAD],
    )


@inlined
def _count_up_to(rising: Float32s, value: np.float32) -> int:
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] <= value else (low, middle)
    return low
