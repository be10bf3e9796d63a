"""Writing echoes in the formats that the reader understands without options."""

from os import PathLike
from pathlib import Path

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.batch import Batch
from echosphere.files.csv_writer import CsvWriter
from echosphere.files.tables.blocks import rows_per_block
from echosphere.output import replacing

WRITTEN_SUFFIXES = (".npz", ".mat", ".h5", ".csv")


def write_echoes(path: str | PathLike[str], batch: Batch) -> None:
    """Write echoes so that `read_echoes` gives them back. A failure leaves an old file as it was.

    Parameters
    ----------
    path
        Its suffix chooses the format: .npz, .mat, .h5 or .csv.
    batch
        Profiles (echoes, cells) or (echoes, channels, cells), and whatever is known of each.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     write_echoes(f"{folder}/echoes.mat", Batch(np.ones((3, 64), np.float32)))
    """
    path = Path(path)
    writers = dict(zip(WRITTEN_SUFFIXES, (_npz, _mat, _hdf5, _csv), strict=True))
    if path.suffix not in writers:
        raise InputError(f"{path}: the name must end in one of {', '.join(WRITTEN_SUFFIXES)}")
    # Without this, a cube would be read as frames of sweeps.
    said = {"channel_axis": np.array(1)} if batch.profiles.ndim == 3 else {}
    with replacing(path) as draft:
        writers[path.suffix](draft, batch.arrays() | said)


def _npz(path: Path, arrays: dict[str, Array]) -> None:
    np.savez(path, allow_pickle=False, **arrays)


def _mat(path: Path, arrays: dict[str, Array]) -> None:
    from scipy.io import savemat

    cells = {name: a.astype(object) if a.dtype.kind == "U" else a for name, a in arrays.items()}
    savemat(path, cells, oned_as="column")


def _hdf5(path: Path, arrays: dict[str, Array]) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = np.strings.encode(values, "utf-8") if values.dtype.kind == "U" else values


def _csv(path: Path, arrays: dict[str, Array]) -> None:
    profiles = arrays.pop("profiles")
    form = "cell_{}" if arrays.pop("channel_axis", None) is None else "channel_{}_cell_{}"
    names = [form.format(*place) for place in np.ndindex(profiles.shape[1:])]
    profiles = profiles.reshape(len(profiles), len(names))
    titles = {name: name if name == "cell_metres" else name.removesuffix("s") for name in arrays}
    step = rows_per_block(profiles.shape[1])
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = CsvWriter(stream)
        for rows in (slice(start, start + step) for start in range(0, len(profiles), step)):
            cells = dict(zip(names, profiles[rows].T, strict=True))
            writer.write({titles[name]: a[rows] for name, a in arrays.items()} | cells)
