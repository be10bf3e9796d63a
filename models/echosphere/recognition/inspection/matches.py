"""The stored samples behind a decision, from the same search that made it."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Bools, Float32s
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.frame import Frame
from echosphere.recognition.search.features import features_of
from echosphere.recognition.search.ranking import (
    ASPECT,
    CLASS,
    DISTANCE,
    RANKS,
    TEMPLATE,
    Queries,
    rank_classes,
)


class Match(NamedTuple):
    """A class's nearest template."""

    frame: Frame
    members: Bools  # which of the frame's samples it is the mean of
    aspect: float
    distance: float  # in class spacings


def matches_of(bank: Bank, magnitudes: Float32s, hint: float) -> dict[str, Match]:
    """For one echo, those of the nearest few classes by label, best first."""
    queries = Queries(*features_of(bank.space.recipe, magnitudes), np.full(1, hint, np.float32))
    ranked = rank_classes(bank.packed, queries, RANKS)[0]
    labels, found = list(bank.classes), {}
    for entry in ranked[ranked[:, CLASS] >= 0].tolist():
        label, number = labels[int(entry[CLASS])], int(entry[TEMPLATE])
        frames = iter(bank.frames_of(label).values())
        while number >= len((frame := next(frames)).names):
            number -= len(frame.names)
        distance = entry[DISTANCE] / bank.space.geometry.scale.spacing
        found[label] = Match(frame, frame.dwells == number, entry[ASPECT], distance)
    return found


def match_in(bank: Bank, label: str, magnitudes: Float32s, hint: float) -> Match:
    """In a class that need not be near, such as a textbook rule may choose."""
    return matches_of(Bank(bank.space, {label: bank.classes[label]}), magnitudes, hint)[label]
