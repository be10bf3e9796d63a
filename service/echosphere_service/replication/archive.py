"""A model's versions in storage: snapshots, and the log of updates from the oldest of them on.

Up to three snapshots are kept. The newest makes a start quick, the oldest is where a rollback can
reach to, and the one between takes its place once the window has moved past that.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

import orjson

from echosphere import Recognizer
from echosphere.errors import ModelFileError
from echosphere.recognition.learning.update import Update
from echosphere_client.errors import Conflict, Misconfigured, ModelNotFound, Unavailable
from echosphere_service.replication.pieces import PIECE_BYTES, Files, MissingPiece, recut
from echosphere_service.storage.interface import Storage
from echosphere_service.storage.models import Snapshot, StoredModel

log = logging.getLogger(__name__)

UPDATES_PER_READ = 64
_LEAST_LOG_BYTES = 4 << 20
# A log entry that begins so names the file that holds the update, and its size.
_IN_A_FILE = b"FILE "


class Retention(NamedTuple):
    """A rollback reaches back by `updates`, or by `size` bytes of them if that comes first."""

    snapshot_every: int
    updates: int
    size: int

    def snapshot_due(self, latest: Snapshot, version: int, logged: int) -> bool:
        outgrown = logged - latest.logged > max(_LEAST_LOG_BYTES, latest.size)
        return outgrown or version - latest.version >= min(self.snapshot_every, self.updates)

    def kept(self, snapshots: Sequence[Snapshot], new: Snapshot) -> list[Snapshot]:
        """Those of `snapshots` that the window still needs, and then `new`."""
        kept = list(snapshots)
        if len(kept) > 1 and not self._spans_window(kept[-2], kept[-1]):
            del kept[-1]
        while len(kept) > 1 and self._spans_window(kept[1], new):
            del kept[0]
        return [*kept, new]

    def _spans_window(self, start: Snapshot, end: Snapshot) -> bool:
        many = end.version - start.version >= self.updates
        return many or end.logged - start.logged >= max(self.size, end.size)


def size_of(entry: bytes) -> int:
    """The bytes that a log entry's update takes, wherever they are."""
    return int(entry.split()[2]) if entry.startswith(_IN_A_FILE) else len(entry)


class Archive:
    def __init__(self, storage: Storage, stored: StoredModel, retention: Retention) -> None:
        self._storage, self._stored, self._retention = storage, stored, retention
        self._files = Files(storage, stored)

    def record(self) -> StoredModel:
        """The model's record as it is now."""
        record = self._storage.models.find(self._stored.name)
        if record is None or record.incarnation != self._stored.incarnation:
            raise ModelNotFound.named(self._stored.name)
        return record

    def entry_for(self, update: Update) -> bytes:
        """An update's log entry. A large one is stored at once, and its entry only names it."""
        pieces = recut(update.pieces())
        if len(first := next(pieces)) < PIECE_BYTES:
            return first
        file, size = self._files.write("update", update.version, chain([first], pieces))
        return _IN_A_FILE + f"{file} {size}".encode()

    def discard(self, entries: Iterable[bytes]) -> None:
        """Free what was stored for entries that will never be in the log."""
        self._files.discard([e.split()[1].decode() for e in entries if e.startswith(_IN_A_FILE)])

    def after(self, recognizer: Recognizer, entries: Iterable[bytes]) -> Recognizer:
        """The model after the log's next entries. `recognizer` stays as it is."""
        with self._reading(lambda kept: recognizer.version >= kept[0].version):
            return recognizer.copy().replay(map(self._update_in, entries))

    def _update_in(self, entry: bytes) -> Update:
        if not entry.startswith(_IN_A_FILE):
            return Update.from_bytes(entry)
        return Update.from_pieces(self._files.read(entry.split()[1].decode(), size_of(entry)))

    def _entries(self, after: int, through: int) -> Iterator[bytes]:
        """The log between two versions. It ends early where the log has been trimmed."""
        while after < through:
            count = min(UPDATES_PER_READ, through - after)
            read = self._storage.models.updates(self._stored, after, count)
            if not read or read[0][0] != after + 1:
                return
            yield from (entry for _, entry in read)
            after = read[-1][0]

    def load(self, snapshot: Snapshot) -> Recognizer:
        with self._reading(lambda kept: snapshot in kept):
            if not snapshot.version:
                return Recognizer(**orjson.loads(self._stored.settings))
            return Recognizer.from_pieces(self._files.read(snapshot.file, snapshot.size))

    def model_at(self, version: int) -> Recognizer:
        """The model as it was. Raises `Conflict` if that is outside the window."""
        record = self.record()
        if not (oldest := record.snapshots[0].version) <= version <= record.version:
            raise Conflict(
                f"model {record.name!r} has versions {oldest} to {record.version}, not {version}"
            )
        model = self.load([each for each in record.snapshots if each.version <= version][-1])
        model = self.after(model, self._entries(model.version, version))
        if model.version == version:
            return model
        if model.version >= self.record().snapshots[0].version:
            raise Misconfigured(
                f"the log of model {record.name!r} lacks update {model.version + 1}"
            )
        return self.model_at(version)  # the window has moved on meanwhile

    def save_if_due(self, recognizer: Recognizer, logged: int, stop: threading.Event) -> None:
        """Take a snapshot, and drop what the window no longer needs."""
        snapshots, version = self.record().snapshots, recognizer.version
        if not self._retention.snapshot_due(snapshots[-1], version, logged):
            return None
        file, size = self._files.write("snapshot", version, _until(stop, recognizer))
        kept = self._retention.kept(snapshots, Snapshot(version, file, size, logged))
        if not self._storage.models.keep_snapshots(self._stored, snapshots[-1].version, kept):
            return self._files.discard([file])
        log.info("took a snapshot", extra={"model": self._stored.name, "version": version})
        needed, last = (
            {each.file for each in kept},
            {"snapshot": version, "update": kept[0].version},
        )
        return self._files.drop(lambda name, kind, at: name not in needed and at <= last[kind])

    @contextmanager
    def _reading(self, still_kept: Callable[[Sequence[Snapshot]], bool]) -> Iterator[None]:
        try:
            yield
        except (ModelFileError, MissingPiece) as error:
            name, kept = self._stored.name, self.record().snapshots
            if isinstance(error, MissingPiece) and not still_kept(kept):
                raise Unavailable(f"model {name!r} moved on while it was read: {error}") from error
            raise Misconfigured(f"model {name!r} cannot be read: {error}") from error


def _until(stop: threading.Event, recognizer: Recognizer) -> Iterator[bytes]:
    for piece in recut(recognizer.pieces()):
        if stop.is_set():
            raise Unavailable("the service is shutting down")
        yield piece
