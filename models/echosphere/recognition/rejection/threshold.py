"""Find the scores that known echoes get, at every noise level."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Bools, Float32s, Float64s
from echosphere.profiles.simulator_noise import add_noise
from echosphere.recognition.constants import CLEANEST_DB, LEVELS, Constants, constants_for
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.calibration import (
    LEAST_SCORES,
    UNCALIBRATED,
    Calibration,
    Kind,
    Learned,
    scores_needed,
)
from echosphere.recognition.model.frame import NEGATIVES
from echosphere.recognition.model.geometry import speckle_of
from echosphere.recognition.model.samples import Probes
from echosphere.recognition.rejection.p_values import place_on_curve
from echosphere.recognition.rejection.trials import Trial, trials_of
from echosphere.recognition.rules.choice import RULES
from echosphere.recognition.search.features import features_of
from echosphere.recognition.search.ranking import (
    CLASS,
    COST,
    SCATTER,
    UNEXPLAINED,
    USED_LEVEL,
    Queries,
)

_NOISY_COPIES = 2  # of each probe
_NOISIEST_DB = -2.0
_LEAD_SHARES = np.linspace(0, 0.9, 10)
_AS_GOOD = 0.002  # of the best AUROC
_LEAST_SPREAD = 1e-3
_LEAST_NATIVE = 100  # probes as recorded that stand for their level without the noisy copies


class _Outcomes(NamedTuple):
    own: Array  # each probe's class
    classes: Array  # (probes, 3) best classes, with −1 for none and for the negative examples
    costs: Float32s  # (probes, 3), infinite for none
    scatters: Float32s  # (probes, 3)
    unexplained: Float32s
    levels: Array
    noise: Array  # over the level's
    native: Bools  # whether it is as recorded, with no noise added


def calibrate(bank: Bank, probes: Probes | None) -> Calibration:
    """Measured on `probes` if there are enough of them, and otherwise estimated."""
    settings, constants = bank.space.settings, bank.space.recipe.constants
    least = min(scores_needed(settings.false_reject_rate or 1e-9), LEAST_SCORES)
    probes = probes if probes and len(probes.labels) >= least else None
    rng, learned, parts = np.random.default_rng(settings.seed), Learned(), []
    for trial in trials_of(bank, probes, rng) if bank.labels else ():
        index = {label: at for at, label in enumerate(trial.bank.labels)}
        members = np.array([index.get(label, -1) for label in bank.labels])[trial.classes]
        if (members >= 0).any():
            rows, members = members >= 0, members[members >= 0]
            trial = trial._replace(magnitudes=trial.magnitudes[rows], classes=trial.classes[rows])
            queries = _queries(bank, trial, rng)
            recorded = queries.take(slice(len(members)))
            learned = RULES[settings.rule].train(trial.bank, recorded, members) | learned
            parts.append(_outcomes(bank, trial, queries, learned))
    if sum(part.native.sum() for part in parts) < least:
        return replace(UNCALIBRATED, learned=learned)
    found = _Outcomes(*map(np.concatenate, zip(*parts, strict=True)))
    share = _lead_share(found, len(bank.labels), constants) if RULES[settings.rule].uses_lead else 0
    raw = _raw_scores(found.costs, found.scatters, share, constants)
    curve, offsets, scores = _standardised(found, raw, len(bank.labels), constants)
    named = dict(zip(bank.labels, offsets.tolist(), strict=True))
    kind: Kind = "estimated" if probes is None else "measured"
    unexplained = float(np.quantile(found.unexplained[found.native], 0.99))
    known = np.sort(scores[found.native])
    return Calibration(kind, known, curve, named, float(share), unexplained, learned)


def _queries(bank: Bank, trial: Trial, rng: np.random.Generator) -> Queries:
    """The trial's echoes as recorded, and then with noise of every strength added."""
    values, recipe = trial.magnitudes, bank.space.recipe
    values = values / np.abs(values).max(axis=1, keepdims=True)
    copies = _NOISY_COPIES * (bank.space.settings.noise != "off")
    noisy = np.tile(values, (copies, 1))
    noisy = np.abs(add_noise(noisy, rng.uniform(_NOISIEST_DB, CLEANEST_DB, len(noisy)), rng))
    features, snr_db = features_of(recipe, np.concatenate([values, noisy]))
    if trial.same_pass:
        # Elevation, pose and ground differ in a new pass, which no stored sample can show.
        scale, variances = bank.space.geometry.scale, np.empty(len(values))
        for member in np.unique(trial.classes):
            rows = trial.classes == member
            own = constants_for(speckle_of(values[rows][:16], scale.length, scale.level))
            most = own.pass_spacings * scale.spacing_of(bank.labels[member]) / scale.length
            variances[rows] = min(most, own.pass_variance)
        deviations = np.tile(np.sqrt(variances), 1 + copies)[:, None].astype(np.float32)
        features += deviations * rng.standard_normal(features.shape, np.float32)
    return Queries(features, snr_db, np.full_like(snr_db, np.nan))


