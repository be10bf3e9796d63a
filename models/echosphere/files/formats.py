"""Opening a file by its suffix. Libraries are imported late, as that takes longer than a read."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from echosphere.errors import InputError
from echosphere.files.arrays.numpy_file import npy_variables, npz_variables
from echosphere.files.arrays.table import array_tables
from echosphere.files.arrays.touchstone_file import SUFFIX as TOUCHSTONE
from echosphere.files.arrays.touchstone_file import touchstone_table
from echosphere.files.arrays.variables import Variable
from echosphere.files.options import OptionError, flag
from echosphere.files.tables.blocks import Request, Table

_HDF5 = (".h5", ".hdf5", ".hdf", ".he5")
ARRAYS = (".mat", ".npy", ".npz", *_HDF5)
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TEXT = (".csv", ".tsv", ".txt", ".dat", ".asc", ".prn", ".tab")


def is_known(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in (*ARRAYS, *WORKBOOKS, *_TEXT) or bool(TOUCHSTONE.fullmatch(suffix))


def open_tables(path: Path, files: ExitStack, request: Request) -> Iterable[Table]:
    suffix, each = path.suffix.lower(), request.options.class_per
    if each in (needs := {"variable": ARRAYS, "sheet": WORKBOOKS}) and suffix not in needs[each]:
        raise InputError(f"{flag(f'class-per {each}')} is for {', '.join(needs[each])} files")
    if suffix in ARRAYS:
        return array_tables(open_variables(path, files), request)
    if request.options.channel_axis is not None:
        cause = f"{flag('channel-axis')} is for {', '.join(ARRAYS)} files"
        raise OptionError(cause, "variable A,B; in its place, to name each channel")
    if TOUCHSTONE.fullmatch(suffix):
        return [touchstone_table(path, request)]
    if suffix in WORKBOOKS:
        from echosphere.files.text.workbook import workbook_tables

        return workbook_tables(path, files, request)
    from echosphere.files.text.delimited import read_lines
    from echosphere.files.text.table import text_table

    return [text_table(read_lines(path, files, request.options), request)]


def open_variables(path: Path, files: ExitStack) -> list[Variable]:
    suffix = path.suffix.lower()
    if suffix == ".mat":
        from echosphere.files.arrays.matlab_file import mat_variables

        return mat_variables(path, files)
    if suffix in _HDF5:
        from echosphere.files.arrays.hdf5_file import hdf5_variables

        return list(hdf5_variables(path, files))
    return list((npy_variables if suffix == ".npy" else npz_variables)(path, files))


@contextmanager
def opening(path: Path) -> Iterator[ExitStack]:
    """Somewhere to keep what is opened, within which a library's error is put in plain words."""
    try:
        with ExitStack() as files:
            yield files
    except UnicodeError:
        binary = f"Binary files must end in {', '.join(ARRAYS + WORKBOOKS)}"
        remedy = "encoding NAME; such as utf-16, gb18030 or cp1252"
        raise OptionError("its text is not in the expected encoding", remedy, then=binary) from None
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:
        # The libraries behind these formats raise errors of nearly every type on a damaged file.
        kind = path.suffix or "text"
        raise InputError(f"it is damaged, or is not a {kind} file ({error})") from error
