"""The half of storage that holds models: their records, update logs and snapshots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import orjson


class Snapshot(NamedTuple):
    """A whole model at one version. That of version 0 is the empty model, and has no file."""

    version: int = 0
    file: str = ""
    size: int = 0
    logged: int = 0  # the bytes of all updates up to this version


def encode_snapshots(snapshots: Sequence[Snapshot]) -> str:
    return orjson.dumps([*map(tuple, snapshots)]).decode()


def decode_snapshots(text: str | bytes) -> tuple[Snapshot, ...]:
    return tuple(map(Snapshot._make, orjson.loads(text))) if text else (Snapshot(),)


@dataclass(frozen=True)
class StoredModel:
    """A model's record. One that is deleted and made again has a later `incarnation`."""

    name: str
    incarnation: int
    settings: bytes
    partitions: int
    version: int = 0
    snapshots: tuple[Snapshot, ...] = (Snapshot(),)  # oldest first; the log starts at the oldest
    origin: str = ""  # what the latest update gave as its origin
    # For each partition that was written to before the model was made, the last such entry.
    strays: Mapping[int, bytes] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class LogWrite:
    """The part of a commit that goes to the update log."""

    updates: list[bytes] = field(default_factory=list)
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

    def was_lost(self, model: StoredModel) -> bool:
        """Whether a model that has gone went without a `delete`."""

    def reserve(self, model: StoredModel, writer: str, seconds: float) -> bool:
        """Keep other writers from the log until this one commits, or for `seconds` at most."""

    def receipt(self, model: StoredModel, key: str) -> bytes | None: ...

    def updates(
        self, model: StoredModel, after: int, count: int, wait: float = 0
    ) -> list[tuple[int, bytes]]:
        """Log entries with their versions. Those up to the oldest snapshot may be missing."""

    def keep_snapshots(self, model: StoredModel, newest: int, kept: Sequence[Snapshot]) -> bool:
        """Replace the list, unless its newest is no longer of that version, and trim the log."""

    def put_piece(self, model: StoredModel, name: str, data: bytes) -> None:
        """Store a part of a snapshot or of a large update."""

    def piece(self, model: StoredModel, name: str) -> bytes | None: ...

    def piece_names(self, model: StoredModel) -> list[str]: ...

    def drop_pieces(self, model: StoredModel, names: Sequence[str]) -> None: ...