def _outcomes(bank: Bank, trial: Trial, queries: Queries, learned: Learned) -> _Outcomes:
    settings, count = bank.space.settings, len(trial.classes)
    matches = RULES[settings.rule].rank(trial.bank, queries, learned, 3)[:, :3]
    index = {label: at for at, label in enumerate(bank.labels)} | {NEGATIVES: -1}
    numbers = np.array([*map(index.get, trial.bank.classes), -1])
    members = matches[..., CLASS].astype(np.int64)
    pairs = zip(matches[:, 0, USED_LEVEL].tolist(), queries.snr_db.tolist(), strict=True)
    levels, noise = zip(*(place_on_curve(*p, settings.noise != "off") for p in pairs), strict=True)
    return _Outcomes(
        np.resize(trial.classes, len(matches)),
        numbers[members],
        np.where(members < 0, np.inf, matches[..., COST]),
        matches[..., SCATTER],
        matches[:, 0, UNEXPLAINED],
        np.array(levels),
        np.array(noise),
        np.arange(len(matches)) < count,
    )


def _raw_scores(
    costs: Float32s, scatters: Float32s, share: float, constants: Constants
) -> Float64s:
    lead = np.minimum(costs[:, 1] - costs[:, 0], constants.longest_lead).astype(float)
    misfit = costs[:, 0] - constants.scatter_weight * scatters[:, 0]
    return np.asarray(share * lead - (1 - share) * misfit)


def _lead_share(found: _Outcomes, classes: int, constants: Constants) -> float:
    """The share that best tells a probe from itself with its class taken away.

    A lead stands in for how hard the echo is to fit at all, which only many rivals can show.
    With few, an unknown target is merely nearer to one of them, so the share is limited.
    """
    if classes < 3:
        return 0.0
    costs = np.where(found.classes == found.own[:, None], np.inf, found.costs)
    order, rows = costs.argsort(axis=1), found.native & np.isfinite(costs.min(axis=1))
    others = [np.take_along_axis(each, order, 1)[rows] for each in (costs, found.scatters)]
    own = [found.costs[found.native], found.scatters[found.native]]
    shares, wins = _LEAD_SHARES[1 - 2 / classes + 1e-9 >= _LEAD_SHARES], []
    for share in shares:
        known, unknown = (_raw_scores(each[0], each[1], share, constants) for each in (own, others))
        wins.append(np.sort(unknown).searchsorted(known).sum())
    # On easy data all shares do equally well, and the middle one is safest when noise comes.
    return float(np.median(shares[np.array(wins) >= (1 - _AS_GOOD) * max(wins)]))


def _standardised(
    found: _Outcomes, raw: Float64s, classes: int, constants: Constants
) -> tuple[Float64s, Float64s, Float32s]:
    """The curve, each class's offset, and the scores that they make of `raw`."""
    best, offsets = found.classes[:, 0], np.zeros(classes + 1)
    curve, weights = np.zeros((LEVELS, 3)), np.where(found.native, 1.0, 0.1) * (best >= 0)
    for _ in range(4):
        curve = _curve(found, raw - offsets[best])
        low, slope, spread = curve[found.levels].T
        rest = raw - low - slope * found.noise - spread
        sums, counts = (
            np.bincount(best % (classes + 1), w, classes + 1) for w in (weights * rest, weights)
        )
        offsets = (sums - counts * sums.sum() / max(counts.sum(), 1)) / (
            counts + constants.class_prior
        )
    curve = _curve(found, raw - offsets[best])
    low, slope, spread = curve[found.levels].T
    scores = (raw - offsets[best] - low - slope * found.noise) / spread
    return curve, offsets[:-1], scores.astype(np.float32)


def _curve(found: _Outcomes, raw: Float64s) -> Float64s:
    curve = np.empty((LEVELS, 3))
    for level in range(LEVELS):
        # A level with too few probes borrows those of the nearest ones.
        apart = np.abs(found.levels - level)
        rows = apart <= np.sort(apart)[min(LEAST_SCORES, len(apart) - 1)]
        noise = found.noise[rows] - found.noise[rows].mean()
        slope = noise @ raw[rows] / (noise @ noise + 1)
        rows &= found.native | ((rows & found.native).sum() < _LEAST_NATIVE)
        low, median = np.quantile(raw[rows] - slope * found.noise[rows], [0.05, 0.5]).tolist()
        curve[level] = low, slope, max(median - low, _LEAST_SPREAD)
    return curve
