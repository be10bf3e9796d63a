"""Find the scores that known echoes get, from a separate recording or from the stored samples."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Int32s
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
from echosphere.recognition.noise_matching import NOISE_LEVELS_DB, noisy_copies
from echosphere.recognition.packing import NOWHERE, PLACES
from echosphere.recognition.queries import Queries, prepare
from echosphere.recognition.rules import RULES
from echosphere.recognition.samples import Probes
from echosphere.recognition.search import LEAST_RANKS
from echosphere.recognition.textbook_rules import Learned

MAX_PROBES = 1_000
_NOISY_PROBES = 400

# A stored sample stands in for an echo of a new pass in two steps. Distances are in class spacings.
# First it is hidden from itself and its neighbouring pulses, which a new pass would not find.
_HIDDEN_NEIGHBOURS = 2
_HIDDEN_WITHIN = 0.7
# Then speckle is added, as elevation and pose differ too, until it is this far from the rest.
_NEW_PASS_DISTANCE = 0.65
_LEAST_CHANGE = 0.16

# A calibration echo this close to a stored one is the same echo.
_SAME_ECHO = 0.01
_PURE_NOISE_PROBES = 500


class _Trial(NamedTuple):
    magnitudes: Float32s
    classes: Array
    hidden: Int32s
    changes: Float32s  # the distance that speckle adds to each echo

    def queries(self, bank: Bank, rng: np.random.Generator) -> Queries:
        queries = prepare(bank, self.magnitudes, left_out=self.hidden)
        speckle = rng.standard_normal(queries.features.shape, np.float32)
        signal = np.maximum(queries.features - queries.floors[:, None], 0)
        queries.features[:] += np.sqrt(self.changes)[:, None] * speckle * signal
        return queries

    def noisy(self, snr_db: float, rng: np.random.Generator) -> "_Trial":
        count = len(self.classes)
        rows = np.resize(rng.permutation(count), min(_NOISY_PROBES, 5 * count))
        magnitudes = noisy_copies(self.magnitudes[rows], snr_db, rng)
        return _Trial(magnitudes, self.classes[rows], self.hidden[rows], self.changes[rows])


def calibrate(bank: Bank, probes: Probes | None) -> Calibration:
    """Measured on `probes` if there are enough of them, and otherwise estimated."""
    if not bank.labels:
        return UNCALIBRATED
    settings = bank.space.settings
    rate, rng = settings.false_reject_rate, np.random.default_rng(settings.seed)
    kind: Kind
    if probes is not None and len(probes.labels) >= scores_needed(rate):
        kind, trial = "measured", _separate_trial(bank, probes)
    else:
        kind, trial = "estimated", _stored_trial(bank, rng)
    queries = trial.queries(bank, rng)
    learned = RULES[settings.rule].train(bank, queries, trial.classes)
    scores, explained = _raw_scores(bank, queries, learned)
    if len(scores) < scores_needed(rate):
        return UNCALIBRATED
    # The probes' own noise is in their scores already. Only noise beyond it moves the threshold.
    rows = [curve_row(float(np.quantile(queries.snr_db, 0.05)), scores, rate)]
    for level in NOISE_LEVELS_DB if settings.noise != "off" else ():
        queries = trial.noisy(level, rng).queries(bank, rng)
        snr_db = float(np.median(queries.snr_db))
        if snr_db < rows[-1][SNR] - 1:
            rows.append(curve_row(snr_db, _raw_scores(bank, queries, learned)[0], rate))
    least = None
    if rate:
        by_chance = _explained_by_chance(bank, learned, rng)
        least = min(by_chance, float(np.quantile(explained, rate / 10)))
    return Calibration(kind, np.sort(scores), np.array(rows[::-1]), learned, least)


def _raw_scores(bank: Bank, queries: Queries, learned: Learned) -> tuple[Float32s, Float32s]:
    """Scores before any calibration, and the share of each echo's shape that is explained."""
    rule, classes = RULES[bank.space.settings.rule], len(bank.labels)
    matches = rule.rank(bank, queries, learned, LEAST_RANKS)
    scores = judge(matches, queries.snr_db, classes, rule.margin, UNCALIBRATED, 0.0, 0).score
    return scores[np.isfinite(scores)], matches.explained[np.isfinite(scores)]


def _explained_by_chance(bank: Bank, learned: Learned, rng: np.random.Generator) -> float:
    """The most that a template explains of noise alone, be it white or behind a Hamming window."""
    cells = bank.packed.cells
    spectra = rng.standard_normal((_PURE_NOISE_PROBES, 2 * cells), np.float32).view(np.complex64)
    spectra[::2] *= np.hamming(cells)
    noise = np.abs(np.fft.ifft(spectra)).astype(np.float32)
    return float(_raw_scores(bank, prepare(bank, noise), learned)[1].max())


def _separate_trial(bank: Bank, probes: Probes) -> _Trial:
    index = {label: at for at, label in enumerate(bank.labels)}
    classes = np.array([index[label] for label in probes.labels])
    hidden = _hide(
        bank, probes.magnitudes, classes, _SAME_ECHO * bank.space.geometry.scale.spacing
    )[0]
    return _Trial(probes.magnitudes, classes, hidden, np.zeros(len(classes), np.float32))


def _stored_trial(bank: Bank, rng: np.random.Generator) -> _Trial:
    samples, classes = bank.samples()
    count = max(MAX_PROBES, scores_needed(bank.space.settings.false_reject_rate))
    rows = rng.permutation(np.flatnonzero(classes < len(bank.labels)))[:count]
    magnitudes, spacing = samples.magnitudes[rows], bank.space.geometry.scale.spacing
    hidden, nearest = _hide(bank, magnitudes, classes[rows], _HIDDEN_WITHIN * spacing)
    changes = np.maximum(_NEW_PASS_DISTANCE * spacing - nearest, _LEAST_CHANGE * spacing)
    return _Trial(magnitudes, classes[rows], hidden, changes)


def _hide(
    bank: Bank, magnitudes: Float32s, classes: Array, reach: float
) -> tuple[Int32s, Float32s]:
    """The places of each echo's nearest samples of its class, as far as they are within `reach`,
    and its distance to the nearest one that is left."""
    features, packed = features_of(bank.space.settings, magnitudes)[0], bank.packed
    hidden = np.full((len(classes), 1 + _HIDDEN_NEIGHBOURS), NOWHERE, np.int32)
    left = np.empty(len(classes), np.float32)
    for member in np.unique(classes).tolist():
        rows, frames = np.flatnonzero(classes == member), bank.frames_of(bank.labels[member])
        numbered = enumerate(frames.values(), packed.starts[member])
        places = np.concatenate([at * PLACES + np.arange(f.samples.size) for at, f in numbered])
        own = np.concatenate([frame.features for frame in frames.values()])
        distances = shift_distances(features[rows], own, packed.cells, packed.stride)
        for column in range(hidden.shape[1]):
            near = np.flatnonzero(distances.min(axis=1) <= reach)
            slots = distances.argmin(axis=1)[near]
            hidden[rows[near], column], distances[near, slots] = places[slots], np.inf
        left[rows] = distances.min(axis=1)
    return hidden, left
