"""The service's latency and start, against bare Redis, an empty handler and its own imports.

The server has one core. Redis and the load have another, if there is one. Redis does not write to
disk, as that would slow the bare round trip just as much and flatter the ratio.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import service_load as load
from benchmarks.figures import Figure, table
from benchmarks.reference import Reference, reference
from echosphere_client.keys import Keys
from tests.support.servers import Child, RedisServer, Served, free_port, wait_until

KEYS = Keys("reference")
ROUNDS = 5
RATE, UPDATE_RATE, LATENCY_SECONDS = 1000, 10, 2


def pin(pid: int, core: int) -> None:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), {core})


@contextmanager
def on_core(core: int) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def peer(folder: Path, core: int, *arguments: object) -> Child:
    command = [sys.executable, "-m", "benchmarks.service_load", *arguments]
    where = {"PYTHONPATH": str(Path(__file__).parents[1])}
    return Child(command, folder / "peer.log", where, lambda: os.sched_setaffinity(0, {core}))


def _latency(
    server: Served, store: RedisServer, bank: Reference, folder: Path, core: int
) -> Iterator[Figure]:
    profiles, taught = bank.profiles[: RATE * LATENCY_SECONDS], iter(range(len(bank.profiles)))
    ours, bare = [], []

    def teach(http: socket.socket, number: int) -> None:
        if number % (RATE // UPDATE_RATE) == 0:
            row = next(taught)
            query = f"?label={bank.labels[row]}&aspect={bank.aspects[row]}"
            path = f"/v1/models/{KEYS.name}/learn{query}"
            http.sendall(load.http_request(path, bank.profiles[row].tobytes()))

    through_relay = partial(load.scheduled_latencies, store.url, ("in", "out"))
    through_service = partial(
        load.scheduled_latencies, store.url, (KEYS.queue(0), KEYS["decisions"])
    )
    with peer(folder, core, "relay", store.url, "in", "out"):
        through_relay(profiles[:10], RATE, lambda _: None)
        for _ in range(ROUNDS):
            with load.connect(server.port) as http:
                ours.append(through_service(profiles, RATE, partial(teach, http)))
            bare.append(through_relay(profiles, RATE, lambda _: None))
    assert int(store.call("HGET", KEYS["model"], "version")) == 1 + next(taught)
    for name, percentile, target in (("median", 50, 3), ("p99", 99, 5)):
        mine, theirs = (1000 * np.percentile(each, percentile) for each in (ours, bare))
        yield Figure(
            f"Stream latency, {name}, against a bare Redis round trip",
            mine / theirs,
            at_most=target,
            detail=f"{mine:.2f} and {theirs:.2f} ms; {RATE:,} echoes/s, {UPDATE_RATE} updates/s",
        )


def against_empty(
    server: Served, call: str, bank: Reference, folder: Path, core: int, callers: int
) -> tuple[float, float]:
    """Calls a second with one echo each: to the service, and to an empty FastAPI handler."""
    port = free_port()
    bodies = [profile.tobytes() for profile in bank.profiles[:2000]]
    paths = {server.port: f"/v1/models/{KEYS.name}/{call}", port: "/empty"}
    requests = {
        at: [load.http_request(path, body) for body in bodies] for at, path in paths.items()
    }

    def listening() -> bool:
        with suppress(OSError), load.connect(port):
            return True
        return False

    with peer(folder, core, "empty", port):
        wait_until(listening)
        rounds = [
            [load.requests_per_second(at, requests[at], 0.7, callers) for at in paths]
            for _ in range(ROUNDS)
        ]
    ours, empty = np.median(rounds, axis=0)
    return ours, empty


def _rest(server: Served, bank: Reference, folder: Path, core: int) -> Figure:
    ours, empty = against_empty(server, "predict", bank, folder, core, callers=8)
    name = "Binary REST predict of one echo, against an empty FastAPI handler"
    detail = f"{ours:,.0f} and {empty:,.0f} requests/s"
    return Figure(name, 100 * ours / empty, "%", at_least=50, detail=detail)


def _start_up(folder: Path, model_file: Path) -> Figure:
    """A restart on SQLite with the reference bank stored."""
    imports = "import os, echosphere_service.cli.app, echosphere_service.server; os._exit(0)"
    Served(folder, "--load", f"{KEYS.name}={model_file}").start().terminate()
    rounds = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", imports], check=True)
        middle = time.perf_counter()
        with Served(folder):
            rounds.append([time.perf_counter() - middle, middle - start])
    ready, imported = np.median(rounds, axis=0)
    detail = f"{ready:.2f} and {imported:.2f} s"
    return Figure("Server ready, against its imports", ready / imported, at_most=2, detail=detail)


def measure() -> list[Figure]:
    bank, first, last = reference(), 0, (os.cpu_count() or 1) - 1
    with tempfile.TemporaryDirectory() as name, on_core(first):
        folder = Path(name)
        bank.model.save(model_file := folder / "reference.model")
        start_up = _start_up(folder, model_file)
        with (
            RedisServer(folder / "redis", appendonly="no") as store,
            Served(folder, "--load", f"{KEYS.name}={model_file}", redis=store.url) as server,
        ):
            pin(store.process.pid, last)
            with on_core(last):
                rest = _rest(server, bank, folder, first)
                latency = list(_latency(server, store, bank, folder, first))
    return [*latency, rest, start_up]


if __name__ == "__main__":
    print(table(measure()))
