"""The readers against each format's usual loader, and the commands against the library."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
from scipy.io import loadmat

from benchmarks.figures import Figure, seconds_each, table
from benchmarks.reference import reference
from echosphere.files.batch import Batch
from echosphere.files.reader import read_echoes
from echosphere.files.writer import write_echoes
from echosphere.profiles.simulator import Simulator

COMMAND = [sys.executable, "-c", "from echosphere_service.cli.app import main; main()"]
MILLION = 1_000_000
BARE_PREDICT = """
import sys, numpy, echosphere
model = echosphere.Recognizer.load(sys.argv[1])
model.recognize(numpy.load(sys.argv[2]))
"""
USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss * 1024 / 1e6, used.ru_utime + used.ru_stime)
"""


def measure() -> list[Figure]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        return [*readers(folder), *commands(folder)]


def readers(folder: Path) -> Iterator[Figure]:
    echoes = Simulator(10).echoes(50_000)
    batch = Batch(np.abs(echoes.profiles), echoes.labels, echoes.aspects)
    for size, binary_rows, text_rows in (("small", 100, 100), ("large", 50_000, 8_000)):
        for suffix, peer, load in (
            (".npz", "np.load", _load_npz),
            (".mat", "loadmat", loadmat),
            (".h5", "h5py", _load_hdf5),
        ):
            write_echoes(folder / f"echoes{suffix}", batch[:binary_rows])
            yield _reading(folder / f"echoes{suffix}", f"{size} {suffix}", peer, load, binary_rows)
        path = folder / "echoes.csv"
        write_echoes(path, batch[:text_rows])
        yield _reading(path, f"{size} labelled CSV", "np.loadtxt", _load_labelled, text_rows)
        np.savetxt(path, batch.profiles[:text_rows], delimiter=",")
        load = partial(np.loadtxt, delimiter=",")
        yield _reading(path, f"{size} CSV from np.savetxt", "np.loadtxt", load, text_rows)
    np.savetxt(path, echoes.profiles[:2_000], ["%.5g%+.5gj"] * 256, delimiter=",")
    load = partial(np.loadtxt, delimiter=",", dtype=complex)
    yield _reading(path, "large complex CSV", "np.loadtxt", load, 2_000)


def _reading(path: Path, kind: str, peer: str, load: Callable, rows: int) -> Figure:
    ours, theirs = seconds_each(lambda: read_echoes(path), lambda: load(path), rounds=3, least=0.03)
    detail = f"{rows:,} profiles: {ours * 1e3:,.1f} ms against {theirs * 1e3:,.1f} ms"
    return Figure(f"reading a {kind}, speed against {peer}", theirs / ours, detail=detail)


def _load_npz(path: Path) -> dict:
    with np.load(path) as archive:
        return dict(archive)


def _load_hdf5(path: Path) -> list:
    with h5py.File(path) as file:
        return [dataset[()] for dataset in file.values()]


def _load_labelled(path: Path) -> np.ndarray:
    columns = [("label", "U16"), ("aspect", float), ("cells", np.float32, 256)]
    return np.loadtxt(path, columns, delimiter=",", skiprows=1)


def commands(folder: Path) -> Iterator[Figure]:
    bank, model = reference(), folder / "reference.model"
    bank.model.save(model)
    profiles = bank.profiles[:1_000]
    np.save(folder / "small.npy", profiles)
    _repeat(profiles, folder / "million.npy")

    [helping, importing] = _wall_seconds([*COMMAND, "--help"], _python("import typer.rich_utils"))
    yield Figure(
        "`--help`, time against importing typer", helping / importing, detail=f"{helping:.2f} s"
    )

    predict = [*COMMAND, "predict", model, "--out", folder / "decisions.csv"]
    small, bare = _wall_seconds(
        [*predict, folder / "small.npy"], [*_python(BARE_PREDICT), model, folder / "small.npy"]
    )
    yield Figure(
        "`predict` on 1,000 profiles, time against a three-line script",
        small / bare,
        detail=f"{small:.2f} s against {bare:.2f} s",
    )

    peak, seconds = _usage([*predict, folder / "million.npy"])
    bank.model.recognize(profiles)
    start = time.process_time()
    for _ in range(200):
        bank.model.recognize(profiles)
    rate, library = MILLION / seconds, (time.process_time() - start) / 200
    yield Figure(
        "`predict` on a million profiles, file to CSV, rate against the library",
        100 * rate * library / len(profiles),
        unit="%",
        detail=f"{rate:,.0f} echoes per CPU second, with start-up",
    )
    least, _ = _usage([*predict, folder / "small.npy"])
    yield Figure(
        "`predict` on a million profiles, peak memory against 1,000",
        peak / least,
        at_most=1.5,
        detail=f"{peak:,.0f} MB against {least:,.0f} MB; the file has 1,024 MB",
    )


def _repeat(profiles: np.ndarray, path: Path) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (MILLION, profiles.shape[1])}
    with path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for _ in range(MILLION // len(profiles)):
            stream.write(profiles.tobytes())


def _python(script: str) -> list[str]:
    return [sys.executable, "-c", script]


def _wall_seconds(*programs: list) -> list[float]:
    runs = [partial(subprocess.run, each, check=True, capture_output=True) for each in programs]
    return seconds_each(*runs, rounds=3, least=0)


def _usage(program: list) -> list[float]:
    """Peak megabytes and CPU seconds, from a small parent: a child starts at its parent's peak."""
    printed = subprocess.check_output([*_python(USAGE), *map(os.fspath, program)])
    return list(map(float, printed.split()))


if __name__ == "__main__":
    print(table(measure()))
