"""Positions in a journal: a model's decisions, dead letters or recent echoes."""

import heapq
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from echosphere_client.errors import BadInput, CursorExpired

_CURSOR = re.compile(r"([0-9]{1,18})-([0-9]{1,18})")


class Cursor(NamedTuple):
    """When the model was made, in microseconds, and how many bytes the journal had taken by then.

    Counting bytes lets storage trim to a size by id alone, and lets a reader see any gap.
    """

    incarnation: int
    offset: int

    def __str__(self) -> str:
        return f"{self.incarnation}-{self.offset}"

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        if not (match := _CURSOR.fullmatch(text)):
            raise BadInput(f"{text[:50]!r} is not a cursor")
        return cls(int(match[1]), int(match[2]))

    @classmethod
    def within(cls, text: str, end: "Cursor") -> "Cursor":
        """A cursor, or `now`, in the journal that ends at `end`."""
        cursor = end if text == "now" else cls.parse(text)
        cursor.check_within(end)
        return cursor

    def check_within(self, end: "Cursor") -> None:
        if self.incarnation != end.incarnation or self.offset > end.offset:
            raise CursorExpired(f"cursor {self} is from a model that has since been deleted")


class Record(NamedTuple):
    cursor: Cursor
    data: bytes

    @property
    def previous(self) -> Cursor:
        return Cursor(self.cursor.incarnation, self.cursor.offset - len(self.data))

    def document(self) -> dict[str, Any]:
        return {"cursor": str(self.cursor), **orjson.loads(self.data)}

    def check_follows(self, cursor: Cursor | None) -> None:
        if cursor is not None and self.previous != cursor:
            cursor.check_within(self.cursor)
            raise CursorExpired(
                f"decisions after cursor {cursor} are no longer kept; "
                f"the oldest that is kept follows {self.previous}"
            )


def with_gap(
    letters: Iterable[Record], trimmed: int, through: Cursor, after: Cursor | None
) -> Iterable[Record]:
    """Dead letters, with one in place of the `trimmed` ones that ended by `through`."""
    if not trimmed or (after is not None and after >= through):
        return letters
    reason = f"{trimmed:,} dead letters, up to this one, have been trimmed"
    blank = dict.fromkeys(("entry", "partition", "time", "fields"))
    gap = orjson.dumps({"reason": reason, "trimmed": trimmed, "ids": [], **blank})
    return heapq.merge(letters, [Record(through, gap)])
