"""The readers against each format's bare loader, and their memory on a long file."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pandas as pd
import pyarrow.csv
import skrf
import xlsxwriter
from matio import load_from_mat, save_to_mat
from python_calamine import CalamineWorkbook
from scipy.io import loadmat
from skrf.io.touchstone import Touchstone

from benchmarks.cli import usage
from benchmarks.figures import Figure, seconds_each, table
from echosphere.files.batch import Batch
from echosphere.files.reader import read_echoes
from echosphere.files.writer import write_echoes
from echosphere.profiles.simulator import Simulator

ITERATE = """
import sys
from echosphere.files.reader import EchoReader
for batch in EchoReader(sys.argv[1]): pass
"""


def measure() -> list[Figure]:
    echoes = Simulator(10).echoes(50_000)
    batch = Batch(np.abs(echoes.profiles), echoes.labels, echoes.aspects)
    with TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        folder = Path(name)
        return [
            *arrays(folder, batch),
            *text(folder / "echoes.csv", batch, echoes.profiles),
            *other_programs(folder, batch, echoes.profiles),
            *memory(folder, batch),
        ]


def arrays(folder: Path, batch: Batch) -> Iterator[Figure]:
    for suffix, peer, load in (
        (".npz", "np.load", _load_npz),
        (".mat", "loadmat", loadmat),
        (".h5", "h5py", _load_hdf5),
    ):
        for rows in (100, 50_000):
            write_echoes(folder / f"echoes{suffix}", batch[:rows])
            yield _reading(folder / f"echoes{suffix}", suffix, peer, load)
    np.save(folder / "cube.npy", batch.profiles.reshape(-1, 16, 256))
    yield _reading(folder / "cube.npy", ".npy cube", "np.load", np.load)


def text(path: Path, batch: Batch, complex_profiles: np.ndarray) -> Iterator[Figure]:
    arrow = partial(pyarrow.csv.read_csv, read_options=pyarrow.csv.ReadOptions(use_threads=False))
    for rows in (100, 8_000):
        write_echoes(path, batch[:rows])
        yield _reading(path, "labelled CSV", "np.loadtxt", _load_labelled)
        yield _reading(path, "labelled CSV", "Arrow", arrow)
        np.savetxt(path, batch.profiles[:rows], delimiter=",")
        yield _reading(
            path, "CSV from np.savetxt", "np.loadtxt", partial(np.loadtxt, delimiter=",")
        )
    np.savetxt(path, complex_profiles[:2_000], ["%.5g%+.5gj"] * 256, delimiter=",")
    load = partial(np.loadtxt, delimiter=",", dtype=complex)
    yield _reading(path, "complex CSV", "np.loadtxt", load)
    names = ",".join(["Range (m)", *(f"sweep_{sweep}" for sweep in range(2_000))])
    columns = np.c_[0.15 * np.arange(256), batch.profiles[:2_000].T]
    np.savetxt(path, columns, "%.6g", ",", header=names, comments="")
    load = partial(np.loadtxt, delimiter=",", skiprows=1)
    yield _reading(path, "CSV with profiles in columns", "np.loadtxt", load)


def other_programs(folder: Path, batch: Batch, complex_profiles: np.ndarray) -> Iterator[Figure]:
    few, cells = batch[:1_000], [f"hrrp_{cell}" for cell in range(256)]
    with xlsxwriter.Workbook(folder / "echoes.xlsx") as book:
        sheet = book.add_worksheet()
        for row, fields in enumerate(
            [("label", *cells), *zip(few.labels, *few.profiles.T, strict=True)]
        ):
            sheet.write_row(row, 0, fields)
    yield _reading(folder / "echoes.xlsx", "Excel sheet", "calamine", _load_workbook)

    columns = {"label": pd.Categorical(few.labels)} | dict(zip(cells, few.profiles.T, strict=True))
    save_to_mat(folder / "table.mat", {"T": pd.DataFrame(columns)}, version="v7")
    yield _reading(folder / "table.mat", "MATLAB table", "mat-io", load_from_mat)

    sweep = np.fft.fft(complex_profiles[:4], 1_601).T.reshape(-1, 2, 2)
    network = skrf.Network(frequency=skrf.Frequency(8, 12, 1_601, "GHz"), s=sweep)
    network.write_touchstone(folder / "sweep")
    yield _reading(folder / "sweep.s2p", "Touchstone sweep", "scikit-rf", Touchstone)


def memory(folder: Path, batch: Batch) -> Iterator[Figure]:
    path = folder / "long.csv"
    write_echoes(path, batch[:8_000])
    lines, peaks = path.read_bytes(), []
    for copies in (1, 10):
        path.write_bytes(lines * copies)
        peaks.append(usage([sys.executable, "-c", ITERATE, path])[0])
    yield Figure(
        "CSV of 80,000 profiles, peak memory against 8,000",
        peaks[1] / peaks[0],
        at_most=1.5,
        detail=f"{peaks[1]:,.0f} MB against {peaks[0]:,.0f} MB",
    )


def _reading(path: Path, kind: str, peer: str, load: Callable) -> Figure:
    calls = partial(read_echoes, path), partial(load, path)
    ours, theirs = seconds_each(*calls, rounds=3, least=0.03, clock=time.process_time)
    rows, cells = read_echoes(path).profiles.shape
    detail = f"{ours * 1e3:,.1f} ms against {theirs * 1e3:,.1f} ms"
    return Figure(
        f"{kind}, {rows:,} × {cells:,}: speed against {peer}", theirs / ours, detail=detail
    )


def _load_npz(path: Path) -> dict:
    with np.load(path) as archive:
        return dict(archive)


def _load_hdf5(path: Path) -> list:
    with h5py.File(path) as file:
        return [dataset[()] for dataset in file.values()]


def _load_labelled(path: Path) -> np.ndarray:
    columns = [("label", "U16"), ("aspect", float), ("cells", np.float32, 256)]
    return np.loadtxt(path, columns, delimiter=",", skiprows=1)


def _load_workbook(path: Path) -> np.ndarray:
    with CalamineWorkbook.from_path(path) as book:
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    return np.array([row[1:] for row in rows[1:]], np.float32)


if __name__ == "__main__":
    print(table(measure()))
