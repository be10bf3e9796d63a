"""The half of storage that holds models: their records, update logs, snapshots and notes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

NOTES = "notes"
NOTE_BYTES = 4 << 20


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


@dataclass(slots=True, kw_only=True)
class LogWrite:
    """The part of a commit that goes to the update log."""

    updates: list[bytes] = field(default_factory=list)
    notes: list[bytes] = field(default_factory=list)  # about the updates, for whoever made them
    version: int = 0
    writer: str = ""
    origin: str = ""
    receipt: tuple[str, bytes] | None = None  # an idempotency key, and the answer to repeat


class Models(Protocol):
    def names(self) -> list[str]:
        """The name of every model, and of any whose making or deletion was cut short."""

    def find(self, name: str) -> StoredModel | None: ...

    def create(self, name: str, settings: bytes, partitions: int) -> tuple[StoredModel, bool]:
        """The model of this name, and whether this call made it."""

    def delete(self, name: str) -> bool: ...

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
