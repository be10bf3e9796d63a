"""Find the scores that known echoes get, from a separate recording or from the stored samples."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Int32s
from echosphere.recognition.model.bank import Bank, prepare
from echosphere.recognition.model.calibration import SNR, UNCALIBRATED, Calibration, Kind, Learned
from echosphere.recognition.model.noise_floor import NOISE_LEVELS_DB, noisy_copies
from echosphere.recognition.model.samples import Probes
from echosphere.recognition.rejection.hiding import hide_copies, hide_own_pass
from echosphere.recognition.rejection.p_values import curve_row, judge, scores_needed
from echosphere.recognition.rules.choice import RULES
from echosphere.recognition.search.queries import Queries
from echosphere.recognition.search.ranking import LEAST_RANKS

MAX_PROBES = 1_000
_NOISY_PROBES = 400

# To stand in for an echo of a new pass, a stored sample is hidden from its own. Then speckle is
# added, as elevation and pose differ too, until it is this many class spacings from the rest.
_NEW_PASS_DISTANCE = 0.65
_LEAST_CHANGE = 0.16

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
    hidden = hide_copies(bank, probes.magnitudes, classes)
    return _Trial(probes.magnitudes, classes, hidden, np.zeros(len(classes), np.float32))


def _stored_trial(bank: Bank, rng: np.random.Generator) -> _Trial:
    samples, classes = bank.samples()
    count = max(MAX_PROBES, scores_needed(bank.space.settings.false_reject_rate))
    rows = rng.permutation(np.flatnonzero(classes < len(bank.labels)))[:count]
    magnitudes, spacing = samples.magnitudes[rows], bank.space.geometry.scale.spacing
    hidden, nearest = hide_own_pass(bank, samples.take(rows), classes[rows])
    changes = np.maximum(_NEW_PASS_DISTANCE - nearest, _LEAST_CHANGE) * np.float32(spacing)
    return _Trial(magnitudes, classes[rows], hidden, changes)
