"""Tuning, explaining and rolling back, through the library, the client and the command."""

import itertools
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.figures import markdown
from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from echosphere_client import Client
from tests.support.servers import Served

# Classes, cells and training echoes.
SIZES = {"small": (4, 128, 2_000), "large": (12, 1024, 10_000)}
LATER_UPDATES = 200
COMMAND = [sys.executable, "-c", "from echosphere_service.cli.app import main; main()"]

Call = Callable[[], object] | None


def in_milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}" if seconds >= 0.01 else f"{1000 * seconds:.2g}"


def median_time(call: Call, most: int = 7, budget: float = 0.5) -> str:
    if call is None:
        return ""
    timings: list[float] = []
    while len(timings) < most and sum(timings) < budget:
        started = time.perf_counter()
        call()
        timings.append(time.perf_counter() - started)
    return in_milliseconds(float(np.median(timings)))


def longest_predict(call: Call, client: Client, name: str) -> str:
    """The slowest of the single-echo calls that are made one after another during `call`."""
    if call is None:
        return ""
    profile, done = np.random.default_rng(0).exponential(size=SIZES[name][1]), threading.Event()

    def ask() -> float:
        times = [time.perf_counter()]
        while len(times) < 2 or not done.is_set():
            client.predict(name, profile)
            times.append(time.perf_counter())
        return float(np.diff(times).max())

    with ThreadPoolExecutor(1) as pool:
        longest = pool.submit(ask)
        try:
            call()
        finally:
            done.set()
        return in_milliseconds(longest.result())


def calls(
    folder: Path, url: str, client: Client, name: str
) -> Iterator[tuple[str, Call, Call, list[object] | None]]:
    """Each action, for the library and the client, and as a command's arguments."""
    classes, cells, count = SIZES[name]
    radar = Simulator(classes=classes, cells=cells, seed=11)
    known, seen = radar.echoes(count), radar.echoes(LATER_UPDATES, seed=1)
    model = Recognizer().fit(known.profiles, known.labels, known.aspects)
    data, file, echoes = model.to_bytes(), folder / f"{name}.model", folder / f"{name}.npz"
    file.write_bytes(data)
    np.savez(echoes, profiles=seen.profiles)
    client.import_model(name, data)
    profile, rates, copies = seen.profiles[0], itertools.cycle([0.2, 0.05]), itertools.count()
    yield f"**{classes} classes of {cells:,} cells, {len(data) / 2**20:.0f} MiB**", None, None, None
    yield "trade", model.rejection_trade, lambda: client.trade(name), ["models", "trade", name]
    yield (
        "set the false-reject rate",
        lambda: model.configure(false_reject_rate=next(rates)),
        lambda: client.configure(name, false_reject_rate=next(rates)),
        ["models", "set", name, "false_reject_rate=0.1"],
    )
    yield (
        "explain a profile",
        lambda: model.explain(profile),
        lambda: client.explain(name, profile),
        ["explain", name, echoes],
    )
    client.predict(name, seen.profiles, ids=range(LATER_UPDATES), tracks="T")
    yield (
        "explain a recent id",
        None,
        lambda: client.explain(name, id=0),
        ["explain", name, "--id", 0],
    )
    ids, names = itertools.count(), itertools.cycle(radar.names[:2])
    yield "label one id", None, lambda: client.label(name, radar.names[0], ids=next(ids)), None
    yield (
        f"correct a track of {LATER_UPDATES}",
        None,
        lambda: client.label(name, next(names), tracks="T"),
        None,
    )
    moves = itertools.cycle([client.undo, client.redo])
    yield "undo or redo that", None, lambda: next(moves)(name), None

    start, past = client.describe(name)["version"], model.copy()
    for row in range(LATER_UPDATES):
        given = seen.profiles[row : row + 1], [radar.names[2]], seen.aspects[row : row + 1]
        model.partial_fit(*given)
        client.learn(name, *given)
    yield "history", None, lambda: client.history(name), ["models", "history", name]
    targets = itertools.cycle([start + 1, start + LATER_UPDATES - 1])
    yield (
        f"roll back {LATER_UPDATES} updates",
        lambda: model.copy().apply(model.plan_restore(past)),
        lambda: client.rollback(name, next(targets)),
        ["models", "rollback", name, "--to", start],
    )
    yield (
        "export",
        model.to_bytes,
        lambda: client.export_model(name),
        ["models", "export", name, "--out", folder / "out.model"],
    )
    yield (
        "import",
        lambda: Recognizer.from_bytes(data),
        lambda: client.import_model(f"{name}-{next(copies)}", data),
        ["models", "import", f"{name}-file", file],
    )


def measure() -> str:
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        Served(folder) as server,
        Client(server.url) as client,
    ):

        def command(arguments: list[object] | None) -> Call:
            line = [*COMMAND, *map(str, arguments or ()), "--url", server.url]
            return (
                (lambda: subprocess.run(line, check=True, capture_output=True))
                if arguments
                else None
            )

        for name in SIZES:
            for action, direct, served, arguments in calls(Path(folder), server.url, client, name):
                times = list(map(median_time, (direct, served, command(arguments))))
                rows.append((action, *times, longest_predict(served, client, name)))
    return markdown(
        ("milliseconds", "library", "client", "command", "slowest predict meanwhile"), rows
    )


if __name__ == "__main__":
    print(measure())
