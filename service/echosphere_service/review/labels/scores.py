"""How echoes had been decided, now that their labels are known."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from echosphere.arrays import Int32s
from echosphere_service.review.recent.table import EchoTable

ACCURACY_WINDOW = 1_000
# The first three are of classes that the model knew when it decided.
OUTCOMES = ("named", "misnamed", "rejected", "new_rejected", "new_misnamed")
NAMED, MISNAMED, REJECTED, NEW_REJECTED, NEW_MISNAMED = range(len(OUTCOMES))


def outcomes_of(echoes: EchoTable, labels: list[str]) -> Int32s:
    """Scores the decisions that were served, which no later update can have touched."""
    pairs = zip(labels, echoes.classes, strict=True)
    known = [label in map(str, classes) for label, classes in pairs]
    right = [label == str(nearest) for label, nearest in zip(labels, echoes.nearest, strict=True)]
    of_known = np.where(echoes.rejected, REJECTED, np.where(right, NAMED, MISNAMED))
    of_new = np.where(echoes.rejected, NEW_REJECTED, NEW_MISNAMED)
    return np.where(known, of_known, of_new).astype(np.int32)


def score(outcomes: Sequence[int] | Int32s) -> dict[str, Any]:
    counts = np.bincount(np.asarray(outcomes, np.int32), minlength=len(OUTCOMES)).tolist()
    accuracy = (counts[NAMED] + counts[NEW_REJECTED]) / len(outcomes) if len(outcomes) else None
    return {
        "echoes": len(outcomes),
        "accuracy": accuracy,
        **dict(zip(OUTCOMES, counts, strict=True)),
    }
