"""An update as it travels between processes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from echosphere.arrays import Int64s
from echosphere.container import Piece
from echosphere.recognition.model.model_file import decode, encode
from echosphere.recognition.model.samples import NO_IDS
from echosphere.recognition.model.state import Change


@dataclass(frozen=True)
class Update:
    """What one of a recognizer's `plan_` methods returns, and its `apply` takes."""

    change: Change

    @property
    def version(self) -> int:
        """The version of the model once this is applied."""
        return self.change.version

    @property
    def summary(self) -> dict[str, Any]:
        """As JSON: its `kind`, the classes that it `created`, and counts of samples."""
        return self.change.summary

    @property
    def stored_ids(self) -> Int64s:
        """The ids of the samples that it brings, rising."""
        change = self.change
        # Learning that makes the profiles longer carries the earlier samples too.
        grown = change.whole and change.stand_ins is not None
        ids = (p.ids[p.versions == change.version] if grown else p.ids for p in change.samples)
        return np.sort(np.concatenate([NO_IDS, *ids]))

    @property
    def removed_ids(self) -> Int64s:
        """The ids of the samples that it evicts, unlearns or replaces, rising."""
        return NO_IDS if self.change.removed is None else np.sort(self.change.removed)

    @property
    def stand_in_ids(self) -> Int64s:
        """For each echo that it learns, in order, the id of the sample that stands for it.

        That is its own, or for a skipped near copy the one that it repeats. A full frame may have
        evicted that sample again. These ids are known to the planner only: `to_bytes` omits them.
        """
        return NO_IDS if self.change.stand_ins is None else self.change.stand_ins

    def pieces(self) -> Iterator[Piece]:
        """The bytes of `to_bytes` in short pieces, without a copy of the profiles."""
        return encode(self.change)

    @classmethod
    def from_pieces(cls, pieces: Iterable[Piece]) -> Self:
        return cls(decode(pieces))

    def to_bytes(self) -> bytes:
        return b"".join(self.pieces())

    @classmethod
    def from_bytes(cls, data: Piece) -> Self:
        return cls.from_pieces([data])
