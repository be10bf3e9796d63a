"""One send: its echoes cut into stream entries, and what makes a retry of it harmless."""

import os
import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from echosphere_client.echoes import Echoes, Fields
from echosphere_client.errors import BacklogFull, Conflict, Misconfigured, ServiceError
from echosphere_client.keys import partition_of

# Small enough that one entry never holds up a partition for long.
_ENTRY_ROWS = 1024
_ENTRY_BYTES = 4 << 20

# A send is spread over partitions, so two fields of its entries keep the order of its echoes.
ACCEPTED = b"accepted"  # storage's stamp on the send, in microseconds
SUPERSEDED = b"superseded"  # a byte for each row: 1 if a later row of the send has its id


def entry_rows(echoes: Echoes) -> int:
    """How many of these echoes go into one entry."""
    return max(1, min(_ENTRY_ROWS, _ENTRY_BYTES // max(1, echoes.profiles[0].nbytes)))


def size_of(shape: Sequence[int]) -> str:
    """An echo's shape as storage compares it: `64`, or `2x64` with two channels."""
    return "x".join(map(str, shape))


class SendKey(NamedTuple):
    """A send is dropped if its key has been seen with this sequence number or a later one."""

    key: str
    sequence: int = 0


class SendKeys:
    """Keys for a producer's own retries.

    A key is used again, with the next number, once its send has ended. So the server remembers
    one key for each concurrent send, however many sends there are.
    """

    def __init__(self) -> None:
        self._free: list[SendKey] = []
        self._process = os.getpid()

    @contextmanager
    def next(self, key: str | None = None) -> Iterator[SendKey]:
        if key is not None:
            yield SendKey(key)
            return
        if self._process != os.getpid():  # a forked child must not share its parent's keys
            self._free, self._process = [], os.getpid()
        try:
            send_key = self._free.pop()
        except IndexError:
            send_key = SendKey(secrets.token_hex(16))
        yield send_key
        self._free.append(SendKey(send_key.key, send_key.sequence + 1))


@dataclass(frozen=True, slots=True)
class Submission:
    """Entries, each with its partition, that are accepted together or not at all."""

    entries: list[tuple[int, Fields]]
    send_key: SendKey | None = None
    exempt: bool = False  # from the limits, as it only moves echoes that are stored already
    cells: str = "0"  # the `size_of` echoes that the model must take; 0 if it may resample them

    def digest(self) -> str:
        """Tells a retry from other echoes that were sent with the same key by mistake."""
        checksum = 0
        for _, fields in self.entries:
            for value in fields.values():
                checksum = zlib.crc32(value, checksum)
        return str(checksum)


# Each entry's place, as `partition-id`, or why the submission was refused.
Outcome = list[str] | ServiceError


def refusal(kind: str, detail: str = "") -> ServiceError:
    """The error for each way in which storage can turn a submission or a commit away."""
    if kind == "reused":
        return Conflict("this idempotency key was already used for other echoes")
    if kind == "format":
        return Misconfigured(f"the model has storage format {detail}; upgrade the service first")
    if kind == "reader":
        return BacklogFull(
            f"reader {detail!r} is too far behind; it must acknowledge decisions, or be removed"
        )
    if kind == "letters":
        return BacklogFull(
            f"the model cannot take profiles of {detail} cells, and its dead letters are full; "
            "send the model's length, or change the model and replay the letters"
        )
    return BacklogFull(f"the backlog has reached its limit of {detail}; send again shortly")


def accepted(outcomes: list[Outcome]) -> list[str]:
    """The places of a single submission."""
    if isinstance(outcomes[0], ServiceError):
        raise outcomes[0]
    return outcomes[0]


class Dispatch:
    """Sorts echoes into a submission, and names them once its entries have their places."""

    def __init__(
        self, echoes: Echoes, partitions: int, send_key: SendKey | None, spare: int | None = None
    ) -> None:
        """`spare` is the partition if no echo has a track. By default it is picked at random."""
        self._ids = echoes.ids or [None] * len(echoes)
        self._rows: list[Sequence[int]] = []
        entries = []
        step, superseded = entry_rows(echoes), _superseded(echoes.ids)
        for partition, rows in _by_partition(echoes, partitions, send_key, spare).items():
            for start in range(0, len(rows), step):
                part = rows[start : start + step]
                whole = len(part) == len(echoes)
                fields = (echoes if whole else echoes.take(part)).fields()
                if superseded:
                    fields[SUPERSEDED] = bytes(map(superseded.__getitem__, part))
                entries.append((partition, fields))
                self._rows.append(part)
        as_it_is = echoes.cell_metres is None and not echoes.detect
        cells = size_of(echoes.profiles.shape[1:]) if as_it_is else "0"
        self.submission = Submission(entries, send_key, cells=cells)

    def ids(self, places: list[str]) -> list[str]:
        """Each echo's id, given each entry's place as `partition-entry`."""
        ids = list(self._ids)
        for place, rows in zip(places, self._rows, strict=True):
            for position, row in enumerate(rows):
                if ids[row] is None:
                    ids[row] = f"{place}-{position}"
        return ids


def _superseded(ids: list[Any] | None) -> bytes:
    """For each row, whether a later one has its id. Empty if none has."""
    if not ids or len(set(ids)) == len(ids):
        return b""
    last = dict(zip(ids, range(len(ids)), strict=True))
    return bytes(last[name] != row for row, name in enumerate(ids))


def _by_partition(
    echoes: Echoes, partitions: int, send_key: SendKey | None, spare: int | None
) -> dict[int, Sequence[int]]:
    if echoes.tracks is None:
        return {secrets.randbelow(partitions) if spare is None else spare: range(len(echoes))}
    # Echoes without a track may go anywhere, but a retry must be cut up in the same way.
    other = partition_of(str(send_key), partitions) if send_key else secrets.randbelow(partitions)
    homes = {
        track: other if track in (None, "") else partition_of(str(track), partitions)
        for track in set(echoes.tracks)
    }
    rows = defaultdict(list)
    for row, track in enumerate(echoes.tracks):
        rows[homes[track]].append(row)
    return dict(rows)
