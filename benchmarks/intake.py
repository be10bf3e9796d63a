"""`POST /echoes` from many producers, and latency while a large model rebuilds.

For the rate, the server has one core, on which it also decides the echoes. Redis and the load have
another, if there is one. For latency nothing is pinned. Every write is synced to disk.
"""

import os
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import service_load as load
from benchmarks.figures import Figure, table
from benchmarks.reference import reference
from benchmarks.service import KEYS, against_empty, on_core
from echosphere.arrays import Array
from echosphere_client import Client
from tests.support.servers import RedisServer, Served

PRODUCERS = 16
RATE, USUAL_SECONDS, LARGE_CLASSES = 200, 4, 100


def _rates(folder: Path) -> Iterator[Figure]:
    bank, last = reference(), (os.cpu_count() or 1) - 1
    bank.model.save(file := folder / "reference.model")
    with on_core(last), RedisServer(folder / "redis") as store:
        for storage, url in (("SQLite", None), ("Redis", store.url)):
            options = {"redis": url, "before": lambda: os.sched_setaffinity(0, {0})}
            with Served(folder / storage, "--load", f"{KEYS.name}={file}", **options) as server:
                ours, empty = against_empty(server, "echoes", bank, folder, 0, PRODUCERS)
            name = f"`POST /echoes` of one echo on {storage}, against an empty FastAPI handler"
            detail = f"{ours:,.0f} and {empty:,.0f} requests/s from {PRODUCERS} producers"
            yield Figure(name, 100 * ours / empty, "%", at_least=25, detail=detail)


def _latencies(http: socket.socket, requests: list[bytes], going: Callable[[float], bool]) -> Array:
    """Seconds from when each call was due until its answer, so that a stall counts for them all."""
    start, seconds = time.perf_counter(), []
    while going(due := len(seconds) / RATE):
        time.sleep(max(0, start + due - time.perf_counter()))
        http.sendall(requests[len(seconds) % len(requests)])
        answer = http.recv(65536)
        while not answer.endswith(b"}"):
            answer += http.recv(65536)
        assert answer.startswith(b"HTTP/1.1 20"), answer
        seconds.append(time.perf_counter() - start - due)
    return np.array(seconds)


def _rebuild(folder: Path) -> Iterator[Figure]:
    bank = reference(LARGE_CLASSES)
    bank.model.save(file := folder / "large.model")
    with (
        Served(folder / "large", "--load", f"{KEYS.name}={file}") as server,
        Client(server.url, timeout=600) as client,
        load.connect(server.port) as http,
        ThreadPoolExecutor(1) as operator,
    ):
        time.sleep(USUAL_SECONDS)  # for the snapshot that follows an import
        for call, label in zip(("echoes", "predict"), bank.model.classes_.tolist(), strict=False):
            path = f"/v1/models/{KEYS.name}/{call}"
            requests = [load.http_request(path, row.tobytes()) for row in bank.profiles[:1000]]
            usual = _latencies(http, requests, lambda due: due < USUAL_SECONDS)
            # Losing a class makes a model take its scales and its calibration afresh.
            update = operator.submit(client.unlearn, KEYS.name, label=label)
            during = _latencies(http, requests, lambda _, update=update: not update.done())
            update.result()
            slow, normal = (1000 * np.percentile(each, 99) for each in (during, usual))
            name = (
                f"`POST /{call}` while {LARGE_CLASSES} classes rebuild: p99 latency, against usual"
            )
            detail = f"{slow:.2f} and {normal:.2f} ms; a rebuild of {len(during) / RATE:.1f} s"
            yield Figure(name, slow / normal, at_most=3, detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(table([*_rates(Path(name)), *_rebuild(Path(name))]))
