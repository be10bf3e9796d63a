"""Sending echoes down the stream, and picking their decisions out of everyone's."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from echosphere_client.errors import BadInput, Unavailable
from echosphere_service.cli.decision_file import Sheet

if TYPE_CHECKING:
    from echosphere_client import Client, Decisions, RedisStream

_QUIET_SECONDS = 1.0


class Exchange:
    """Sheets come back filled, in the order sent. An echo that is refused is a sheet's fault."""

    def __init__(self, stream: "Client | RedisStream", model: str, timeout: float = 60.0) -> None:
        self._stream, self._model, self._timeout = stream, model, timeout
        self._cursor: str | None = stream.cursor(model)
        self._arrivals: Iterator[Decisions] = iter(())
        self._sheets: deque[Sheet] = deque()
        self._awaited: dict[str, tuple[Sheet, int]] = {}

    def send(self, sheet: Sheet, *, learn: bool = False, top: int = 0) -> None:
        rows, echoes = list(range(len(sheet.echoes))), sheet.echoes
        ids: list[str] = []
        while rows and not ids:
            labels = None
            if learn and echoes.labels is not None:
                labels = [None if label == "" else label for label in echoes.labels.tolist()]
            try:
                # The service's own ids are unique, where a file's need not be.
                ids = self._stream.send(
                    self._model,
                    echoes.profiles,
                    echoes.aspects,
                    echoes.tracks,
                    labels=labels,
                    snr_db=echoes.snr,
                    top=top,
                )
            except BadInput as error:
                if error.row is None:
                    raise
                sheet.fail(rows.pop(error.row), error.cause)
                echoes = sheet.echoes[np.array(rows, int)]
        self._awaited.update({name: (sheet, row) for name, row in zip(ids, rows, strict=True)})
        self._sheets.append(sheet)

    def finished(self, leave: int = 0) -> Iterator[Sheet]:
        """Wait for the oldest sheets, until at most `leave` are still on their way."""
        while len(self._sheets) > leave:
            self._wait_for(self._sheets[0])
            yield self._sheets.popleft()

    def _wait_for(self, sheet: Sheet) -> None:
        heard = checked = time.monotonic()
        while sheet.waiting:
            decisions = next(self._arrivals, None)
            if decisions is None:
                self._arrivals = self._stream.decisions(
                    self._model, self._cursor, idle_seconds=_QUIET_SECONDS
                )
            elif self._take(decisions):
                heard = checked = time.monotonic()
            if time.monotonic() - checked > _QUIET_SECONDS:
                self._take_dead_letters()
                checked = time.monotonic()
            if sheet.waiting and time.monotonic() - heard > self._timeout:
                raise Unavailable(
                    f"no decision came for {self._timeout:g} s. The echoes sent so far are still "
                    "in the stream. Is `echosphere serve` running on it?"
                )

    def _take(self, decisions: "Decisions") -> bool:
        self._cursor = decisions.cursor
        places: defaultdict[Sheet, list[tuple[int, int]]] = defaultdict(list)
        for position, name in enumerate(decisions.ids):
            if place := self._awaited.pop(name, None):
                places[place[0]].append((place[1], position))
        for sheet, pairs in places.items():
            rows, positions = np.array(pairs).T
            sheet.fill(rows, decisions, positions)
        return bool(places)

    def _take_dead_letters(self) -> None:
        for letter in self._stream.dead_letters(self._model):
            for name in letter.get("ids") or ():
                if place := self._awaited.pop(name, None):
                    place[0].fail(place[1], letter["reason"])
