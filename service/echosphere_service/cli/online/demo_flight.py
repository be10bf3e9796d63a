"""The demo's story: known aircraft, two strangers, and a teaching while the stream runs."""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from rich.live import Live
from rich.table import Table

from echosphere.files.batch import Batch
from echosphere.profiles.simulator import Simulator
from echosphere_client.rest.clients import Client
from echosphere_service.cli.decision_file import Sheet
from echosphere_service.cli.online.exchange import Exchange
from echosphere_service.cli.terminal import console, table

MODEL = "demo"

_KNOWN = 4
_TEACHING_ECHOES = 1_000
_TICK_SECONDS = 0.05
_LOOKS_PER_TICK = 2
_LOOKS_PER_TRACK = 200
_LONGEST_ACT_SECONDS = 8.0


class Flight:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._radar = Simulator(classes=_KNOWN + 2)
        self._known = self._radar.names[:_KNOWN]
        self._pupil, self._stranger = self._radar.names[_KNOWN:]
        client.create(MODEL)
        self._teach(*self._known)
        self._exchange = Exchange(client, MODEL)
        self._looks = self._endless_looks()
        self._screen = console()
        self._live = Live(console=self._screen, transient=True, auto_refresh=False)

    def fly(self, seconds: float) -> None:
        """Each act ends by printing what was decided during it."""
        start, act = time.monotonic(), min(seconds / 4, _LONGEST_ACT_SECONDS)
        known, pupil, everyone = self._known, self._pupil, self._radar.names

        def until(offset: float) -> Callable[[], bool]:
            return lambda: time.monotonic() >= start + offset

        with suppress(KeyboardInterrupt), self._exchange, ThreadPoolExecutor(1) as teacher:
            self._act(f"1. The model knows {len(known)} aircraft.", known, until(act))
            self._act("2. Two strangers appear.", everyone, until(2 * act))
            teaching = teacher.submit(self._teach, pupil)
            self._act(
                f"3. {pupil} is taught with {_TEACHING_ECHOES:,} labelled echoes, in mid-stream.",
                everyone,
                teaching.done,
                show_result=False,
            )
            teaching.result()
            self._act(
                f"4. {pupil} is now known. You can name {self._stranger} in the console.",
                everyone,
                until(seconds),
            )

    def _teach(self, *names: str) -> None:
        taught = self._radar.echoes(_TEACHING_ECHOES * len(names), labels=names * _TEACHING_ECHOES)
        self._client.learn(MODEL, taught.profiles, taught.labels, taught.aspects)

    def _endless_looks(self) -> Iterator[Batch]:
        names = self._radar.names
        for seed in itertools.count():
            made = self._radar.tracks(len(names), _LOOKS_PER_TRACK, labels=names, seed=seed)
            looks, step = Batch(made.profiles, made.labels, tracks=made.tracks), len(names)
            step *= _LOOKS_PER_TICK
            yield from (looks[at : at + step] for at in range(0, len(looks), step))

    def _act(
        self,
        story: str,
        flying: tuple[str, ...],
        over: Callable[[], bool],
        show_result: bool = True,
    ) -> None:
        self._screen.print(story, style="bold", soft_wrap=True)
        tally = _Tally()
        try:
            with self._live:
                while not tally.ticks or not over():
                    tick = time.monotonic()
                    looks = next(self._looks)
                    assert looks.labels is not None
                    self._exchange.send(Sheet(looks[np.isin(looks.labels, flying)], 0))
                    for sheet in self._exchange.finished():
                        tally.add(sheet)
                    self._live.update(tally.table(), refresh=tally.ticks % 4 == 1)
                    time.sleep(max(0, tick + _TICK_SECONDS - time.monotonic()))
        finally:
            if show_result:
                self._screen.print(tally.table())


class _Tally:
    def __init__(self) -> None:
        self.ticks = 0
        self._named: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
        self._verdicts: dict[str, str] = {}

    def add(self, sheet: Sheet) -> None:
        assert sheet.echoes.labels is not None
        self.ticks += 1
        decided = sheet.columns
        for row, truth in enumerate(sheet.echoes.labels.tolist()):
            self._named[truth][None if decided["rejected"][row] else decided["nearest"][row]] += 1
            state = decided["track_state"][row]
            nearest, probability = decided["track_nearest"][row], decided["track_probability"][row]
            named = f"{nearest}, {probability:.3f}"
            self._verdicts[truth] = named if state == "recognized" else state

    def table(self) -> Table:
        rows = []
        for truth, named in self._named.items():
            echoes = named.total()
            shares = (named[truth], named[None], echoes - named[truth] - named[None])
            percents = [f"{count / echoes:.0%}" for count in shares]
            rows.append((truth, self._verdicts[truth], f"{echoes:,}", *percents))
        columns = ("flying", "track, probability", "echoes", "named", "rejected", "misnamed")
        return table(columns, rows, words=2)
