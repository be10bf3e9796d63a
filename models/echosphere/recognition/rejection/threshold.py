"""Find the scores that known echoes get at every noise level, and how far to trust their costs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Bools, Float32s, Int64s
from echosphere.profiles.checks import side_by_side
from echosphere.profiles.simulator_noise import add_noise
from echosphere.recognition.constants import CLEANEST_DB, LEVEL_STEP_DB, LEVELS, PASS_SPACINGS
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.calibration import (
    CURVE,
    LEAST_SCORES,
    SHARPNESS_RANGE,
    UNCALIBRATED,
    Calibration,
    Kind,
    Learned,
    scores_needed,
)
from echosphere.recognition.model.samples import Probes
from echosphere.recognition.rejection.trials import Trial, trials_of
from echosphere.recognition.rejection.verdicts import judge, place_on_curve
from echosphere.recognition.rules.choice import RULES
from echosphere.recognition.spaces.space import FREE, MATCH, Features

_NOISY_COPIES = 2  # of each probe
_LEAD_SHARES = np.linspace(0, 0.9, 10)
_AS_GOOD = 0.002  # of the best AUROC
_LEAST_SPREAD = 1e-3
_LEAST_NATIVE = 100  # probes as recorded that stand for their level without the noisy copies


class _Outcomes(NamedTuple):
    matches: Array  # to the classes of the whole bank
    snr_db: Float32s
    own: Int64s  # each probe's class
    native: Bools  # whether it is as recorded, with no noise added

    def judged(self, bank: Bank, lead_share: float = 0.0) -> tuple[Array, Array, Array]:
        """Before any calibration, so that a score is the raw one."""
        standard = replace(UNCALIBRATED, lead_share=lead_share).standard(bank)
        return judge(self.matches, self.snr_db, None, standard._replace(cleanest=LEVELS))


def calibrate(bank: Bank, probes: Probes | None) -> Calibration:
    """Measured on `probes` if there are enough of them, and otherwise estimated."""
    settings, rule = bank.basis.settings, RULES[bank.basis.settings.rule]
    least = min(scores_needed(settings.false_reject_rate or 1e-9), LEAST_SCORES)
    probes = probes if probes and len(probes.labels) >= least else None
    rng, learned, parts = np.random.default_rng(settings.seed), Learned(), []
    places = {label: at for at, label in enumerate(bank.classes)}
    for trial in trials_of(bank, probes, rng) if bank.labels else ():
        held = np.array([places[label] for label in trial.bank.classes])
        if (rows := np.isin(trial.classes, held)).any():
            trial = trial._replace(magnitudes=trial.magnitudes[rows], classes=trial.classes[rows])
            features, count = _features(bank, trial, rng), len(trial.classes)
            recorded = features.take(slice(count)), held.searchsorted(trial.classes)
            learned = rule.train(trial.bank, *recorded) | learned
            matches = np.zeros((len(features.snr_db), 1, len(places)), MATCH)
            matches["cost"] = np.inf
            matches[..., held] = rule.match(trial.bank, features, None, learned)
            own, native = np.resize(trial.classes, len(matches)), np.arange(len(matches)) < count
            parts.append(_Outcomes(matches, features.snr_db, own, native))
    if sum(part.native.sum() for part in parts) < least:
        return replace(UNCALIBRATED, learned=learned)
    found = _Outcomes(*map(np.concatenate, zip(*parts, strict=True)))
    as_recorded = _Outcomes._make(column[found.native] for column in found)
    share = _lead_share(bank, as_recorded) if rule.uses_lead else 0.0
    verdicts, evidence, _ = found.judged(bank, share)
    best = found.matches[np.arange(len(verdicts)), FREE, evidence["deficit"].argmin(axis=1)]
    pairs = zip(best["level"].tolist(), found.snr_db.tolist(), strict=True)
    levels, noise = np.array([place_on_curve(*pair, settings.noise != "off") for pair in pairs]).T
    curve = _curve(levels, noise, found.native, verdicts["score"].astype(float))
    own = curve[levels.astype(int)]
    scores = (verdicts["score"] - own["low"] - own["slope"] * noise) / own["spread"]
    kind: Kind = "estimated" if probes is None else "measured"
    return Calibration(
        kind,
        np.sort(scores[found.native]).astype(np.float32),
        curve,
        share,
        _sharpness(evidence["deficit"][found.native], as_recorded.own),
        float(np.quantile(best["unexplained"][found.native], 0.99)),
        learned,
    )


def _features(bank: Bank, trial: Trial, rng: np.random.Generator) -> Features:
    """The trial's echoes as recorded, and then with noise of every strength added."""
    values, space = trial.magnitudes, bank.space
    settings, noisiest = bank.basis.settings, CLEANEST_DB - LEVEL_STEP_DB * (LEVELS - 0.5)
    copies = _NOISY_COPIES * (settings.noise != "off" and not settings.vectors)
    noisy = np.tile(side_by_side(values), (copies, 1))
    peaks = np.abs(noisy).max(axis=1, keepdims=True)
    noisy = np.abs(add_noise(noisy / peaks, rng.uniform(noisiest, CLEANEST_DB, len(noisy)), rng))
    noisy = (noisy * peaks.astype(float)).clip(max=np.finfo(np.float32).max)
    every = np.concatenate([values, noisy.reshape(-1, *values.shape[1:])], dtype=np.float32)
    features = space.features(every)
    if trial.same_pass:
        # Elevation, pose and ground differ in a new pass, which no stored sample can show.
        shape, variances = features.values.shape, np.empty(len(values))
        for member in np.unique(trial.classes):
            rows, spacing = trial.classes == member, bank.basis.geometry.spacing_of
            most = PASS_SPACINGS * spacing(bank.labels[member]) / shape[1]
            variances[rows] = min(most, space.pass_variance(values[rows][:16]))
        deviations = np.tile(np.sqrt(variances), 1 + copies)[:, None].astype(np.float32)
        features.values[:] += deviations * rng.standard_normal(shape, np.float32)
    return features


