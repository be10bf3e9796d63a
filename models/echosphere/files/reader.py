"""The one reader of users' files."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.arrays.table import array_table
from echosphere.files.arrays.variables import Variable
from echosphere.files.batch import Batch, concatenate
from echosphere.files.options import NOTHING, ReadOptions
from echosphere.files.tables.blocks import Table, check_length
from echosphere.files.tables.roles import convert, names_radians
from echosphere.files.tables.values import MEANINGS, evident_values, to_profiles
from echosphere.files.text.table import text_table

_HDF5 = (".h5", ".hdf5", ".hdf", ".he5")
_ARRAYS = (".mat", ".npy", ".npz", *_HDF5)
_SUFFIXES = (*_ARRAYS, ".csv", ".tsv", ".txt", ".dat")
# Folders that divide a data set, and must not be taken for its classes.
_SIDES = {"train", "training", "test", "testing", "val", "valid", "validation"}
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_echoes(path: str | PathLike[str], **options: Any) -> Batch:
    """Every echo in a file or a folder. The keywords are the fields of `ReadOptions`."""
    return EchoReader(path, ReadOptions(**options)).read()


class EchoReader:
    """The echoes of a file, or of a folder with a subfolder per class, a batch at a time.

    `cells` is the length of profile that a model expects, or else the first one read. While
    reading, `progress` runs from 0 to 1 and `notes` says how the file is being understood.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        options: ReadOptions | None = None,
        cells: int | None = None,
    ) -> None:
        self.path = Path(path)
        self.notes: dict[str, str] = {}
        self.progress = 0.0
        self._options = options or ReadOptions()
        self.cells = cells
        self._whole = False

    def read(self, on_progress: Callable[[float], None] = lambda share: None) -> Batch:
        """All the echoes at once. An array is then read in one piece, which spares a copy."""
        self._whole, batches = True, []
        for batch in self:
            batches.append(batch)
            on_progress(self.progress)
        return concatenate(batches)

    def __iter__(self) -> Iterator[Batch]:
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder")
        yield from self._folder() if self.path.is_dir() else self._file(self.path)

    def _folder(self) -> Iterator[Batch]:
        paths = _recordings(self.path)
        sides = sorted({path.relative_to(self.path).parts[0] for path in paths})
        if _SIDES.issuperset(map(str.casefold, sides)):
            raise InputError(
                f"{self.path}: give one of its folders, such as {self.path / sides[-1]}"
            )
        for number, path in enumerate(paths):
            place = path.relative_to(self.path)
            for batch in self._file(path, (number, len(paths))):
                self.notes["files"] = f"{len(paths):,}, such as {place}"
                labels, tracks = batch.labels, batch.tracks
                if len(place.parts) > 1 and not _names_labels(self._options):
                    labels = _folder_labels(batch, path, place.parts[0])
                    self.notes["labels"] = "the names of the folders"
                if tracks is not None and len(paths) > 1:
                    # Each recording numbers its own tracks.
                    text = tracks.astype(str)
                    tracks = np.where(text == "", "", np.strings.add(f"{number}/", text))
                recordings = np.full(len(batch), place.as_posix())
                yield replace(batch, labels=labels, tracks=tracks, recordings=recordings)

    def _file(self, path: Path, part: tuple[int, int] = (0, 1)) -> Iterator[Batch]:
        options = self._options
        with faults_in(path), _damage_named(path), ExitStack() as files:
            table = _open(path, files, options, self.cells, self._whole)
            values, done = options.values, 0
            radians = options.radians or names_radians(table.notes.get("aspects", ""))
            for block in table.blocks:
                with faults_in(path, done):
                    values = values or evident_values(block.numbers)
                    profiles = to_profiles(block.numbers, values)
                    roles = {
                        str(role): convert(role, held, table.classes)
                        for role, held in block.roles.items()
                    }
                _check_cells(profiles.shape[1], self.cells)
                self.cells = profiles.shape[1]
                self.notes = table.notes | {"values": MEANINGS[values]}
                if options.label is not None:
                    roles["labels"] = np.full(len(profiles), options.label)
                    self.notes["labels"] = "given by --label"
                if radians and "aspects" in roles:
                    roles["aspects"] = np.degrees(roles["aspects"])
                    self.notes["aspects"] += ", in radians"
                done += len(profiles)
                self.progress = (part[0] + block.progress) / part[1]
                yield Batch(profiles, **roles)


