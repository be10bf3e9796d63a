"""What the service needs from storage. Every method is thread-safe, and every write atomic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from echosphere_client.cursors import Cursor, Record
from echosphere_client.echoes import Fields
from echosphere_client.errors import Misconfigured
from echosphere_client.parcel import Parcel

FORMAT = 1

DECISIONS = "decisions"
DEAD_LETTERS = "dead"
RECENT = "recent"
ACTIVITY = "activity"
NOTES = "notes"
JOURNALS = (DECISIONS, DEAD_LETTERS, RECENT, ACTIVITY, NOTES)
NOTE_BYTES = 4 << 20

CREWS = SCORERS, LEARNERS = ("scorers", "learners")

# An entry's id is `milliseconds-sequence`, and rises within its partition.
Entry = tuple[bytes, Fields]
BEFORE_ALL = b"0-0"


def entry_position(entry_id: bytes) -> tuple[int, int]:
    milliseconds, _, sequence = entry_id.partition(b"-")
    return int(milliseconds), int(sequence)


def check_format(found: int, holder: str) -> None:
    if found > FORMAT:
        raise Misconfigured(
            f"{holder} has storage format {found}, and this release reads up to format {FORMAT}; "
            "upgrade echosphere"
        )


@dataclass(frozen=True)
class Capacity:
    """How much each model may hold in its streams."""

    backlog: int = 100_000
    backlog_bytes: int = 256 << 20
    decision_bytes: int = 64 << 20
    dead_letter_bytes: int = 64 << 20


@dataclass(frozen=True)
class StoredModel:
    """A model's record. One that is deleted and made again has a later `incarnation`."""

    name: str
    incarnation: int
    settings: bytes
    partitions: int
    version: int = 0
    snapshot_version: int = 0
    origin: str = ""  # what the latest update gave as its origin
    # For each partition that was written to before the model was made, the last such entry.
    strays: Mapping[int, bytes] = field(default_factory=dict)


class Span(NamedTuple):
    """The entries of a partition after one id, up to and including another."""

    partition: int
    after: bytes
    through: bytes


@dataclass(slots=True)
class Commit:
    """Everything that follows from one batch or one update. It is written whole or not at all.

    It is fenced: refused if `consumed` does not start at its partition's cursor or, when there
    are updates or notes, if the log is not at `version` or another writer has reserved it.
    """

    consumed: Span | None = None
    decisions: list[bytes] = field(default_factory=list)
    dead_letters: list[bytes] = field(default_factory=list)
    lessons: list[Fields] = field(default_factory=list)
    tracks: dict[str, bytes] = field(default_factory=dict)
    idle_tracks: list[str] = field(default_factory=list)
    updates: list[bytes] = field(default_factory=list)
    notes: list[bytes] = field(default_factory=list)  # about the updates, for whoever made them
    version: int = 0
    writer: str = ""
    origin: str = ""
    receipt: tuple[str, bytes] | None = None  # an idempotency key, and the answer to repeat


class Storage(Protocol):
    """Methods raise `Unavailable` in an outage, and writes `ModelNotFound` once a model has gone.

    `wait` is how many seconds a read may block while there is nothing to return.
    """

    def close(self) -> None: ...

    def check(self) -> list[str]:
        """Raise unless storage answers. Return the settings that could lose data, in words."""

    def names(self) -> list[str]:
        """The name of every model, and of any whose making or deletion was cut short."""

    def find(self, name: str) -> StoredModel | None: ...

    def create(self, name: str, settings: bytes, partitions: int) -> tuple[StoredModel, bool]:
        """The model of this name, and whether this call made it."""

    def delete(self, name: str) -> bool: ...

    def commit(self, model: StoredModel, commit: Commit) -> bool:
        """False, with nothing written, if the fence refuses it."""

    def reserve(self, model: StoredModel, writer: str, seconds: float) -> bool:
        """Keep other writers from the log until this one commits, or for `seconds` at most."""

    def receipt(self, model: StoredModel, key: str) -> bytes | None: ...

    def updates(
        self, model: StoredModel, after: int, count: int, wait: float = 0
    ) -> list[tuple[int, bytes]]:
        """Log entries with their versions. Those behind a snapshot may be missing."""

    def snapshot(self, model: StoredModel) -> bytes | None: ...

    def save_snapshot(self, model: StoredModel, version: int, data: bytes) -> None:
        """Trim the log to the snapshot before, so that a follower a little behind can go on."""

    def enqueue(self, model: StoredModel, parcel: Parcel) -> list[str]:
        """Each entry's place, as `partition-id`. Raises `BacklogFull`, or `Conflict` on its key."""

    def backlog(self, model: StoredModel) -> int:
        """Entries that wait for a decision or to be learned."""

    def resume(self, model: StoredModel, partition: int) -> tuple[bytes, dict[str, bytes]]:
        """A partition's cursor, and the state of its tracks as of that cursor."""

    def read(
        self, model: StoredModel, after: Mapping[int, bytes], count: int, wait: float = 0
    ) -> dict[int, list[Entry]]:
        """Up to `count` entries from each of these partitions that has any."""

    def heartbeat(self, model: StoredModel, crew: str, worker: str, seconds: float) -> list[str]:
        """Stay in a crew for `seconds` more, or leave it with 0. Return its members in order."""

    def mark(self, model: StoredModel, partition: int, entry: bytes, worker: str) -> int:
        """Note that a worker begins on an entry. Return how many others did and never came back."""

    def unmark(self, model: StoredModel, partition: int) -> None: ...

    def append(self, model: StoredModel, journal: str, data: Sequence[bytes], keep: int) -> None:
        """Add records, none empty, and drop those that ended over `keep` bytes ago."""

    def journal(
        self, model: StoredModel, journal: str, after: Cursor | None, count: int, wait: float = 0
    ) -> list[Record]:
        """Records after a cursor, or from the oldest that is kept."""

    def journal_end(self, model: StoredModel, journal: str) -> Cursor: ...

    def discard(self, model: StoredModel, journal: str, cursor: Cursor) -> None: ...
