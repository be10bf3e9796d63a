"""The scales and axes that a model takes from its samples as a whole."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Float64s
from echosphere.kernels.alignment import aligned_zeros, padded
from echosphere.profiles.preprocess import compress
from echosphere.recognition.model.noise_floor import floor_curve, sketch_floors
from echosphere.recognition.search.distance import shift_distances
from echosphere.recognition.search.packing import SKETCH_SIZE
from echosphere.recognition.settings import Settings

LEAST_SPACING = 1e-7
# Smoothing stands in for a search of shifts finer than a cell.
_SMOOTHING = 0.125
_PROBES = 128
SCALE_SAMPLES = 16_384
_CLASS_POOL = 1_024
_AXIS_SAMPLES = 1_024
_BLUR_STEPS = 5


class Scale(NamedTuple):
    spacing: float  # median distance to the nearest sample of another class
    frame_spread: float  # usual distance within a frame; zero without aspects
    stride: int  # cells per step of the shift search


@dataclass(frozen=True, eq=False)
class Geometry:
    scale: Scale
    floor_curve: Float64s
    axes: Array  # (at most SKETCH_SIZE, cells) float16, of the shortlist's sketches

    @cached_property
    def padded_axes(self) -> Float32s:
        count, cells = self.axes.shape
        axes = aligned_zeros((padded(cells), SKETCH_SIZE))
        axes[:cells, :count] = self.axes.T
        return axes


def features_of(
    settings: Settings, magnitudes: Float32s, snr_db: Float32s | None = None
) -> tuple[Float32s, Float32s]:
    """The rows that a model compares, and the SNR of each."""
    spectrum = settings.features == "spectrum"
    return compress(magnitudes, settings.power, _SMOOTHING, spectrum, snr_db)


def estimate_scale(
    settings: Settings, magnitudes: Float32s, classes: Array, aspects: Float32s
) -> Scale:
    """Distances that are typical of these samples, from a seeded subset of them."""
    rows = np.random.default_rng(settings.seed).permutation(len(classes))[:SCALE_SAMPLES]
    features = features_of(settings, magnitudes[rows])[0]
    classes, aspects, cells = classes[rows], aspects[rows], magnitudes.shape[1]
    stride = _best_stride(features, classes, cells) if settings.features == "profile" else 0
    distances = shift_distances(features[:_PROBES], features, cells, stride)
    np.fill_diagonal(distances, np.inf)
    own = classes[:_PROBES, None] == classes
    if not own.all():
        spacing = np.median(np.where(own, np.inf, distances).min(axis=1))
    else:
        spacing = np.median(distances) / 3 if len(rows) > 2 else 0.0
    probe, other = np.nonzero(own & np.isfinite(distances))
    turn = np.abs((aspects[probe] - aspects[other] + 180) % 360 - 180)
    near = distances[probe, other][turn < settings.frame_degrees / 2]
    spread = float(np.median(near)) if len(near) else 0.0
    return Scale(max(float(spacing), LEAST_SPACING), spread, stride)


def estimate_geometry(settings: Settings, scale: Scale, magnitudes: Float32s) -> Geometry:
    rng = np.random.default_rng(settings.seed)
    some = magnitudes[rng.permutation(len(magnitudes))[:_AXIS_SAMPLES]]
    # The axes serve every noise level, and above all the samples' own.
    floors = rng.choice(sketch_floors(settings), (len(some), 1))
    floors[::2] = 0
    vectors = np.maximum(features_of(settings, some)[0][:, : some.shape[1]], floors)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    axes = _principal_axes(vectors, scale.stride, rng).astype(np.float16)
    return Geometry(scale, floor_curve(settings, some, rng), axes)


def largest_stride(cells: int) -> int:
    return min(max(cells // 128, 1), 16)


def _best_stride(features: Float32s, classes: Array, cells: int) -> int:
    """An oversampled profile needs longer steps to cover the same distance in metres."""
    strides = [1 << doubling for doubling in range(largest_stride(cells).bit_length())]
    misfit = np.zeros(len(strides))
    for member in dict.fromkeys(classes[:8].tolist() if len(strides) > 1 else ()):
        own = features[np.flatnonzero(classes == member)[:_CLASS_POOL]]
        for at, stride in enumerate(strides if len(own) > 1 else ()):
            distances = shift_distances(own[:16], own, cells, stride)
            np.fill_diagonal(distances, np.inf)
            misfit[at] += np.log(distances.min(axis=1)).sum()
    return strides[int(misfit.argmin())]


def _principal_axes(vectors: Float32s, stride: int, rng: np.random.Generator) -> Array:
    """Leading principal axes by subspace iteration.

    The shortlist searches no shifts, so the axes come from blurred profiles, in which a small
    shift changes little.
    """
    shifts = range(1 - _BLUR_STEPS, _BLUR_STEPS)
    blurred = sum((_BLUR_STEPS - abs(by)) * np.roll(vectors, by * stride, axis=1) for by in shifts)
    centred = blurred - np.mean(blurred, axis=0)
    span = centred.T @ rng.standard_normal((len(centred), 2 * SKETCH_SIZE), np.float32)
    for _ in range(2):
        span = np.linalg.qr(centred.T @ (centred @ span))[0]
    axes: Array = np.linalg.svd(centred @ span, full_matrices=False)[2][:SKETCH_SIZE] @ span.T
    return axes
