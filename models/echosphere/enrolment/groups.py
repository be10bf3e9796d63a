"""Groups of rejected echoes that seem to come from one kind of target.

Two aspects of one target look less alike than two targets at one aspect, so echoes do not form
compact clusters. But a track ties its own aspects together, and tracks that share an aspect look
alike there. Groups are clusters of the graph that those links make.

A group that is split costs its user one more name. One that mixes targets teaches the model
something false, so tracks stay apart unless there is evidence.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components

from echosphere.arrays import Array, Bools, Float32s, Float64s, Int64s
from echosphere.recognition.decisions import ASPECT_NOT_COVERED, RECOGNIZED, TOO_NOISY
from echosphere.recognition.metadata import Column, aspects_of, names_of
from echosphere.recognition.recognizer import Recognizer

MAX_TRACKS = 600
_COMPARED_LOOKS = 1_200
_REJECTED_SHARE = 0.5
# Two looks match when their distance is under this share of their distance to the known classes.
# That discounts aspects, such as broadside, at which all targets look alike.
_MATCH_RATIO = 0.85
_MATCH_STEEPNESS = 8
# In class spacings. Targets that are both far from all known ones need not be like each other.
_FARTHEST_KNOWN = 1.6
_NO_KNOWN = 0.8
# A cluster is a set of tracks in which a step of a random walk stays about this often, or more.
_COHESION = 0.85
# Clusters are joined by links of at least this weight, and this share of the smaller one's.
_JOINING_WEIGHT, _JOINING_SHARE = 0.3, 0.05


def group_unknowns(
    recognizer: Recognizer, profiles: ArrayLike, tracks: Column = None, aspects: Column = None
) -> list[Int64s]:
    """The row numbers of each group, largest group first. Give the echoes in time order.

    A track counts as unknown if at least half of its echoes are rejected. It then brings its
    other echoes too, except those that came while the track stood as recognized. An echo with no
    track is a track of one look. Only the `MAX_TRACKS` longest, then latest, are grouped.
    Echoes that are too noisy, or at an aspect that no class covers, are left out altogether.

    Parameters
    ----------
    recognizer : Recognizer
        Decides which echoes are unknown, and measures how alike they are.
    profiles : array of shape (echoes, cells) or (echoes, channels, cells)
        Magnitudes or complex values, or a vector model's vectors.
    tracks : array of shape (echoes,), optional
        Text or integers.
    aspects : array of shape (echoes,), optional
        Hints in degrees.

    Examples
    --------
    >>> from echosphere.profiles.simulator import Simulator
    >>> radar = Simulator(classes=3)
    >>> known = radar.echoes(2000, labels=radar.names[:2] * 1000)
    >>> recognizer = Recognizer().fit(known.profiles, known.labels, known.aspects)
    >>> seen = radar.tracks(3, 50)
    >>> groups = group_unknowns(recognizer, seen.profiles, seen.tracks)
    >>> [set(seen.labels[rows].tolist()) for rows in groups]
    [{'aircraft-02'}]
    """
    profiles = recognizer.resample(profiles, None)
    names = names_of(tracks, len(profiles), "track")
    hints = aspects_of(aspects, len(profiles))
    members = _unknown_tracks(recognizer, profiles, names, hints) if names else []
    if len(members) < 2:
        return members
    quota = _COMPARED_LOOKS // len(members)
    looks = [rows[spread(len(rows), quota)] for rows in members]
    links = _links(recognizer, profiles, looks)
    clusters = _rejoined(_clusters(links), links)
    groups = [
        np.sort(np.concatenate([members[at] for at in np.flatnonzero(clusters == cluster)]))
        for cluster in np.unique(clusters)
    ]
    return sorted(groups, key=lambda rows: (-len(rows), rows[0]))


def spread(count: int, most: int) -> Int64s:
    """At most `most` places out of `count`, evenly spaced, with the last among them."""
    return np.linspace(count - 1, 0, min(count, most)).round().astype(np.int64)[::-1]


def track_numbers(tracks: list[str]) -> Int64s:
    """A number for each echo's track, from zero. An echo with no track gets one of its own."""
    numbers: dict[str | int, int] = {}
    keys = (track or row for row, track in enumerate(tracks))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def in_rejected_track(numbers: Int64s, rejected: Bools, share: float) -> Bools:
    """Whether at least `share` of the echoes of each echo's track are rejected."""
    return (np.bincount(numbers, rejected) >= share * np.bincount(numbers))[numbers]


def _unknown_tracks(
    recognizer: Recognizer, profiles: Array, tracks: list[str], hints: Float32s
) -> list[Int64s]:
    decisions, numbers = recognizer.recognize(profiles, hints, tracks), track_numbers(tracks)
    unknown = ~np.isin(decisions.reason_code, (TOO_NOISY, ASPECT_NOT_COVERED))
    unknown[unknown] = in_rejected_track(
        numbers[unknown], decisions.rejected[unknown], _REJECTED_SHARE
    )
    # A tracker can jump from a known target to an unknown one.
    rows = np.flatnonzero(unknown & (decisions.track_code != RECOGNIZED))
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    members = np.split(rows, np.flatnonzero(np.diff(numbers[rows])) + 1) if len(rows) else []
    return sorted(members, key=lambda own: (len(own), own[-1]))[-MAX_TRACKS:]


def _links(recognizer: Recognizer, profiles: Array, looks: list[Int64s]) -> Float64s:
    """For each pair of tracks, the share of one's looks that have a match in the other."""
    compared, sizes = profiles[np.concatenate(looks)], np.array([len(rows) for rows in looks])
    starts = np.cumsum(sizes) - sizes
    known = recognizer.nearest_distances(compared)
    known = np.where(np.isfinite(known), known.clip(1e-3, _FARTHEST_KNOWN), _NO_KNOWN)
    ratios = recognizer.distances(compared, compared) / np.minimum.outer(known, known)
    best = np.minimum.reduceat(ratios, starts, axis=1).astype(float)
    matches = np.exp(-((best / _MATCH_RATIO) ** _MATCH_STEEPNESS))
    shares = np.add.reduceat(matches, starts) / sizes[:, None]
    links: Float64s = np.maximum(shares, shares.T)
    np.fill_diagonal(links, 1)
    return links


def _clusters(links: Float64s) -> Int64s:
    """Kernel C-means on the graph's slow modes, with one cluster for each such mode."""
    from echosphere.clustering import KernelCMeans  # a server starts without scikit-learn

    degrees = links.sum(axis=1)
    values, vectors = np.linalg.eigh(links / np.sqrt(np.outer(degrees, degrees)))
    modes = vectors[:, values > _COHESION]
    modes /= np.linalg.norm(modes, axis=1, keepdims=True)
    means = KernelCMeans(n_clusters=modes.shape[1], kernel="precomputed", n_init=2)
    clusters: Int64s = means.fit_predict(modes @ modes.T)
    return clusters


def _rejoined(clusters: Int64s, links: Float64s) -> Int64s:
    """Tracks around a target form a long chain, which clustering cuts even where it is strong."""
    members = np.eye(clusters.max() + 1)[clusters]
    between = members.T @ links @ members
    smaller = np.minimum.outer(between.sum(axis=1), between.sum(axis=1))
    joined = between > np.maximum(_JOINING_WEIGHT, _JOINING_SHARE * smaller)
    components: Int64s = connected_components(joined, directed=False)[1]
    return components[clusters]
