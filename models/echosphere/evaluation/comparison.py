"""Two models on one labelled recording: what got better, what got worse, and what is chance."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array, Bools
from echosphere.errors import InputError
from echosphere.evaluation.labels import in_order
from echosphere.evaluation.uncertainty import SIGNIFICANCE, groups_of, holm, paired_p_value
from echosphere.recognition.decisions import Decisions
from echosphere.recognition.metadata import Column
from echosphere.recognition.recognizer import Recognizer


@dataclass(frozen=True)
class Change:
    """One figure under models A and B. More is always better.

    Attributes
    ----------
    name : str
        What is counted, or a class.
    total : int
        How many echoes, or tracks, it is counted over.
    a, b : float
        The share of them that each model gets right.
    gained, lost : int
        How many only B gets right, and how many only A.
    p_value : float
        The chance of such a difference between equally good models, allowing for the other
        figures in its list.
    """

    name: str
    total: int
    a: float
    b: float
    gained: int
    lost: int
    p_value: float

    @property
    def verdict(self) -> str:
        """Of B: "better" or "worse" beyond chance, "unclear", or "same" if no echo differs."""
        if self.p_value < SIGNIFICANCE:
            return "better" if self.gained > self.lost else "worse"
        return "unclear" if self.gained or self.lost else "same"


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    decided : Change
        Echoes decided rightly: accepted under their own name, or rejected if neither model knows
        their class.
    parts : list of Change
        Of the classes that both models know: echoes nearest to their own class, echoes accepted,
        and tracks right at their last look. Of those that neither knows: echoes rejected.
    classes : list of Change
        `decided` for each class of the recording.
    only_a, only_b, neither : list of str
        The recording's classes that one model alone knows, or neither.
    groups : int
        How many tracks, recordings or runs of echoes the tests rest on.
    """

    decided: Change
    parts: list[Change]
    classes: list[Change]
    only_a: list[str]
    only_b: list[str]
    neither: list[str]
    groups: int


def compare(
    a: Recognizer,
    b: Recognizer,
    profiles: ArrayLike,
    labels: Column,
    aspects: Column = None,
    tracks: Column = None,
    *,
    sensors: Column = None,
    snr_db: Column = None,
    cell_metres: Column = None,
    recordings: Column = None,
) -> Comparison:
    """Run two models on the same echoes, and test their differences in pairs.

    Parameters
    ----------
    a, b : Recognizer
        The model in use, and the one that might replace it. For a served model, pass
        `Recognizer.from_bytes(client.export_model(name))`.
    profiles : array of shape (echoes, cells) or (echoes, channels, cells)
        A recording that neither model has learned.
    labels : array of shape (echoes,)
        True classes, compared as text. An echo labelled "" or None is recognised but not counted.
    aspects, tracks, sensors, snr_db, cell_metres : arrays of shape (echoes,), optional
        As for `Recognizer.recognize`. A track counts as one piece of evidence, however long.
    recordings : array of shape (echoes,), optional
        The file that each echo came from, which stands in for a missing track.

    Examples
    --------
    >>> from echosphere.profiles.simulator import Simulator
    >>> radar = Simulator(classes=3, cells=64)
    >>> known, flight = radar.echoes(1500), radar.tracks(60, 5, seed=1)
    >>> a = Recognizer().fit(known.profiles[:60], known.labels[:60], known.aspects[:60])
    >>> b = Recognizer().fit(known.profiles, known.labels, known.aspects)
    >>> compare(a, b, flight.profiles, flight.labels, tracks=flight.tracks).decided.verdict
    'better'
    """
    found = [
        model.recognize(
            profiles, aspects, tracks, sensors=sensors, snr_db=snr_db, cell_metres=cell_metres
        )
        for model in (a, b)
    ]
    count = len(found[0])
    truth, ids = _text(labels, count, "labels"), _text(tracks, count, "tracks")
    labelled = truth != ""
    if not labelled.any():
        raise InputError("no echo has a label, so neither model can be called right")
    groups = groups_of(truth, ids, _text(recordings, count, "recordings"))
    in_a, in_b = (np.isin(truth, [str(label) for label in each.classes]) for each in found)
    shared, strange = in_a & in_b, labelled & ~in_a & ~in_b

    nearest = [each.nearest.astype(str) == truth for each in found]
    accepted = [~each.rejected for each in found]
    decided = [np.where(strange, ~ok, ok & own) for ok, own in zip(accepted, nearest, strict=True)]
    parts = [
        ("nearest right", shared, nearest),
        ("known accepted", shared, accepted),
        ("unknown rejected", strange, [each.rejected for each in found]),
    ]
    if (ids != "").any():
        ends = shared & last_looks(ids)
        parts.append(("tracks right", ends, _tracks_right(found, truth)))
    return Comparison(
        _changes([("decided rightly", labelled, decided)], groups)[0],
        _changes(parts, groups),
        _changes([(name, truth == name, decided) for name in in_order(truth[labelled])], groups),
        only_a=in_order(truth[in_a & ~in_b]),
        only_b=in_order(truth[in_b & ~in_a]),
        neither=in_order(truth[strange]),
        groups=len(np.unique(groups[labelled])),
    )


def last_looks(tracks: Array) -> Bools:
    """Whether each echo is the last of a track, (echoes,). Empty text is no track."""
    last = np.zeros(len(tracks), bool)
    last[len(tracks) - 1 - np.unique(tracks[::-1], return_index=True)[1]] = True
    last &= tracks.astype(str) != ""
    return last


def _tracks_right(found: list[Decisions], truth: Array) -> list[Bools]:
    return [np.asarray(each.track_nearest).astype(str) == truth for each in found]


def _text(column: Column, count: int, name: str) -> Array:
    values = np.atleast_1d(np.asarray(column, object))
    if values.shape not in ((1,), (count,)):
        raise InputError(f"expected {count} {name}, one for each profile, not {len(values)}")
    return np.resize([_as_text(value) for value in values], count)


def _as_text(value: object) -> str:
    # MATLAB and pandas hold whole numbers as floats, with NaN where one is missing.
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.17g}"
    return "" if value is None else str(value)


def change_of(name: str, a: Bools, b: Bools, groups: Array) -> Change:
    """From the hits of A to those of B. All three arrays have the shape (echoes,)."""
    gained, lost, p_value = int((b & ~a).sum()), int((a & ~b).sum()), paired_p_value(a, b, groups)
    return Change(name, len(a), float(a.mean()), float(b.mean()), gained, lost, p_value)


def as_one_test(changes: list[Change]) -> list[Change]:
    """With p-values raised, so that the list gives no more false alarms than one test."""
    raised = holm([change.p_value for change in changes]).tolist()
    return [replace(change, p_value=p) for change, p in zip(changes, raised, strict=True)]


def _changes(figures: list[tuple[str, Bools, list[Bools]]], groups: Array) -> list[Change]:
    """Each figure is a name, the echoes that it counts, and each model's hits among all echoes."""
    return as_one_test(
        [
            change_of(name, a[rows], b[rows], groups[rows])
            for name, rows, (a, b) in figures
            if rows.any()
        ]
    )
