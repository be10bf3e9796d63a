"""What the console costs a stream at full load, and how well enrolment works.

The server and Redis share one core. The producer and Chromium have another, if there is one. The
stream holds eleven tracks, one of them unknown, so that the page has a group to work out. Each
turn with the page open includes loading it.
"""

import itertools
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
from playwright.sync_api import Page

from benchmarks import enrolment
from benchmarks.data import DATA
from benchmarks.figures import Figure, table
from benchmarks.reference import reference
from benchmarks.service import on_core
from echosphere.arrays import Array
from echosphere.profiles.simulator import Simulator
from echosphere_client import Client, RedisStream
from tests.support.browser import LAPTOP, chromium
from tests.support.servers import RedisServer, Served

ROUNDS, TURN_SECONDS = 3, 4
BACKLOG_ENTRIES = 48


@contextmanager
def _flooded(server: Served, store: RedisServer | None) -> Iterator[None]:
    """Keep a backlog waiting, so that the server alone sets the pace."""
    seen = Simulator(classes=11).tracks(11, 400)
    profiles, done = np.abs(seen.profiles), threading.Event()

    def produce() -> None:
        with (
            Client(server.url) as client,
            RedisStream(store.url) if store else Client(server.url) as to,
        ):
            while not done.is_set():
                missing = BACKLOG_ENTRIES - client.models()[0]["backlog"]
                for _ in range(missing // 6):
                    to.send("reference", profiles, tracks=seen.tracks)
                done.wait(0.05)
            while client.models()[0]["backlog"]:
                time.sleep(0.05)

    with ThreadPoolExecutor(1) as pool:
        producer = pool.submit(produce)
        try:
            time.sleep(0.5)
            yield
        finally:
            done.set()
        producer.result()


def _rate(server: Served, page: Page | None = None, seconds: float = TURN_SECONDS) -> Array:
    """Echoes per second, and per second of the server's processor time."""

    def counters() -> Array:
        text = http.get("/metrics").text
        names = 'echoes_total{model="reference",source="stream"}', "process_cpu_seconds_total"
        decided, busy = (float(text.rsplit(f"{name} ", 1)[1].split()[0]) for name in names)
        return np.array([decided, time.perf_counter(), busy])

    with httpx.Client(base_url=server.url, timeout=60) as http:
        before = counters()
        if page:
            page.goto(server.url)
            page.wait_for_selector("#groups li")
            page.wait_for_selector("#decisions td")
        time.sleep(max(0, before[1] + seconds - time.perf_counter()))
        spent = counters() - before
    if page:
        page.goto("about:blank")
    return spent[0] / spent[1:]


def _share(name: str, rates: list[tuple[Array, Array]]) -> Figure:
    """Each pair was measured back to back, so that drift in the machine hits both."""
    share, by_processor = np.median([100 * ours / base for ours, base in rates], axis=0)
    ours, base = np.median(rates, axis=0)[:, 0]
    detail = f"{ours:,.0f} and {base:,.0f} echoes/s; {by_processor:.0f}% by processor time"
    return Figure(name, round(share), "%", at_least=90, detail=detail)


def _throughput(folder: Path) -> Iterator[Figure]:
    reference().model.save(model_file := folder / "reference.model")
    names = map(str, itertools.count())
    with ExitStack() as stack:

        def serve(on_redis: bool) -> tuple[Served, RedisServer | None]:
            home, load = folder / next(names), ("--load", f"reference={model_file}")
            with on_core(0):
                store = stack.enter_context(RedisServer(home)) if on_redis else None
                server = Served(home, *load, redis=store and store.url)
                return stack.enter_context(server), store

        stack.enter_context(on_core((os.cpu_count() or 1) - 1))
        page = stack.enter_context(chromium()).new_page(viewport=LAPTOP)
        for backend in ("SQLite", "Redis"):
            server, store = serve(backend == "Redis")
            with _flooded(server, store):
                _rate(server, page, 0)
                rates = [(_rate(server, page), _rate(server)) for _ in range(ROUNDS)]
            yield _share(
                f"Stream throughput with a console open, against none, on {backend}", rates
            )
            server.kill()


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        figures = list(_throughput(Path(folder)))
    return figures + (enrolment.measure() if DATA.is_dir() else [])


if __name__ == "__main__":
    print(table(measure()))
