"""The half of storage that holds streams: queues of echoes, and journals of what came of them."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from echosphere_client.cursors import Cursor, Record
from echosphere_client.echoes import Fields
from echosphere_client.readers import Reader, ReaderChange
from echosphere_client.submission import Outcome, Submission, accepted
from echosphere_service.storage.models import StoredModel

DECISIONS = "decisions"
DEAD_LETTERS = "dead"
RECENT = "recent"  # echoes that await late labels
NOTES = "notes"  # late labels, and what else bears on them
TAUGHT = "taught"  # the samples that stand for echoes that came with a label
SHELF = "shelf"  # samples that an undo or a redo may want back
HISTORY = "history"
ACTIVITY = "activity"
# These are trimmed by size alone.
PLAIN_JOURNALS = (RECENT, NOTES, TAUGHT, SHELF, HISTORY, ACTIVITY)
JOURNALS = (DECISIONS, DEAD_LETTERS, *PLAIN_JOURNALS)
HISTORY_BYTES = 2 << 20

# Microseconds by storage's clock, except that a model's stamps never repeat or fall.
STAMP = struct.Struct("<d")

ROLES = SCORERS, LEARNERS = ("scorers", "learners")

# An entry's id is `milliseconds-sequence`, and rises within its partition.
Entry = tuple[bytes, Fields]
BEFORE_ALL = b"0-0"


def entry_position(entry_id: bytes) -> tuple[int, int]:
    milliseconds, _, sequence = entry_id.partition(b"-")
    return int(milliseconds), int(sequence)


# Producers are pushed back once a reader lags by `decision_bytes`. Workers go on to this multiple,
# so that what was accepted is still decided, and then wait, which stops plain XADD producers too.
WORKERS_LAG = 2


@dataclass(frozen=True)
class Capacity:
    """How much each model may hold in its streams."""

    backlog: int = 100_000
    backlog_bytes: int = 256 << 20
    decision_bytes: int = 64 << 20
    dead_letter_bytes: int = 64 << 20
    recent_bytes: int = 32 << 20

    @property
    def sound_letter_bytes(self) -> int:
        """Room for a whole backlog more, which was accepted before producers were refused."""
        return self.dead_letter_bytes + self.backlog_bytes

    def kept_of(self, journal: str) -> int:
        """A record of a plain journal is dropped once it ended over this many bytes ago."""
        sizes = {NOTES: 12 << 20, HISTORY: HISTORY_BYTES, ACTIVITY: 256 << 10}
        return sizes.get(journal) or self.recent_bytes // (4 if journal == TAUGHT else 1)


class Span(NamedTuple):
    """The entries of a partition after one id, up to and including another."""

    partition: int
    after: bytes
    through: bytes
    size: int = 0  # the bytes of their values


class Letter(NamedTuple):
    """A dead letter. A sound one holds echoes that another model could take."""

    data: bytes
    sound: bool


class Queues(Protocol):
    """A model's partitions and its training queue, and the workers that drain them."""

    def enqueue_all(self, model: StoredModel, submissions: Sequence[Submission]) -> list[Outcome]:
        """Accept or refuse each, in one write."""

    def enqueue(self, model: StoredModel, submission: Submission) -> list[str]:
        """Each entry's place, as `partition-id`. Raises `BacklogFull`, or `Conflict` on its key."""
        return accepted(self.enqueue_all(model, [submission]))

    def waiting(self, model: StoredModel) -> tuple[dict[int, tuple[bytes, bytes]], int]:
        """The first and last entry id of each queue that has any, and the `STAMP` of now."""

    def backlog(self, model: StoredModel) -> int:
        """Entries that wait for a decision or to be learned."""

    def resume(self, model: StoredModel, partition: int) -> tuple[bytes, dict[str, bytes], str]:
        """A partition's cursor, and its tracks and their clock as of that cursor."""

    def read(
        self, model: StoredModel, after: Mapping[int, bytes], count: int, wait: float = 0
    ) -> dict[int, list[Entry]]:
        """Up to `count` entries from each of these partitions that has any."""

    def heartbeat(self, model: StoredModel, role: str, worker: str, seconds: float) -> list[str]:
        """Stay among the workers of a role for `seconds` more, or leave with 0. Lists them."""

    def mark(self, model: StoredModel, partition: int, entry: bytes, worker: str) -> int:
        """Note that a worker begins on an entry. Return how many others did and never came back."""

    def unmark(self, model: StoredModel, partition: int) -> None: ...


class Journals(Protocol):
    """Records in order, each with a cursor that counts the bytes written so far."""

    def read(
        self, model: StoredModel, journal: str, after: Cursor | None, count: int, wait: float = 0
    ) -> list[Record]:
        """Records after a cursor, or from the oldest that is kept."""

    def end(self, model: StoredModel, journal: str) -> Cursor: ...

    def window(self, model: StoredModel, journal: str, after: Cursor, size: int) -> list[Record]:
        """The records that end within `size` bytes of a cursor."""

    def readers(self, model: StoredModel, change: ReaderChange) -> list[Reader]:
        """Every named reader for a `list`, and otherwise the one that is changed, if it remains."""

    def trimmed_letters(self, model: StoredModel) -> tuple[int, Cursor]:
        """How many dead letters have been trimmed, and the cursor of the last."""

    def discard_letter(self, model: StoredModel, cursor: Cursor) -> None:
        """Drop a dead letter. The cursor of the last one trimmed resets their count."""
