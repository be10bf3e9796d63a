"""The scales and axes that a model takes from its samples as a whole."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.kernels.alignment import aligned_zeros, padded
from echosphere.profiles.noise import HIGHEST_SNR_DB
from echosphere.recognition import constants
from echosphere.recognition.model.samples import Samples
from echosphere.recognition.search.distance import shift_distances
from echosphere.recognition.search.dwells import speckle_in
from echosphere.recognition.search.features import Recipe, features_of
from echosphere.recognition.search.sketches import AXES
from echosphere.recognition.search.templates import (
    FLOOR,
    level_of,
    shapes_in,
    shaping_of,
    templates_of,
)
from echosphere.recognition.settings import Settings

LEAST_SPACING = 1e-7
SCALE_SAMPLES = 16_384
_PROBES = 192
_AXIS_SAMPLES = 1_024
_SMOOTH, _STRONG = 3.0, 0.03  # a quiet cell's power over the noise, and over the mean
_BLUR_CELLS = 4
_SHORTEST_FEATURES = 128


class Scale(NamedTuple):
    length: int  # of the features
    speckle: float  # its usual variance in a cell of the target
    ground_db: float  # the SNR that the roughness of a smooth, strong background reads as, or 0
    level: int  # of the usual sample's noise; the rest is measured there
    spacing: float  # median distance to the nearest sample of another class
    frame_spread: float  # usual distance within a frame; zero without aspects
    # Of the classes whose own samples lie closer together than the spacing would suggest.
    finer_spacings: dict[str, float]

    def spacing_of(self, label: str) -> float:
        return self.finer_spacings.get(label, self.spacing)


@dataclass(frozen=True, eq=False)
class Geometry:
    cells: int
    scale: Scale
    axes: Array  # (at most AXES, length in whole vectors) float16, of the shortlist's sketches

    @cached_property
    def padded_axes(self) -> Float32s:
        axes = aligned_zeros((self.axes.shape[1], AXES))
        axes[:, : len(self.axes)] = self.axes.T
        return axes


def recipe_of(
    settings: Settings, length: int, speckle: float = 0.0, ground_db: float = 0.0
) -> Recipe:
    spectrum = settings.features == "spectrum"
    chosen = constants.constants_for(speckle)._replace(ground_db=float(ground_db))
    power = (
        settings.power
        or constants.POWERS["ground" if ground_db and not spectrum else settings.features]
    )
    return Recipe(length, power / 2, spectrum, chosen)


def levels_of(settings: Settings) -> int:
    """The number of noise levels at which templates are kept."""
    return constants.LEVELS if settings.noise == "match" and settings.features == "profile" else 1


def singles_of(settings: Settings, scale: Scale, magnitudes: Float32s) -> Float32s:
    """Each profile as a template of its own, for `shift_distances`."""
    recipe = recipe_of(settings, *scale[:3])
    features, shaping = features_of(recipe, magnitudes)[0], shaping_of(recipe, levels_of(settings))
    return np.asarray(templates_of(features, shaping, range(scale.level, scale.level + 1))[0])


def estimate_scale(settings: Settings, samples: Samples, labels: Array) -> Scale:
    """Distances that are typical of these samples, which are in random order."""
    some = samples.magnitudes[:_AXIS_SAMPLES]
    ground_db = _ground_db(some)
    snr_db = features_of(recipe_of(Settings(), some.shape[1], 0, ground_db), some)[1]
    level = min(level_of(float(np.median(snr_db))), levels_of(settings) - 1)
    length = some.shape[1] if settings.features == "spectrum" else _length_for(some, snr_db)
    speckle = speckle_of(some[:_PROBES], length, level)
    singles = singles_of(
        settings, Scale(length, speckle, ground_db, level, 1, 0, {}), samples.magnitudes
    )
    names, classes = np.unique(labels, return_inverse=True)
    # The classes take turns, so that a small one has probes too.
    order = classes.argsort(kind="stable")
    turns = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    probes = order[turns.argsort(kind="stable")[:_PROBES]]
    distances = shift_distances(singles[probes], singles)
    own = classes[probes, None] == classes
    nearest_other = np.where(own, np.inf, distances).min(axis=1)
    own[np.arange(len(probes)), probes] = False
    probe, other = np.nonzero(own)
    within, owners = distances[probe, other], classes[other]
    # Where classes are alike, the nearest stranger is about a third as far as the usual kin.
    alone = {
        names[member]: max(float(np.median(within[owners == member])) / 3, 2 * LEAST_SPACING)
        for member in np.unique(owners)
    }
    spacing = float(np.median(nearest_other)) if len(names) > 1 else alone.get(names[0], 0.0)
    spacing = max(spacing, LEAST_SPACING)
    turn = np.abs((samples.aspects[probes[probe]] - samples.aspects[other] + 180) % 360 - 180)
    near = within[turn < settings.frame_degrees / 2]
    finer = {label: value / 2 for label, value in alone.items() if value / 2 < spacing}
    spread = float(np.median(near)) if len(near) else 0.0
    return Scale(length, speckle, ground_db, level, spacing, spread, finer)


def estimate_geometry(settings: Settings, scale: Scale, magnitudes: Float32s) -> Geometry:
    """`magnitudes` are in random order."""
    some = magnitudes[:_AXIS_SAMPLES]
    # The axes serve every noise level, and above all the samples' own.
    noisy = scale._replace(level=min(scale.level + 4, levels_of(settings) - 1))
    parts = singles_of(settings, scale, some), singles_of(settings, noisy, some[::2])
    shapes = shapes_in(np.concatenate(parts))
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-20
    axes = _principal_axes(shapes, np.random.default_rng(settings.seed)).astype(np.float16)
    assert axes.shape[1] == padded(scale.length)
    return Geometry(magnitudes.shape[1], scale, axes)


def _ground_db(magnitudes: Float32s) -> float:
    """Ground differs from place to place, so all that is as smooth as most of it counts alike."""
    recipes = (recipe_of(Settings(), magnitudes.shape[1], 0, cap) for cap in (0, HIGHEST_SNR_DB))
    plain, over_ground = (features_of(recipe, magnitudes)[1] for recipe in recipes)
    powers = np.square(magnitudes / np.abs(magnitudes).max(axis=1, keepdims=True))
    quiet = np.quantile(powers, 0.25, axis=1) / powers.mean(axis=1)
    # The sidelobes of an echo without noise are smooth too, but they are weak.
    if np.median(quiet * 10 ** (plain / 10)) > _SMOOTH and np.median(quiet) > _STRONG:
        return max(float(np.quantile(over_ground, 0.05)), 1.0)
    return 0.0


def speckle_of(magnitudes: Float32s, length: int, level: int) -> float:
    """Its usual variance in a cell of the target, measured alike whatever the settings."""
    recipe = recipe_of(Settings(), length)
    floor = shaping_of(recipe, level + 1).levels[level, FLOOR]
    found = np.array([speckle_in(row, floor) for row in features_of(recipe, magnitudes)[0]])
    return float(np.median(found[:, 0] / found[:, 1]))


def _length_for(magnitudes: Float32s, snr_db: Float32s) -> int:
    """Halve an oversampled profile, so that a shift of a few cells means the same for any radar.

    It is oversampled while neighbouring cells would still differ far less than distant ones.
    """
    cells, step = magnitudes.shape[1], 1
    if cells < 2 * _SHORTEST_FEATURES:
        return int(cells)
    cleanest = magnitudes[np.argsort(-snr_db)[:64]]
    cleanest = cleanest / np.abs(cleanest).max(axis=1, keepdims=True)
    correlation = np.fft.irfft((np.abs(np.fft.rfft(cleanest)) ** 2).mean(axis=0), cells)
    # White noise is all in lag 0, so differences are taken from lag 1.
    change = correlation[1] - correlation
    while cells // (2 * step) >= _SHORTEST_FEATURES and change[2 * step] < change[12 * step] / 4:
        step *= 2
    return int(cells // step)


def _principal_axes(vectors: Float32s, rng: np.random.Generator) -> Array:
    """Leading principal axes by subspace iteration.

    The scan tries few shifts, so the axes come from blurred shapes, in which a small one changes
    little.
    """
    shifts = range(1 - _BLUR_CELLS, _BLUR_CELLS)
    blurred = sum((_BLUR_CELLS - abs(by)) * np.roll(vectors, by, axis=1) for by in shifts)
    centred = np.asarray(blurred - np.mean(blurred, axis=0) / 2)
    span = centred.T @ rng.standard_normal((len(centred), 2 * AXES), np.float32)
    for _ in range(2):
        span = np.linalg.qr(centred.T @ (centred @ span))[0]
    axes: Array = np.linalg.svd(centred @ span, full_matrices=False)[2][:AXES] @ span.T
    return axes
