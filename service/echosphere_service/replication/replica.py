"""One process's copy of a model: it follows the update log, and writes to it."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import orjson

from echosphere import Recognizer
from echosphere.errors import ModelFileError
from echosphere.recognition.learning.update import Update
from echosphere_client.errors import Conflict, Misconfigured, ModelNotFound, Unavailable
from echosphere_service.metrics import Metrics, ModelMetrics
from echosphere_service.storage.interface import Commit, Storage
from echosphere_service.storage.models import StoredModel

log = logging.getLogger(__name__)

Plan = Callable[[Recognizer], Update]
Outcome = TypeVar("Outcome")

_UPDATES_PER_READ = 64
_FOLLOW_SECONDS = 0.25
_TURN_SECONDS = 60
_LEAST_LOG_BYTES = 4 << 20


class Repeatable(NamedTuple):
    """An idempotency key, and a digest that tells a retry from another call with that key."""

    key: str
    digest: int


class Draft:
    """Updates on a private copy of a model, and the commit that would make them real."""

    def __init__(self, recognizer: Recognizer) -> None:
        self.recognizer = recognizer.copy()
        self.commit = Commit(version=recognizer.version)

    def add(self, plan: Plan) -> dict[str, Any]:
        update = plan(self.recognizer)
        self.recognizer.apply(update)
        self.commit.updates.append(update.to_bytes())
        return {**update.summary, "version": update.version}


class Replica:
    """`recognizer` is replaced whole and never changed, so a reader needs no lock."""

    def __init__(
        self, storage: Storage, stored: StoredModel, metrics: Metrics, snapshot_every: int
    ) -> None:
        self.storage = storage
        self.stored = stored
        self.name = stored.name
        self.closed = threading.Event()
        self._snapshot_every = snapshot_every
        self._writer = secrets.token_hex(8)
        # Plans take turns under one lock, and the version moves under another, so that a long
        # plan here does not keep out what other processes write meanwhile.
        self._planning = threading.Lock()
        self._lock = threading.Lock()
        self._wrote = False
        self._load()
        self.catch_up()
        self.metrics = ModelMetrics(
            metrics, self.name, lambda: self.recognizer.version, self._backlog_or_nan
        )

    def backlog(self) -> int:
        return self.storage.queues.backlog(self.stored)

    def _backlog_or_nan(self) -> float:
        try:
            return self.backlog()
        except Unavailable:
            return math.nan

    def record(self) -> StoredModel:
        """The model's record as it is now."""
        record = self.storage.models.find(self.name)
        if record is None or record.incarnation != self.stored.incarnation:
            raise ModelNotFound.named(self.name)
        return record

    def catch_up(self) -> Recognizer:
        """The model with every update that has been acknowledged so far."""
        if self.record().version != self.recognizer.version:
            with self._lock:
                version = self.record().version
                if version < self.recognizer.version:
                    log.warning("storage has lost updates", extra={"model": self.name})
                    self._load()
                while (at := self.recognizer.version) < version:
                    self._apply(self.storage.models.updates(self.stored, at, _UPDATES_PER_READ))
                    if self.recognizer.version == at:  # the next update is behind a snapshot
                        self._load()
                    if self.recognizer.version <= at:
                        raise Misconfigured(f"the log of model {self.name!r} lacks update {at + 1}")
        return self.recognizer

    def follow(self) -> None:
        """One turn of the thread that applies other processes' updates and takes snapshots."""
        version = self.recognizer.version
        updates = self.storage.models.updates(
            self.stored, version, _UPDATES_PER_READ, _FOLLOW_SECONDS
        )
        if updates:
            with self._lock:
                self._apply(updates)
        if not updates or updates[-1][0] > self.recognizer.version:
            self.catch_up()
        if self._wrote:
            self._snapshot_if_due()

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except ModelFileError as error:
            raise Misconfigured(f"model {self.name!r} cannot be read: {error}") from error

    def _load(self) -> None:
        data = self.storage.models.snapshot(self.stored)
        with self._decoding():
            if data is None:
                self.recognizer = Recognizer(**orjson.loads(self.stored.settings))
            else:
                self.recognizer = Recognizer.from_bytes(data)
        self._snapshot_bytes = len(data or b"")
        self._log_bytes: dict[int, int] = {}  # of each version since the snapshot

    def _apply(self, updates: list[tuple[int, bytes]]) -> None:
        for version, data in updates:
            if version == self.recognizer.version + 1:
                following = self.recognizer.copy()
                with self._decoding():
                    following.apply(Update.from_bytes(data))
                self._adopt(following, [data])

    def _adopt(self, recognizer: Recognizer, updates: list[bytes]) -> None:
        self._log_bytes.update(enumerate(map(len, updates), self.recognizer.version + 1))
        self.recognizer = recognizer
        if len(self._log_bytes) > 2 * self._snapshot_every:
            del self._log_bytes[next(iter(self._log_bytes))]

    def _snapshot_due(self, since: int) -> bool:
        sizes = [size for version, size in self._log_bytes.copy().items() if version > since]
        longer = sum(sizes) > max(_LEAST_LOG_BYTES, self._snapshot_bytes)
        return longer or len(sizes) >= self._snapshot_every

    def _snapshot_if_due(self) -> None:
        """Only a process that has written looks, so that followers do not all take one at once."""
        self._wrote = False
        if not self._snapshot_due(0):
            return
        since = self.record().snapshot_version
        if self._snapshot_due(since):
            recognizer = self.recognizer
            data, since = recognizer.to_bytes(), recognizer.version
            self.storage.models.save_snapshot(self.stored, since, data)
            self._snapshot_bytes = len(data)
        with self._lock:
            self._log_bytes = {at: size for at, size in self._log_bytes.items() if at > since}

    def update(
        self, plan: Plan, repeatable: Repeatable | None = None, origin: str = ""
    ) -> dict[str, Any]:
        """Append one update, and return its summary and version once storage holds it."""
        return self.transact(lambda draft: draft.add(plan), repeatable, origin)

    def transact(
        self,
        step: Callable[[Draft], dict[str, Any]],
        repeatable: Repeatable | None = None,
        origin: str = "",
    ) -> dict[str, Any]:
        """Commit what `step` adds to a draft, and return its answer. It may run more than once."""

        def attempt(draft: Draft) -> dict[str, Any] | None:
            if repeatable and (receipt := self.storage.models.receipt(self.stored, repeatable.key)):
                digest, first_answer = orjson.loads(receipt)
                if digest != repeatable.digest:
                    raise Conflict("this idempotency key was already used for another update")
                return dict(first_answer)
            answer = step(draft)
            if not draft.commit.updates and not draft.commit.notes:
                return answer
            draft.commit.origin = origin
            if repeatable:
                draft.commit.receipt = (repeatable.key, orjson.dumps([repeatable.digest, answer]))
            return answer if self.publish(draft) else None

        return self.write(attempt)

    def write(self, attempt: Callable[[Draft], Outcome | None]) -> Outcome:
        """Run `attempt` on the latest version until it returns other than None: a lost race."""
        with self._planning:
            deadline = time.monotonic() + _TURN_SECONDS
            while True:
                draft, started = Draft(self.catch_up()), time.monotonic()
                if (outcome := attempt(draft)) is not None:
                    return outcome
                # Without a reservation, a long plan would always lose to others' short ones.
                seconds = 0.1 + 3 * (time.monotonic() - started)
                while not self.storage.models.reserve(self.stored, self._writer, seconds):
                    if time.monotonic() > deadline:
                        raise Unavailable(f"other processes keep model {self.name!r} busy")
                    time.sleep(0.002)

    def publish(self, draft: Draft) -> bool:
        """Within `write`: commit a draft and, unless the fence refuses it, serve from it."""
        draft.commit.writer = self._writer
        with self._lock:
            if not self.storage.commit(self.stored, draft.commit):
                return False
            if draft.commit.updates:
                self._wrote = True
                self._adopt(draft.recognizer, draft.commit.updates)
        self.metrics.updates.inc(len(draft.commit.updates))
        return True