@contextmanager
def faults_in(path: Path, first_row: int = 0) -> Iterator[None]:
    """Make an error name its file, and count its row from the start of that file."""
    try:
        yield
    except InputError as error:
        if error.row is not None:
            error.row += first_row
        row = "" if error.row is None else f"row {error.row}: "
        error.args = (f"{path}: {row}{error.cause}",)
        raise


def _names_labels(options: ReadOptions) -> bool:
    return bool({options.label, options.labels, options.label_columns} - {None, NOTHING})


def _folder_labels(batch: Batch, path: Path, folder: str) -> Array:
    if batch.labels is not None and (batch.labels.astype(str) != folder).any():
        raise InputError(
            f"{path}: its own labels differ from the name of its folder. Add --labels none to "
            "use the folders, or --labels NAME or --label-columns to use the files"
        )
    return np.full(len(batch), folder)


def _check_cells(cells: int, expected: int | None) -> None:
    if expected is not None and cells != expected:
        raise InputError(
            f"read this way a profile has {cells} cells, where {expected} are expected. "
            "Check --profiles-in, --label-columns and --skip-columns"
        )
    check_length(cells)


def _recordings(folder: Path) -> list[Path]:
    def is_data(path: Path) -> bool:
        hidden = any(part.startswith((".", "__", "~$")) for part in path.relative_to(folder).parts)
        prose = path.stem.casefold() in ("readme", "license", "licence", "notes")
        return path.suffix.lower() in _SUFFIXES and not hidden and not prose and path.is_file()

    def natural(path: Path) -> list[str]:
        return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]

    # rglob alone would not enter a class folder that is a link.
    entries = [p for top in folder.iterdir() for p in (top.rglob("*") if top.is_dir() else [top])]
    if paths := sorted(filter(is_data, entries), key=natural):
        return paths
    raise InputError(f"{folder}: it holds no files that end in {', '.join(_SUFFIXES)}")


def _open(
    path: Path, files: ExitStack, options: ReadOptions, cells: int | None, whole: bool
) -> Table:
    suffix = path.suffix.lower()
    if suffix in _SPREADSHEETS:
        raise InputError("workbooks are not read: save the sheet as CSV UTF-8")
    if suffix in _ARRAYS:
        return array_table(list(_variables(path, suffix, files)), options, cells, whole)
    return text_table(path, files, options, cells)


def _variables(path: Path, suffix: str, files: ExitStack) -> Iterator[Variable]:
    # SciPy and h5py take longer to import than a small file takes to read.
    if suffix == ".mat":
        from echosphere.files.arrays.matlab_file import mat_variables

        return mat_variables(path, files)
    if suffix in _HDF5:
        from echosphere.files.arrays.hdf5_file import hdf5_variables

        return hdf5_variables(path, files)
    from echosphere.files.arrays.numpy_file import npy_variables, npz_variables

    return (npy_variables if suffix == ".npy" else npz_variables)(path, files)


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            "its text is not in the expected encoding. Save it as UTF-8, or add "
            "--encoding with a name such as utf-16, gb18030 or cp1252. Binary files must end in "
            f"{', '.join(_ARRAYS)}"
        ) from None
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:
        # The libraries behind these formats raise errors of nearly every type on a damaged file.
        raise InputError(
            f"it is damaged, or is not a {path.suffix or 'text'} file ({error})"
        ) from error
