"""Sending echoes down the stream, and picking their decisions out of everyone's."""

import itertools
import secrets
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Self

import numpy as np

from echosphere_client.errors import BadInput, ServiceError, Unavailable
from echosphere_service.cli.decision_file import Sheet

if TYPE_CHECKING:
    from echosphere_client import Client, Decisions, RedisStream

_QUIET_SECONDS = 1.0
_POLL_SECONDS = 0.1
# If this process is killed, its reader holds decisions back for no longer than this.
_EXPIRE_SECONDS = 60


class Exchange:
    """Sheets come back filled, in the order sent. An echo that is refused is a sheet's fault.

    A named reader takes the decisions on a thread of its own. Otherwise a send could be refused
    for the lag of the very reader that waits for it.
    """

    def __init__(self, stream: "Client | RedisStream", model: str, timeout: float = 60.0) -> None:
        self._stream, self._model, self._timeout = stream, model, timeout
        self._token = secrets.token_hex(4)
        self._reader, self._numbers = f"replay-{self._token}", itertools.count()
        self._sheets: deque[Sheet] = deque()
        self._awaited: dict[str, tuple[Sheet, int]] = {}
        self._last_letter: str | None = None
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._read, daemon=True)

    def __enter__(self) -> Self:
        self._stream.acknowledge(self._model, self._reader, "now", expire_seconds=_EXPIRE_SECONDS)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()
        if not isinstance(self._failure, Unavailable):
            with suppress(ServiceError):
                self._stream.remove_reader(self._model, self._reader)

    def send(self, sheet: Sheet, *, learn: bool = False, top: int = 0) -> None:
        # A file's own ids need not be unique, and a decision may come before the send's answer.
        stem = f"{self._token}-{next(self._numbers)}-"
        rows, echoes = list(range(len(sheet.echoes))), sheet.echoes
        ids = [f"{stem}{row}" for row in rows]
        with self._changed:
            self._awaited.update(zip(ids, zip(itertools.repeat(sheet), rows), strict=True))
        self._sheets.append(sheet)
        while rows:
            labels = None
            if learn and echoes.labels is not None:
                labels = [None if label == "" else label for label in echoes.labels.tolist()]
            try:
                self._stream.send(
                    self._model,
                    echoes.profiles,
                    echoes.aspects,
                    echoes.tracks,
                    ids=ids,
                    sensors=echoes.sensors,
                    labels=labels,
                    snr_db=echoes.snr,
                    cell_metres=echoes.cell_metres,
                    times=echoes.times,
                    top=top,
                )
                return
            except BadInput as error:
                if error.row is None:
                    raise
                self._fail(ids.pop(error.row), error.cause)
                del rows[error.row]
                echoes = sheet.echoes[np.array(rows, int)]

    def finished(self, leave: int = 0) -> Iterator[Sheet]:
        """Wait for the oldest sheets, until at most `leave` are still on their way."""
        while len(self._sheets) > leave:
            self._wait_for(self._sheets[0])
            yield self._sheets.popleft()

    def _wait_for(self, sheet: Sheet) -> None:
        heard = time.monotonic()
        while True:
            with self._changed:
                if not sheet.waiting:
                    return
                if self._failure:
                    raise self._failure
                if self._changed.wait(_QUIET_SECONDS):
                    heard = time.monotonic()
                    continue
            for letter in self._stream.dead_letters(self._model, after=self._last_letter):
                self._last_letter = letter["cursor"]
                for name in letter["ids"] or ():
                    self._fail(name, letter["reason"])
            if sheet.waiting and time.monotonic() - heard > self._timeout:
                raise Unavailable(
                    f"no decision came for {self._timeout:g} s. The echoes sent so far are still "
                    "in the stream. Is `echosphere serve` running on it?"
                )

    def _fail(self, name: str, cause: str) -> None:
        with self._changed:
            if place := self._awaited.pop(name, None):
                place[0].fail(place[1], cause)

    def _read(self) -> None:
        cursor = None
        try:
            while not self._ended.is_set():
                batches = self._stream.decisions(
                    self._model,
                    cursor,
                    reader=self._reader,
                    expire_seconds=_EXPIRE_SECONDS,
                    idle_seconds=_POLL_SECONDS,
                )
                with closing(batches):
                    for decisions in batches:
                        self._take(decisions)
                        cursor = decisions.cursor
                        if self._ended.is_set():
                            break
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify()

    def _take(self, decisions: "Decisions") -> None:
        places: defaultdict[Sheet, list[tuple[int, int]]] = defaultdict(list)
        with self._changed:
            for position, name in enumerate(decisions.ids):
                if place := self._awaited.pop(name, None):
                    places[place[0]].append((place[1], position))
            for sheet, pairs in places.items():
                rows, positions = np.array(pairs).T
                sheet.fill(rows, decisions, positions)
            if places:
                self._changed.notify()
