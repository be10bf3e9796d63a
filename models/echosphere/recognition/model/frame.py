"""One frame: a few samples of a class, and the sphere around them."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Float32s, Float64s, Int64s
from echosphere.kernels.alignment import LANES, aligned_zeros
from echosphere.kernels.jit import compiled
from echosphere.recognition.model.geometry import Geometry, features_of
from echosphere.recognition.model.samples import Samples
from echosphere.recognition.search.packing import ASPECT, REACH, TERMS_EACH, WEIGHT, layout_of
from echosphere.recognition.search.sketches import sketch_blocks
from echosphere.recognition.settings import Settings
from echosphere.svdd.path import move_to

# The class name of negative examples. No label can be empty.
NEGATIVES = ""


class FrameKey(NamedTuple):
    label: str
    start: int  # in quarters of `frame_degrees`; a serial number if `width` is zero
    width: int  # in the same quarters; zero for a frame that was formed from the data


# The ids that each changed frame holds. An empty frame is taken out.
Placement = dict[FrameKey, Int64s]


class Space(NamedTuple):
    """What all frames of a bank are built with."""

    settings: Settings
    geometry: Geometry
    gamma: float
    floors: Float32s


class Frame(NamedTuple):
    samples: Samples
    features: Float32s
    alpha: Float64s
    terms: Float32s
    sketches: Float32s
    layout: Int64s  # its rows in the bank's two tables
    row: Float64s


def kernel_width(settings: Settings) -> float:
    """γ times the class spacing. Rules that judge by a sphere's radius need a wide kernel."""
    return 5.0 if settings.rule in ("blend", "cosine") else 0.5


def build_frame(space: Space, key: FrameKey, samples: Samples, before: Frame | None) -> Frame:
    """The frame of `samples`. The sphere of `before` is moved there by the incremental path."""
    count, cells = samples.magnitudes.shape
    computed = features_of(space.settings, samples.magnitudes)[0]
    features = aligned_zeros(computed.shape)
    features[:] = computed
    alpha = np.zeros(count)
    held = np.zeros(count, bool)
    if before is not None:
        staying, was = np.nonzero(samples.ids[:, None] == before.samples.ids)
        alpha[staying], held[staying] = before.alpha[was], True
        if len(was) < before.samples.size:
            leaving = np.ones(before.samples.size, bool)
            leaving[was] = False
            computed = np.concatenate([computed, before.features[leaving]])
            alpha = np.concatenate([alpha, before.alpha[leaving]])
            held = np.concatenate([held, leaving[leaving]])
    gram = _gaussian_gram(computed, space.gamma)
    radius_squared = move_to(gram, alpha, held, np.arange(len(alpha)) < count, 1.0)
    alpha = alpha[:count].copy()
    overlaps = gram[:count, :count] @ alpha
    norm = float(np.sqrt(alpha @ overlaps))
    terms = np.empty((count, TERMS_EACH), np.float32)
    terms[:, WEIGHT], terms[:, REACH] = alpha / norm, overlaps / norm
    terms[:, ASPECT] = samples.aspects
    # The shortlist keeps one sample a lane, so small neighbouring frames start in different ones.
    first_lane = key.start // max(key.width, 1) * 7 % LANES
    sketches = sketch_blocks(features, space.floors, cells, space.geometry.padded_axes, first_lane)
    low, high = float(samples.aspects.min()), float(samples.aspects.max())
    span = (0.0, 180.0) if np.isnan(low) else ((low + high) / 2, (high - low) / 2)
    layout = layout_of(features, sketches, terms, first_lane)
    row = np.array([*span, norm, radius_squared])
    return Frame(samples, features, alpha, terms, sketches, layout, row)


@compiled
def _gaussian_gram(features: Float32s, gamma: float) -> Float64s:
    """The kernel between unit rows. It searches no shifts, which would make it indefinite."""
    count, width = features.shape
    gram = np.empty((count, count))
    for row in range(count):
        for other in range(row + 1):
            product = 0.0
            for cell in range(width):
                product += np.float64(features[row, cell]) * np.float64(features[other, cell])
            gram[row, other] = product
    for row in range(count):
        for other in range(row):
            cosine = gram[row, other] / np.sqrt(gram[row, row] * gram[other, other])
            gram[row, other] = gram[other, row] = np.exp(2 * gamma * min(cosine - 1, 0.0))
    for row in range(count):
        gram[row, row] = 1.0
    return gram
