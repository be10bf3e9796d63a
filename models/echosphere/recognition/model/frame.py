"""One frame: a few samples of a class, their dwells' templates, and the sphere around those."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Float64s, Int64s, unknowns
from echosphere.kernels.jit import compiled
from echosphere.recognition.model.geometry import Geometry, Scale, levels_of, recipe_of
from echosphere.recognition.model.samples import Samples
from echosphere.recognition.search.distance import shift_distances
from echosphere.recognition.search.dwells import group_dwells
from echosphere.recognition.search.features import Recipe, features_of
from echosphere.recognition.search.packing import PackedFrame, pack_frame
from echosphere.recognition.search.templates import Shaping, shapes_in, shaping_of, templates_of
from echosphere.recognition.settings import NEARBY_RULES, Settings
from echosphere.svdd.path import move_to

# The class name of negative examples. No label can be empty.
NEGATIVES = ""
_NEAREST_FEW = 2
_LAG = 3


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
    recipe: Recipe
    shaping: Shaping


Name = tuple[int, ...]  # of a template: its samples' ids


class Sphere(NamedTuple):
    alpha: Float64s  # of each template
    centre_norm: float  # in the kernel's feature space
    radius_squared: float
    scatter: float  # the mean log distance from a template to its nearest few, or NaN


class Frame(NamedTuple):
    samples: Samples
    snr_db: Float32s
    dwells: Int64s  # each sample's template
    names: list[Name]
    sphere: Sphere
    packed: PackedFrame
    scale: Scale
    singles: Float32s  # each sample as a template of its own, in a frame that was formed from data


def space_of(settings: Settings, geometry: Geometry) -> Space:
    recipe = recipe_of(settings, *geometry.scale[:3])
    return Space(settings, geometry, recipe, shaping_of(recipe, levels_of(settings)))


def gamma_of(space: Space, label: str) -> float:
    """Rules that judge by a sphere's radius need one wide kernel for all classes."""
    scale, constants = space.geometry.scale, space.recipe.constants
    if space.settings.rule in NEARBY_RULES:
        return constants.sphere_width / scale.spacing_of(label)
    return constants.radius_rule_width / scale.spacing


def build_frame(space: Space, label: str, samples: Samples, before: Frame | None) -> Frame:
    """The frame of `samples`. The sphere of `before` is moved there by the incremental path."""
    shaping, scale, constants = space.shaping, space.geometry.scale, space.recipe.constants
    features, snr_db = features_of(space.recipe, samples.magnitudes)
    means, dwells = np.empty_like(features), np.empty(samples.size, np.int64)
    singles, positions = features[:0], samples.aspects / np.float32(constants.dwell_degrees)
    if np.isnan(positions[0]):
        singles = templates_of(features, shaping, range(scale.level, scale.level + 1))[0]
        positions = _steady_tracks(samples.tracks, singles, constants.steady_growth)
    count = group_dwells(features, snr_db, positions, shaping, constants, means, dwells)
    templates = templates_of(means[:count], shaping, range(len(shaping.levels)))
    members: list[list[int]] = [[] for _ in range(count)]
    for own, dwell in zip(samples.ids.tolist(), dwells.tolist(), strict=True):
        members[dwell].append(own)
    names = list(map(tuple, members))
    sphere = _sphere(gamma_of(space, label), scale.level, templates, names, before)
    aspects = (np.bincount(dwells, samples.aspects) / np.bincount(dwells)).astype(np.float32)
    # Relative to equal weights, so that a full frame counts for more than a thin one.
    share = constants.sphere_weights
    weights = (1 - share + share * count * sphere.alpha).astype(np.float32)
    packed = pack_frame(templates, space.geometry.padded_axes, aspects, weights, sphere.scatter)
    return Frame(samples, snr_db, dwells, names, sphere, packed, scale, singles)


def _steady_tracks(tracks: Array, singles: Float32s, growth: float) -> Float32s:
    """A number for each sample's track if that holds one aspect, and else NaN.

    The pulses of a dwell differ no more when far apart than in succession. A turning target's do.
    """
    numbers = unknowns(len(tracks))
    for track in set(tracks.tolist()) - {""}:
        if len(rows := np.flatnonzero(tracks == track)) > _LAG:
            distances = shift_distances(singles[rows], singles[rows])
            if np.diagonal(distances, _LAG).mean() < growth * np.diagonal(distances, 1).mean():
                numbers[rows] = rows[0]
    return numbers


def _sphere(
    gamma: float, level: int, templates: Float32s, names: list[Name], before: Frame | None
) -> Sphere:
    rows, count = templates[level], len(names)
    held = dict(zip(before.names, before.sphere.alpha.tolist(), strict=True)) if before else {}
    if before is not None and (gone := held.keys() - names):
        leaving = [at for at, name in enumerate(before.names) if name in gone]
        rows = np.concatenate([rows, before.packed.templates[level, leaving]])
        names = names + [before.names[at] for at in leaving]
    alpha = np.array([held.get(name, 0.0) for name in names])
    distances, wanted = _distances(shapes_in(rows)), np.arange(len(names)) < count
    gram = np.exp(-gamma * distances)
    radius_squared = move_to(gram, alpha, np.array([name in held for name in names]), wanted, 1.0)
    near = np.sort(distances[:count, :count])[:, 1 : 1 + _NEAREST_FEW]
    scatter = float(np.log(near + 1e-9).sum() / near.size) if count > _NEAREST_FEW else np.nan
    return Sphere(alpha[:count], float(np.sqrt(alpha @ gram @ alpha)), radius_squared, scatter)


@compiled
def _distances(shapes: Float32s) -> Float64s:
    """They search no shifts, which would make a kernel of them indefinite."""
    distances = np.empty((len(shapes), len(shapes)))
    for row in range(len(shapes)):
        for other in range(row + 1):
            summed = 0.0
            for cell in range(shapes.shape[1]):
                summed += (np.float64(shapes[row, cell]) - shapes[other, cell]) ** 2
            distances[row, other] = distances[other, row] = summed
    return distances
