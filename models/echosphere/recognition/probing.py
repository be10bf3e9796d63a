"""Find the scores that known echoes get, from a separate recording or from the stored samples."""

import numpy as np

from echosphere.arrays import Array, Float32s, Int32s
from echosphere.profiles.checks import read_only
from echosphere.profiles.simulator_noise import add_noise
from echosphere.recognition.bank import Bank
from echosphere.recognition.calibration import (
    SNR,
    UNCALIBRATED,
    Calibration,
    Kind,
    curve_row,
    judge,
    scores_needed,
)
from echosphere.recognition.geometry import features_of
from echosphere.recognition.matching import shift_distances
from echosphere.recognition.packing import NOWHERE, PLACES
from echosphere.recognition.queries import Queries, prepare
from echosphere.recognition.rules import RULES
from echosphere.recognition.samples import Probes
from echosphere.recognition.search import FINALISTS, search_shortlist
from echosphere.recognition.textbook_rules import Learned

MAX_PROBES = 1_000
_NOISY_PROBES = 500
_NOISE_LEVELS_DB = (25.0, 20.0, 15.0, 10.0, 5.0, 0.0)
# Neighbouring pulses are near copies, which a new pass would not find in the bank. So a stored
# sample is scored without this many nearest of its class, as far as they are within this share
# of its distance to another class.
_HIDDEN_NEIGHBOURS = 8
_HIDDEN_SHARE = 0.7
# A calibration echo this close to a stored one is the same echo.
_SAME_ECHO = 1e-5


def calibrate(bank: Bank, probes: Probes | None) -> Calibration:
    """Measured on `probes` if there are enough of them, and otherwise estimated."""
    if not bank.labels:
        return UNCALIBRATED
    settings = bank.space.settings
    rule, rate = RULES[settings.rule], settings.false_reject_rate
    rng = np.random.default_rng(settings.seed)
    kind: Kind
    if probes is not None and len(probes.labels) >= scores_needed(rate):
        kind, magnitudes = "measured", probes.magnitudes
        index = {label: at for at, label in enumerate(bank.labels)}
        classes = np.array([index[label] for label in probes.labels])
        hidden = _neighbours(bank, magnitudes, classes, np.full(len(classes), _SAME_ECHO))
    else:
        kind, (magnitudes, classes, hidden) = "estimated", _stored_probes(bank, rng)
    queries = prepare(bank, magnitudes, left_out=hidden)
    learned = rule.train(bank, queries, classes)
    scores = _raw_scores(bank, queries, learned)
    if len(scores) < scores_needed(rate):
        return UNCALIBRATED
    # The probes' own noise is in their scores already. Only noise beyond it moves the threshold.
    rows = [curve_row(float(np.quantile(queries.snr_db, 0.05)), scores, rate)]
    copies = np.resize(rng.permutation(len(classes)), min(_NOISY_PROBES, 5 * len(classes)))
    for level in _NOISE_LEVELS_DB if settings.noise != "off" else ():
        if level < rows[0][SNR]:
            scaled = magnitudes[copies] / magnitudes[copies].max(axis=1, keepdims=True)
            noisy = read_only(np.abs(add_noise(scaled, level, rng)).astype(np.float32))
            queries = prepare(bank, noisy, left_out=hidden[copies])
            snr_db = float(np.median(queries.snr_db))
            if snr_db < rows[-1][SNR] - 1:
                rows.append(curve_row(snr_db, _raw_scores(bank, queries, learned), rate))
    return Calibration(kind, np.sort(scores), np.array(rows[::-1]), learned)


def _raw_scores(bank: Bank, queries: Queries, learned: Learned) -> Float32s:
    rule = RULES[bank.space.settings.rule]
    matches = rule.rank(bank, queries, learned, FINALISTS)
    score = judge(
        matches, queries.snr_db, len(bank.labels), rule.margin, UNCALIBRATED, 0.0, 0
    ).score
    return score[np.isfinite(score)]


def _stored_probes(bank: Bank, rng: np.random.Generator) -> tuple[Float32s, Array, Int32s]:
    samples, classes = bank.samples()
    rows = rng.permutation(np.flatnonzero(classes < len(bank.labels)))[:MAX_PROBES]
    magnitudes, classes = samples.magnitudes[rows], classes[rows]
    reach = np.full(len(rows), bank.space.geometry.scale.spacing)
    if len(bank.labels) > 1:
        queries = prepare(bank, magnitudes)
        unfloored = queries._replace(floors=np.zeros_like(queries.floors))
        matches = search_shortlist(bank.packed, unfloored, 0.0, FINALISTS)
        others = (matches.classes != classes[:, None]) & (matches.classes < len(bank.labels))
        reach = np.where(others, matches.distances, np.inf).min(axis=1)
    reach = np.maximum(_HIDDEN_SHARE * reach, _SAME_ECHO)
    return magnitudes, classes, _neighbours(bank, magnitudes, classes, reach)


def _neighbours(bank: Bank, magnitudes: Float32s, classes: Array, reach: Array) -> Int32s:
    """For each echo, the places of the nearest samples of its class that are within its reach."""
    features = features_of(bank.space.settings, magnitudes)[0]
    hidden = np.full((len(classes), 1 + _HIDDEN_NEIGHBOURS), NOWHERE, np.int32)
    packed = bank.packed
    for member in np.unique(classes).tolist():
        rows, frames = np.flatnonzero(classes == member), bank.frames_of(bank.labels[member])
        places = np.concatenate(
            [
                at * PLACES + np.arange(frame.samples.size)
                for at, frame in enumerate(frames.values(), packed.starts[member])
            ]
        )
        own = np.concatenate([frame.features for frame in frames.values()])
        distances = shift_distances(features[rows], own, packed.cells, packed.stride)
        count = min(hidden.shape[1], len(places))
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        within = np.take_along_axis(distances, nearest, 1) <= reach[rows, None]
        hidden[rows, :count] = np.where(within, places[nearest], NOWHERE)
    return hidden