def _lead_share(bank: Bank, known: _Outcomes) -> float:
    """The share that best tells a probe from itself with its class taken away.

    A lead stands in for how hard the echo is to fit at all, which only many rivals can show.
    With few, an unknown target is merely nearer to one of them, so the share is limited.
    """
    if len(bank.labels) < 3:
        return 0.0
    unknown = known._replace(matches=known.matches.copy())
    unknown.matches["cost"][np.arange(len(known.own)), FREE, known.own] = np.inf
    shares, wins = _LEAD_SHARES[1 - 2 / len(bank.labels) + 1e-9 >= _LEAD_SHARES], []
    for share in shares:
        high, low = (each.judged(bank, share)[0]["score"] for each in (known, unknown))
        wins.append(np.sort(low).searchsorted(high).sum())
    # On easy data all shares do equally well, and the middle one is safest when noise comes.
    return float(np.median(shares[np.array(wins) >= (1 - _AS_GOOD) * max(wins)]))


def _curve(levels: Array, noise: Array, native: Bools, raw: Array) -> Array:
    curve = np.empty(LEVELS, CURVE)
    for level in range(LEVELS):
        # A level with too few probes borrows those of the nearest ones.
        apart = np.abs(levels - level)
        rows = apart <= np.sort(apart)[min(LEAST_SCORES, len(apart) - 1)]
        centred = noise[rows] - noise[rows].mean()
        slope = centred @ raw[rows] / (centred @ centred + 1)
        rows &= native | ((rows & native).sum() < _LEAST_NATIVE)
        low, median = np.quantile(raw[rows] - slope * noise[rows], [0.05, 0.5]).tolist()
        curve[level] = low, slope, max(median - low, _LEAST_SPREAD)
    return curve


def _sharpness(deficits: Float32s, own: Int64s) -> float:
    """That of greatest likelihood, at which the deficit expected is the one that true classes have.

    One more probe of a class picked at random keeps it finite where no probe is misnamed.
    """
    wanted = (deficits[np.arange(len(own)), own].sum() + deficits.mean()) / (len(own) + 1)
    low, high = SHARPNESS_RANGE
    while high > 1.02 * low:
        weights = np.exp(-(middle := (low * high) ** 0.5) * deficits)
        expected = np.mean((weights * deficits).sum(axis=1) / weights.sum(axis=1))
        low, high = (middle, high) if expected > wanted else (low, middle)
    return low
