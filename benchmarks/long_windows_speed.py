"""Detection and resampling through each interface, beside the same targets already cut out."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.cli import COMMAND, usage
from benchmarks.figures import markdown, seconds_each
from benchmarks.long_windows import CELL_METRES, interpolated, scene
from benchmarks.pages import publish
from benchmarks.protocols import targets
from echosphere import Recognizer
from echosphere.arrays import Array
from echosphere_client import Client
from tests.support.servers import Served

TARGETS = 1_000
IN_FILE = 10  # times as many
FINER = 0.625
MODEL = "vehicles"


def _inputs() -> dict[str, tuple[Array, dict[str, Any]]]:
    profiles = targets("test").profiles[:TARGETS]
    finer = interpolated(profiles, FINER).astype(np.float32)
    return {
        "cut out": (profiles, {}),
        "resampled": (finer, {"cell_metres": FINER * CELL_METRES}),
        "detected": (scene(profiles, np.inf, None)[0], {"detect": True}),
    }


def _called(owner: Any, plain: Callable[..., Any], *given: Any, **options: Any) -> Any:
    return (owner.detect if options.pop("detect", False) else plain)(*given, **options)


def _streamed(client: Client, profiles: Array, **options: Any) -> None:
    cursor, left = client.cursor(MODEL), TARGETS
    client.send(MODEL, profiles, **options)
    for decisions in client.decisions(MODEL, cursor, idle_seconds=10):
        if (left := left - len(decisions)) <= 0:
            return
    raise AssertionError(f"{left} targets got no decision")


def _rows(name: str, way: Callable[..., Any], single: bool = True) -> list[tuple[str, ...]]:
    inputs = _inputs().values()
    seconds = seconds_each(*(partial(way, profiles, **options) for profiles, options in inputs))
    rows = [(f"{name}, targets a second", *(f"{TARGETS / each:,.0f}" for each in seconds))]
    if single:
        seconds = seconds_each(*(partial(way, rows[:1], **options) for rows, options in inputs))
        rows.append((f"{name}, one row a call", *(f"{each * 1e6:,.0f} µs" for each in seconds)))
    return rows


def _command_rows(folder: Path) -> list[tuple[str, ...]]:
    measured, file = [], folder / "echoes.npy"
    for profiles, options in _inputs().values():
        flags = ["--detect"] * ("detect" in options)
        flags += ["--cell-metres", str(options["cell_metres"])] if "cell_metres" in options else []
        command = [*COMMAND, "predict", folder / "model", file, "--out", folder / "out.csv", *flags]
        peaks = []
        for copies in (IN_FILE, 10 * IN_FILE):
            shape = (copies, *profiles.shape)
            np.save(file, np.broadcast_to(profiles, shape).reshape(-1, shape[-1]))
            start = time.perf_counter()
            peaks.append(f"{usage(command)[0]:,.0f} MB")
            rate = copies * TARGETS / (time.perf_counter() - start)
        measured.append((f"{rate:,.0f}", *peaks))
    names = (
        f"`predict` with start-up, on {10 * IN_FILE * TARGETS:,} targets, a second",
        *(f"`predict`, peak memory on {n * IN_FILE * TARGETS:,} targets" for n in (1, 10)),
    )
    return list(zip(names, *measured, strict=True))


if __name__ == "__main__":
    train = targets("train")
    model = Recognizer(cell_metres=CELL_METRES).fit(train.profiles, train.labels, train.aspects)
    rows = _rows("library", partial(_called, model, model.recognize))
    with TemporaryDirectory() as name:
        model.save(Path(name) / "model")
        with Served(Path(name)) as server, Client(server.url) as client:
            client.import_model(MODEL, model.to_bytes())
            rows += _rows("REST", partial(_called, client, client.predict, MODEL))
            rows += _rows("stream, send to decision", partial(_streamed, client), single=False)
        rows += _command_rows(Path(name))
    print(printed := markdown(("interface", *_inputs()), rows))
    publish("long windows speed", printed)
