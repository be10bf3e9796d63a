"""The stream as deployed, against the library on the same echoes.

Redis has the compose file's settings, so it syncs every write and compacts its log. It shares one
core with the server. Every echo has a track, a fifth are of unknown aircraft, and recent echoes are
kept. A named reader on another core, if there is one, takes and acknowledges every decision.
Each round drains a backlog that was written while the server was paused.
"""

import os
import signal
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import redis

from benchmarks.figures import Figure, markdown, table
from benchmarks.reference import reference
from benchmarks.service import KEYS, on_core
from echosphere.arrays import Array
from echosphere.profiles.simulator import Simulator
from echosphere_client import RedisStream
from echosphere_client.echoes import Fields, gather
from echosphere_client.keys import partition_of
from tests.support.servers import RedisServer, Served

COMPOSE = {"maxmemory": "2gb", "maxmemory_policy": "noeviction", "save": "3600 1 300 100 60 10000"}
ROUNDS, TRACKS, LOOKS, PARTITIONS = 5, 200, 200, 4
ECHOES = TRACKS * LOOKS
LIBRARY_BATCH = 1024
READER = "benchmark"


class Cost(NamedTuple):
    """Of one round."""

    seconds: float
    worker_seconds: float
    redis_seconds: float
    decision_bytes: int


def traffic() -> tuple[Array, Array]:
    """Profiles and their tracks, in time order."""
    known = Simulator(classes=10, cells=256).tracks(TRACKS * 4 // 5, LOOKS, seed=3)
    unknown = Simulator(classes=10, cells=256, seed=9).tracks(TRACKS // 5, LOOKS, seed=4)
    looks = np.concatenate(
        [np.arange(len(each.tracks)) / len(each.tracks) for each in (known, unknown)]
    )
    order = np.argsort(looks, kind="stable")
    profiles = np.abs(np.concatenate([known.profiles, unknown.profiles])).astype(np.float32)
    return profiles[order], np.concatenate([known.tracks, unknown.tracks])[order]


def entries_of(profiles: Array, tracks: Array, per_entry: int) -> list[tuple[str, Fields]]:
    homes = np.array([partition_of(track, PARTITIONS) for track in tracks])
    entries = []
    for partition in range(PARTITIONS):
        own = np.flatnonzero(homes == partition)
        for rows in np.split(own, range(per_entry, len(own), per_entry)):
            fields = gather(profiles[rows], tracks=tracks[rows]).fields()
            entries.append((KEYS.queue(partition), fields))
    return entries


def _totals(server: Served, store: RedisServer) -> Array:
    # With its children, as Redis compacts its log in one.
    seconds = [sum(psutil.Process(each.process.pid).cpu_times()[:4]) for each in (server, store)]
    return np.array([*seconds, int(store.call("HGET", KEYS["model"], "end:decisions") or 0)])


def drain(server: Served, store: RedisServer, entries: list[tuple[str, Fields]]) -> Cost:
    before = _totals(server, store)
    server.process.send_signal(signal.SIGSTOP)
    with redis.Redis.from_url(store.url) as link, link.pipeline(transaction=False) as pipeline:
        for queue, fields in entries:
            pipeline.xadd(queue, fields)
        pipeline.execute()
    with on_core((os.cpu_count() or 1) - 1), RedisStream(store.url) as stream:
        start, missing = time.perf_counter(), ECHOES
        server.process.send_signal(signal.SIGCONT)
        with closing(stream.decisions(KEYS.name, reader=READER, idle_seconds=60)) as batches:
            while missing > 0:
                missing -= len(batch := next(batches))
        seconds = time.perf_counter() - start
        stream.acknowledge(KEYS.name, READER, batch.cursor)
    assert not missing
    return Cost(seconds, *_totals(server, store) - before)


def library_seconds(profiles: Array, tracks: Array) -> float:
    model, memory, start = reference().model, {}, time.perf_counter()
    for first in range(0, len(profiles), LIBRARY_BATCH):
        rows = slice(first, first + LIBRARY_BATCH)
        model.recognize(profiles[rows], tracks=tracks[rows], track_memory=memory)
    return time.perf_counter() - start


def main() -> None:
    echoes = traffic()
    kinds = {"64 echoes": (entries_of(*echoes, 64), 70), "one echo": (entries_of(*echoes, 1), 40)}
    costs: dict[str, list[Cost]] = {kind: [] for kind in kinds}
    library = []
    with tempfile.TemporaryDirectory() as folder, on_core(0):
        reference().model.save(file := Path(folder) / "model")
        library_seconds(*(column[:LIBRARY_BATCH] for column in echoes))
        with (
            RedisServer(Path(folder) / "redis", **COMPOSE) as store,
            Served(folder, "--load", f"{KEYS.name}={file}", redis=store.url) as server,
        ):
            for _ in range(ROUNDS):
                for kind, (entries, _) in kinds.items():
                    costs[kind].append(drain(server, store, entries))
                while store.call("INFO", "persistence")["aof_rewrite_in_progress"]:
                    time.sleep(0.05)  # or it would slow the library
                library.append(library_seconds(*echoes))
            assert store.call("INFO", "persistence")["aof_rewrites"]

    figures, rows, library_rate = [], [], ECHOES / np.median(library)
    for kind, (_, target) in kinds.items():
        # The mean, as a median would leave out the rounds in which Redis compacts.
        each = Cost(*np.mean(costs[kind], axis=0) / ECHOES)
        name = f"Stream as deployed, {kind} per entry, against the library"
        detail = f"{1 / each.seconds:,.0f} and {library_rate:,.0f} echoes/s"
        figures.append(Figure(name, 100 / each.seconds / library_rate, "%", target, detail=detail))
        times = (f"{1e6 * seconds:.1f} µs" for seconds in each[1:3])
        rows.append((kind, *times, f"{each.decision_bytes:.0f}"))
    head = ("each entry holds", "worker time per echo", "Redis time per echo", "decision bytes")
    print(table(figures), markdown(head, rows), sep="\n\n")


if __name__ == "__main__":
    main()
