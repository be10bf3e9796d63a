"""A million echoes with updates: memory and files must level off.

python -m tests.faults.soak [--backend redis|sqlite] [--echoes N]
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from echosphere.profiles.simulator import Simulator
from echosphere_client import Client
from tests.support.servers import RedisServer, Served, wait_until

ECHOES_PER_SEND = 500
MARKS = 20
HISTORY_UPDATES = 200
# Of the last quarter's peak over the peak of all before it. Steady growth would give a third.
MOST_GROWTH = 0.05


def soak(folder, backend, echoes):
    """Each quantity's size in bytes, at even steps through the run."""
    looks = Simulator(classes=4, cells=128).echoes(20_000)
    profiles, sizes = np.abs(looks.profiles), {}
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder / "redis")) if backend == "redis" else None
        # Recent echoes fill their store by time and not by count, and would outlast the run.
        config = {"redis": redis and redis.url, "recent_bytes": 4 << 20}
        # So would the usual rollback window.
        config |= {"history_updates": HISTORY_UPDATES, "snapshot_every": HISTORY_UPDATES // 4}
        server = stack.enter_context(Served(folder, **config))
        client = stack.enter_context(Client(server.url))
        client.create("m", track_idle_seconds=0.1, frame_capacity=4)
        sends = echoes // ECHOES_PER_SEND
        for send in range(sends):
            rows = (send * ECHOES_PER_SEND + np.arange(ECHOES_PER_SEND)) % len(profiles)
            labels = [looks.labels[rows[0]], *[None] * (ECHOES_PER_SEND - 1)]
            tracks = [f"{send}-{row % 8}" for row in range(ECHOES_PER_SEND)]
            client.send("m", profiles[rows], looks.aspects[rows], tracks, labels=labels)
            taught = (send * 7 + np.arange(7)) % len(profiles)
            client.learn("m", profiles[taught], looks.labels[taught], looks.aspects[taught])
            if send % 10 == 9:
                wait_until(lambda: not client.describe("m")["backlog"])
            if send % 50 == 49:
                tune(client, send, tracks[0])
            if (send + 1) % (sends // MARKS) == 0:
                now = {"service": server.resident_bytes()}
                if redis:
                    now["Redis"] = redis.call("INFO", "memory")["used_memory"]
                else:
                    now["SQLite"] = sum(file.stat().st_size for file in server.data_dir.iterdir())
                for name, size in now.items():
                    sizes.setdefault(name, []).append(size)
        assert not client.dead_letters("m")
    return sizes


def tune(client, turn, track):
    """An operator's calls, and a check that the window neither shrinks nor grows."""
    client.configure("m", false_reject_rate=0.2 if turn % 100 == 49 else 0.05)
    client.label("m", "mistake", tracks=track)
    client.undo("m")
    history = client.history("m", limit=1)
    client.rollback("m", history["version"] - 20)
    reach = history["version"] - history["oldest"]
    assert min(HISTORY_UPDATES, history["version"]) <= reach <= 4 * HISTORY_UPDATES, history


def growth(sizes):
    early, late = np.split(np.array(sizes), [3 * len(sizes) // 4])
    return late.max() / early.max() - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", choices=["redis", "sqlite"], default="redis")
    parser.add_argument("--echoes", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = soak(Path(folder), arguments.backend, arguments.echoes)
    for name, sizes in found.items():
        print(
            f"{name:<8} MB:",
            *(size >> 20 for size in sizes),
            f"; last quarter {growth(sizes):+.1%}",
        )
    sys.exit(bool(max(map(growth, found.values())) > MOST_GROWTH))


if __name__ == "__main__":
    main()
