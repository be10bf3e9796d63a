"""What kind of profiles a model's samples are: how long, how speckled, how noisy, on what."""

from dataclasses import replace

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.profiles.checks import by_channel
from echosphere.profiles.noise import HIGHEST_SNR_DB
from echosphere.recognition.constants import NEIGHBOURS, STRENGTH_SHARE
from echosphere.recognition.settings import Settings
from echosphere.recognition.spaces.profiles.profile_space import ProfileSpace, speckle_of
from echosphere.recognition.spaces.profiles.sketches import principal_axes
from echosphere.recognition.spaces.space import Form, level_of

_SAMPLES, _PROBES = 1_024, 192
_SMOOTH, _STRONG = 3.0, 0.03  # a quiet cell's power over the noise, and over the mean
_SHORTEST_FEATURES = 128
_LEAST_ROOM = 0.01


def estimate_form(settings: Settings, magnitudes: Float32s, labels: Array) -> Form:
    """`magnitudes` are in random order."""
    some, (_, channels, cells) = magnitudes[:_SAMPLES], by_channel(magnitudes).shape
    form = Form(cells, cells, ground_db=_ground_db(_strongest_channels(some)), channels=channels)
    _, snr_db, log_powers = ProfileSpace(Settings(level="calibrated"), form).features(some)
    form = replace(form, log_power=float(np.median(log_powers)))
    last = ProfileSpace(settings, form).levels - 1
    level = min(level_of(float(np.median(snr_db))), last)
    # Noise would pass for speckle and for detail, so these are measured on the cleanest samples.
    order = np.argsort(-snr_db, kind="stable")[: len(some) // 4 + 1]
    length = (
        cells if settings.features == "spectrum" else _length_for(_strongest_channels(some[order]))
    )
    form = replace(form, length=length, level=min(level_of(float(snr_db[order[-1]])), last))
    form = replace(form, speckle=speckle_of(some[order], form), level=level)
    if settings.level == "calibrated":
        weight = _strength_weight(ProfileSpace(settings, form), some, labels[:_SAMPLES])
        form = replace(form, strength_weight=weight)
    # The axes serve every noise level, and above all the samples' own.
    space = ProfileSpace(settings, form)
    features = space.features(some)
    points = space.points(features, level), space.points(features, min(level + 4, last))[::2]
    shapes, rng = space.coordinates(np.concatenate(points)), np.random.default_rng(settings.seed)
    return replace(form, axes=principal_axes(shapes, space.recipe.slides, rng))


def _strength_weight(space: ProfileSpace, magnitudes: Float32s, labels: Array) -> float:
    """Less than 1 where strength fluctuates so much among like echoes that it would drown shape."""
    features = space.features(magnitudes)
    shapes = space.points(features._replace(strengths=0 * features.strengths), space.level)
    distances, own = space.distances(shapes[:_PROBES], shapes), labels[:_PROBES, None] == labels
    np.fill_diagonal(distances, np.inf)
    kin = np.where(own, distances, np.inf)
    nearest = np.argsort(kin)[:, :NEIGHBOURS]
    probes, ranks = np.nonzero(np.isfinite(np.take_along_axis(kin, nearest, axis=1)))
    if not len(probes):
        return 1.0
    others = nearest[probes, ranks]
    wobble = np.mean(np.square(features.strengths[probes] - features.strengths[others]))
    rivals = kin if own.all() else np.where(own, np.inf, distances)
    room = max(np.median(rivals.min(axis=1)), np.median(kin[probes, others]))
    # Classes of one shape, without speckle, leave no room and are told by strength alone.
    by_cell = max(room / features.values.shape[1], _LEAST_ROOM)
    return float(np.sqrt(min(STRENGTH_SHARE * by_cell / (wobble + 1e-9), 1)))


def _strongest_channels(magnitudes: Float32s) -> Float32s:
    rows = by_channel(magnitudes)
    return np.asarray(rows[np.arange(len(rows)), rows.max(axis=2).argmax(axis=1)])


def _ground_db(magnitudes: Float32s) -> float:
    """Ground differs from place to place, so all that is as smooth as most of it counts alike."""
    cells, powers = magnitudes.shape[1], np.square(magnitudes / magnitudes.max(axis=1)[:, None])
    quiet = np.quantile(powers, 0.25, axis=1, keepdims=True)
    filled = np.sqrt(np.where(powers == 0, quiet, powers))  # a blanked edge is no roughness
    forms = (Form(cells, cells, ground_db=cap) for cap in (0.0, HIGHEST_SNR_DB))
    plain, over_ground = (ProfileSpace(Settings(), f).features(filled).snr_db for f in forms)
    quiet = quiet[:, 0] / powers.mean(axis=1)
    # The sidelobes of an echo without noise are smooth too, but they are weak.
    smooth = quiet * 10 ** (plain / 10) > _SMOOTH
    # Noise hides the ground of some samples, and must not set the bound for the others.
    if np.median(quiet) > _STRONG and np.quantile(smooth, 0.75, method="lower"):
        return max(float(np.quantile(over_ground[smooth], 0.05)), 1.0)
    return 0.0


def _length_for(magnitudes: Float32s) -> int:
    """Halve an oversampled profile, so that a shift of a few cells means the same for any radar.

    It is oversampled while neighbouring cells would still differ far less than distant ones.
    """
    cells, step = magnitudes.shape[1], 1
    if cells < 2 * _SHORTEST_FEATURES:
        return int(cells)
    scaled = magnitudes / np.abs(magnitudes).max(axis=1, keepdims=True)
    correlation = np.fft.irfft((np.abs(np.fft.rfft(scaled)) ** 2).mean(axis=0), cells)
    # White noise is all in lag 0, so differences are taken from lag 1.
    change = correlation[1] - correlation
    while cells // (2 * step) >= _SHORTEST_FEATURES and change[2 * step] < change[12 * step] / 4:
        step *= 2
    return int(cells // step)
