"""Whether echo strength or absolute range would help to tell the classes apart.

Held-out echoes can show a gain. Only the user knows whether gain and range will repeat in use, so
advice always comes with its condition, and is never applied.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Bools, Int64s
from echosphere.errors import InputError
from echosphere.evaluation.comparison import Change, as_one_test, change_of
from echosphere.evaluation.splits import later_half
from echosphere.evaluation.uncertainty import groups_of
from echosphere.files.batch import Batch
from echosphere.recognition.recognizer import Recognizer
from echosphere.recognition.settings import Settings

# A vast test set would otherwise flag a trifle that is not worth a condition.
_LEAST_GAIN = 0.01
# What a quick trial takes at most, so that its time does not grow with the file.
_MOST_CLASSES, _MOST_ECHOES, _MOST_VALUES = 20, 2_000, 1 << 20


class Choice(NamedTuple):
    """One of the four pairs of these two settings."""

    level: str
    position: str

    @property
    def conditions(self) -> list[str]:
        """What must repeat between recordings for a gain from it to be real."""
        gain, span = "the radar's gain", "each target's range"
        return [gain] * (self.level != "free") + [span] * (self.position != "free")

    def __str__(self) -> str:
        return f"level={self.level}, position={self.position}"


CHOICES = tuple(map(Choice._make, product(("free", "calibrated"), ("free", "fixed"))))


@dataclass(frozen=True)
class Advice:
    """What `advise` found.

    Attributes
    ----------
    current : Choice
        As in the settings.
    changes : dict of Choice to Change
        The accuracy from `current` (A) to each other choice that can take the echoes (B).
    advised : Choice or None
        None unless one is better beyond chance.
    """

    current: Choice
    changes: dict[Choice, Change]
    advised: Choice | None

    def __str__(self) -> str:
        if self.advised is None:
            return f"Keep {self.current}: no other choice is clearly better."
        change, conditions = self.changes[self.advised], self.advised.conditions
        options = " ".join(
            f"--set {name}={value}"
            for name, value in self.advised._asdict().items()
            if value != getattr(self.current, name)
        )
        gain = f"With {options}, held-out accuracy rises from {change.a:.1%} to {change.b:.1%}."
        if not conditions:
            return gain
        repeat = f"{' and '.join(conditions)} repeat{'s' * (len(conditions) == 1)}"
        return f"{gain} That is real only if {repeat} between recordings."


def advise(
    train: Batch, test: Batch, groups: Int64s, settings: Settings, hits: Bools
) -> Advice | None:
    """Train with each other choice of `level` and `position`, and test the differences in pairs.

    Parameters
    ----------
    train, test : Batch
        As they were read, since a target cut out of a long window has lost its range. Labels
        are text, and every class of `test` is in `train`.
    groups : array of shape (test echoes,)
        From `groups_of`.
    settings : Settings
        Those in use. The answer is None if no other choice can take the echoes, as with vectors.
    hits : array of shape (test echoes,)
        Which echoes those settings name rightly.
    """
    if settings.vectors:
        return None
    return _weighed(partial(_hits, train, test), hits, groups, settings)


def advise_quickly(echoes: Batch, settings: Settings) -> Advice | None:
    """Advice from one labelled file, or None if there is nothing to change.

    Each half of a bounded sample is tested on a model of the other, so every echo is evidence.
    """
    if settings.vectors:
        return None
    try:
        sample = _sample(echoes, settings.seed)
        assert sample.labels is not None
        groups = groups_of(sample.labels, sample.tracks, sample.recordings)
        hits_with = partial(_hits_both_ways, sample, later_half(sample))
        hits = hits_with(settings)
        # Where not even a faultless model would be clearly better, the other trainings are spared.
        if not _is_worth_it(change_of("", hits, np.ones_like(hits), groups)):
            return None
        advice = _weighed(hits_with, hits, groups, settings)
    except InputError:
        # Half of the echoes may be too little to learn from, though the whole was not.
        return None
    return advice if advice and advice.advised else None


def _weighed(
    hits_with: Callable[[Settings], Bools], hits: Bools, groups: Int64s, settings: Settings
) -> Advice | None:
    current = Choice(settings.level, settings.position)
    tried = {}
    for choice in (each for each in CHOICES if each != current):
        # Windows that differ in length, for one, have no fixed position.
        with suppress(InputError):
            tried[choice] = hits_with(settings.model_copy(update=choice._asdict()))
    if not tried:
        return None
    found = [change_of(str(choice), hits, own, groups) for choice, own in tried.items()]
    changes = dict(zip(tried, as_one_test(found), strict=True))
    better = [choice for choice in tried if _is_worth_it(changes[choice])]
    if not better:
        return Advice(current, changes, None)
    # Each condition is a risk, so a second one has to earn its place against the first alone.
    best = tried[max(better, key=lambda choice: changes[choice].b)]
    as_good = [
        each for each in better if not _is_worth_it(change_of("", tried[each], best, groups))
    ]
    advised = min(as_good, key=lambda choice: (len(choice.conditions), -changes[choice].b))
    return Advice(current, changes, advised)


def _sample(echoes: Batch, seed: int) -> Batch:
    """In file order, and with labels as text."""
    rng, labels = np.random.default_rng(seed), np.asarray(echoes.labels, str)
    rows = np.flatnonzero(np.isin(labels, rng.permutation(np.unique(labels))[:_MOST_CLASSES]))
    most = min(_MOST_ECHOES, _MOST_VALUES // echoes.profiles[0].size)
    return replace(echoes, labels=labels)[np.sort(rng.permutation(rows)[:most])]


def _hits(train: Batch, test: Batch, settings: Settings) -> Bools:
    model = Recognizer(**settings.model_dump())
    given = train.profiles, train.labels, train.aspects, train.tracks
    model.fit(*given, cell_metres=train.cell_metres, insist=True)
    found = model.recognize(test.profiles, snr_db=test.snr, cell_metres=test.cell_metres)
    return np.asarray(found.nearest == test.labels)


def _hits_both_ways(echoes: Batch, is_later: Bools, settings: Settings) -> Bools:
    hits = np.empty(len(echoes), bool)
    for tested in (is_later, ~is_later):
        hits[tested] = _hits(echoes[~tested], echoes[tested], settings)
    return hits


def _is_worth_it(change: Change) -> bool:
    return change.verdict == "better" and change.b - change.a >= _LEAST_GAIN
