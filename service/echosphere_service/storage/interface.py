"""What the service needs from storage. Every method is thread-safe, and every write atomic."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from echosphere_client.echoes import Fields
from echosphere_client.errors import Misconfigured
from echosphere_service.storage.models import LogWrite, Models, StoredModel
from echosphere_service.storage.streams import NOTES, Capacity, Journals, Letter, Queues, Span

# A store of an earlier format is upgraded as it is opened: by the files in `sqlite/schema/`, or
# model by model by `redis/lua/upgrade.lua`.
FORMAT = 3


def check_format(found: int, holder: str) -> None:
    if found > FORMAT:
        raise Misconfigured(
            f"{holder} has storage format {found}, and this release reads up to format {FORMAT}; "
            "upgrade echosphere"
        )


@dataclass(slots=True)
class Commit(LogWrite):
    """Everything that follows from one batch or one update. It is written whole or not at all.

    It is fenced: refused if `consumed` does not start at its partition's cursor or, when it
    `is_logged`, if the log is not at `version` or another writer has reserved it.
    """

    consumed: Span | None = None
    decisions: list[bytes] = field(default_factory=list)
    dead_letters: list[Letter] = field(default_factory=list)
    training: list[Fields] = field(default_factory=list)
    tracks: dict[str, bytes] = field(default_factory=dict)
    idle_tracks: list[str] = field(default_factory=list)
    clock: str = ""
    # For each of `PLAIN_JOURNALS`. Storage puts a `STAMP` before each record of `RECENT`.
    records: dict[str, list[bytes]] = field(default_factory=dict)
    # The sizes of echo that the model takes, for producers that bypass HTTP: see `send.lua`.
    lengths: str = ""
    trimmed_letters: int = 0  # set by storage

    def add(self, journal: str, record: bytes) -> None:
        self.records.setdefault(journal, []).append(record)

    @property
    def is_logged(self) -> bool:
        return bool(self.updates) or NOTES in self.records


class Storage(ABC):
    """Methods raise `Unavailable` in an outage, and writes `ModelNotFound` once a model has gone.

    `wait` is how many seconds a read may block while there is nothing to return.
    """

    models: Models
    queues: Queues
    journals: Journals
    capacity: Capacity

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def check(self) -> list[str]:
        """Raise unless storage takes writes. Return the settings that could lose data, in words."""

    @abstractmethod
    def commit(self, model: StoredModel, commit: Commit) -> bool:
        """False, with nothing written, if the fence refuses it.

        Raises `BacklogFull` while a reader leaves no room for it.
        """
