"""The service on the reference bank, against the library, bare Redis and an empty handler.

The server has one core. For throughput Redis shares that core, and syncs every write to disk.
It does not compact its file meanwhile, which it would do in a process of its own.
For latency and REST, Redis and the load have another core, if there is one. Redis then does not
write to disk, as that would slow the bare round trip just as much and flatter the ratio.
"""

import os
import signal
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
import redis

from benchmarks import service_load as load
from benchmarks.figures import Figure, seconds_each, table
from benchmarks.reference import Reference, reference
from echosphere_client.keys import Keys
from tests.support.servers import Child, RedisServer, Served, free_port, wait_until

KEYS = Keys("reference")
ROUNDS = 5
STREAM_ECHOES = 40_960
LIBRARY_BATCH = 1024
RATE, UPDATE_RATE, LATENCY_SECONDS = 1000, 10, 2


def _pin(pid: int, core: int) -> None:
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


def drain_rate(
    server: Served, store: RedisServer, bank: Reference, per_entry: int, tracks: int = 0
) -> float:
    """Echoes a second, from a backlog that was written while the server was paused."""
    profiles = np.resize(bank.profiles, (STREAM_ECHOES, bank.profiles.shape[1]))
    queues = [KEYS.queue(partition) for partition in range(4)]
    rows = {"rows": per_entry} if per_entry > 1 else {}
    with redis.Redis.from_url(store.url) as link, link.pipeline(transaction=False) as pipeline:
        server.process.send_signal(signal.SIGSTOP)
        for number, entry in enumerate(profiles.reshape(-1, per_entry * profiles.shape[1])):
            track = {"track": number % tracks} if tracks else {}
            pipeline.xadd(queues[number % 4], {"profiles": entry.tobytes(), **rows, **track})
        pipeline.execute()
        # The clock is kept on another core, if there is one.
        with on_core((os.cpu_count() or 1) - 1):
            start = time.perf_counter()
            server.process.send_signal(signal.SIGCONT)
            wait_until(lambda: not any(map(link.xlen, queues)), every=0.004)
            seconds = time.perf_counter() - start
        assert not link.xlen(KEYS["dead"])
    return STREAM_ECHOES / seconds


def _library_rate(bank: Reference) -> float:
    batches = np.split(bank.profiles[: 8 * LIBRARY_BATCH], 8)
    [seconds] = seconds_each(lambda: [*map(bank.model.recognize, batches)], rounds=1, least=0.3)
    return 8 * LIBRARY_BATCH / seconds


def _throughput(server: Served, store: RedisServer, bank: Reference) -> Iterator[Figure]:
    rounds = [
        [
            drain_rate(server, store, bank, 64),
            _library_rate(bank),
            drain_rate(server, store, bank, 1),
        ]
        for _ in range(ROUNDS)
    ]
    many, library, one = np.median(rounds, axis=0)
    for entry, rate, target in (("64 echoes", many, 70), ("one echo", one, 40)):
        name = f"Redis stream, {entry} per entry, against the library"
        detail = f"{rate:,.0f} and {library:,.0f} echoes/s"
        yield Figure(name, 100 * rate / library, "%", at_least=target, detail=detail)


def _peer(folder: Path, core: int, *arguments: object) -> Child:
    command = [sys.executable, "-m", "benchmarks.service_load", *arguments]
    where = {"PYTHONPATH": str(Path(__file__).parents[1])}
    return Child(command, folder / "peer.log", where, lambda: os.sched_setaffinity(0, {core}))


def _latency(
    server: Served, store: RedisServer, bank: Reference, folder: Path, core: int
) -> Iterator[Figure]:
    profiles, lessons = bank.profiles[: RATE * LATENCY_SECONDS], iter(range(len(bank.profiles)))
    ours, bare = [], []

    def teach(http: socket.socket, number: int) -> None:
        if number % (RATE // UPDATE_RATE) == 0:
            row = next(lessons)
            query = f"?label={bank.labels[row]}&aspect={bank.aspects[row]}"
            path = f"/v1/models/{KEYS.name}/learn{query}"
            http.sendall(load.http_request(path, bank.profiles[row].tobytes()))

    through_relay = partial(load.scheduled_latencies, store.url, ("in", "out"))
    through_service = partial(
        load.scheduled_latencies, store.url, (KEYS.queue(0), KEYS["decisions"])
    )
    with _peer(folder, core, "relay", store.url, "in", "out"):
        through_relay(profiles[:10], RATE, lambda _: None)
        for _ in range(ROUNDS):
            with load.connect(server.port) as http:
                ours.append(through_service(profiles, RATE, partial(teach, http)))
            bare.append(through_relay(profiles, RATE, lambda _: None))
    assert int(store.call("HGET", KEYS["model"], "version")) == 1 + next(lessons)
    for name, percentile, target in (("median", 50, 3), ("p99", 99, 5)):
        mine, theirs = (1000 * np.percentile(each, percentile) for each in (ours, bare))
        yield Figure(
            f"Stream latency, {name}, against a bare Redis round trip",
            mine / theirs,
            at_most=target,
            detail=f"{mine:.2f} and {theirs:.2f} ms; {RATE:,} echoes/s, {UPDATE_RATE} updates/s",
        )


def _rest(server: Served, bank: Reference, folder: Path, core: int) -> Figure:
    port = free_port()
    bodies = [profile.tobytes() for profile in bank.profiles[:2000]]
    targets = [
        (at, [load.http_request(path, body) for body in bodies])
        for at, path in ((server.port, f"/v1/models/{KEYS.name}/predict"), (port, "/empty"))
    ]

    def listening() -> bool:
        with suppress(OSError), load.connect(port):
            return True
        return False

    with _peer(folder, core, "empty", port):
        wait_until(listening)
        rounds = [[load.requests_per_second(*each, 0.7) for each in targets] for _ in range(ROUNDS)]
    ours, empty = np.median(rounds, axis=0)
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
            RedisServer(folder / "redis", auto_aof_rewrite_percentage=0) as store,
            Served(folder, "--load", f"{KEYS.name}={model_file}", redis=store.url) as server,
        ):
            throughput = list(_throughput(server, store, bank))
            store.call("CONFIG", "SET", "appendonly", "no")
            _pin(store.process.pid, last)
            with on_core(last):
                rest = _rest(server, bank, folder, first)
                latency = list(_latency(server, store, bank, folder, first))
    return [*throughput, *latency, rest, start_up]


if __name__ == "__main__":
    print(table(measure()))
