"""What an echo costs a worker and Redis. Running this rewrites the table in docs/scaling.md."""

import math
import os
import platform
import re
import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.reference import reference
from benchmarks.service import KEYS, STREAM_ECHOES, drain_rate
from tests.support.servers import RedisServer, Served

PAGE = Path(__file__).parents[1] / "docs" / "scaling.md"
ROUNDS = 3
BUSY_SHARE = 0.6
EXAMPLE_RATE = 1_000_000


def _totals(server: Served, store: RedisServer) -> list[float]:
    seconds = [sum(psutil.Process(each.process.pid).cpu_times()[:2]) for each in (server, store)]
    return [*seconds, int(store.call("HGET", KEYS["model"], "end:decisions") or 0)]


def _row(server: Served, store: RedisServer, title: str, per_entry: int, tracks: int) -> str:
    before = _totals(server, store)
    for _ in range(ROUNDS):
        drain_rate(server, store, reference(), per_entry, tracks)
    worker, redis, size = np.subtract(_totals(server, store), before) / (ROUNDS * STREAM_ECHOES)
    cores, nodes = (math.ceil(EXAMPLE_RATE * each / BUSY_SHARE) for each in (worker, redis))
    costs = f"{worker * 1e6:.0f} µs | {redis * 1e6:.1f} µs | {size:.0f}"
    return f"| {title} | {costs} | {cores} | {nodes} |"


def main() -> None:
    kinds = [("64 echoes", 64, 0), ("one echo", 1, 0), ("one echo with a track", 1, 200)]
    with tempfile.TemporaryDirectory() as folder:
        reference().model.save(file := Path(folder) / "model")
        with (
            RedisServer(Path(folder) / "redis") as store,
            Served(folder, "--load", f"{KEYS.name}={file}", redis=store.url) as server,
        ):
            rows = [_row(server, store, *kind) for kind in kinds]
    lines = [
        "Processor time for each echo, on the reference bank with 1,024-byte profiles. Redis's",
        "includes the producer's writes, with `appendfsync always`. The last columns follow",
        f"the plan below for {EXAMPLE_RATE:,} echoes a second. Written by",
        f"`python -m benchmarks.scaling`, on {os.cpu_count()} {platform.machine()} cores.",
        "",
        "| each entry holds | worker time | Redis time | decision bytes | worker cores | nodes |",
        "|---|---|---|---|---|---|",
        *rows,
    ]
    block = "\n".join(["<!-- costs -->", *lines, "<!-- /costs -->"])
    PAGE.write_text(
        re.sub(r"(?s)<!-- costs -->.*/costs -->", block, PAGE.read_text("utf-8")), "utf-8"
    )
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
