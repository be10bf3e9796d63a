"""What is written down about labels. A note is committed with the update that it is about."""

import hashlib
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import orjson

from echosphere.arrays import Array, Int64s

# One echo has one label, and one sample stands for it: its own, or the one that it nearly copies.
FACT = np.dtype(
    [
        ("serial", "<i8"),  # of the echo, or one of the three below
        ("label", "<i8"),  # see `label_keys`
        ("sample", "<i8"),
        ("call", "<i8"),  # the version that the labels call or the learning first made
        ("version", "<i8"),  # at which this was written; the highest counts
        ("outcome", "i1"),  # how the echo had been decided
        # Whether labels alone keep the sample. Any other stays until it is unlearned or evicted.
        ("owned", "?"),
    ]
)
Facts = Array
HELD = -1  # the sample stands for an echo that cannot be named, as one of a `learn` call
RELEASED = -2  # nothing held the sample, and it went on the shelf
EVICTED = -3  # the call pushed the sample out, and it went on the shelf
NO_LABEL, NO_SAMPLE, NO_OUTCOME = 0, -1, -1

CALL_KINDS = ("ids", "tracks", "groups")


def facts(count: int, **columns: Any) -> Facts:
    rows = np.zeros(count, FACT)
    for name, values in ({"sample": NO_SAMPLE, "outcome": NO_OUTCOME} | columns).items():
        rows[name] = values
    return rows


def joined(parts: Iterable[Facts | bytes]) -> Facts:
    """Much quicker than `np.concatenate`, which compares the fields of each part."""
    data = (part if isinstance(part, bytes) else part.tobytes() for part in parts)
    return np.frombuffer(bytearray().join(data), FACT)


def label_keys(labels: Iterable[Any]) -> Int64s:
    @cache
    def key(text: str) -> int:
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) + 1

    return np.array([key(str(label)) for label in labels], np.int64)


class Note(NamedTuple):
    # One of `CALL_KINDS`, or taught, undo, redo, unlearn, rollback, import or upgrade.
    kind: str
    version: int  # of the update that it came with
    subject: int = 0  # the call that it makes, moves or unlearns, or the version rolled back to
    about: dict[str, Any] = {}  # noqa: RUF012 - what is shown of a call, or the label unlearned
    facts: bytes = b""

    def stating(self, *parts: Facts) -> Self:
        return self._replace(facts=joined(parts).tobytes())

    def to_bytes(self) -> bytes:
        return orjson.dumps(self[:-1]) + b"\n" + self.facts

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        head, _, stated = data.partition(b"\n")
        return cls._make([*orjson.loads(head), stated])
