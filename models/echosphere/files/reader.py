"""The one reader of users' files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.batch import Batch, concatenate
from echosphere.files.folder import class_of, recordings
from echosphere.files.formats import open_tables, opening
from echosphere.files.options import NOTHING, OptionError, ReadOptions, as_typed
from echosphere.files.second_file import SecondFile, second_files
from echosphere.files.tables.axes import cell_size, fitting_axis
from echosphere.files.tables.blocks import Request, Table, check_length
from echosphere.files.tables.roles import convert, names_radians
from echosphere.files.tables.suspects import refuse_profiles_in_columns
from echosphere.files.tables.values import MEANINGS, evident_values, paired, to_profiles

_MOST_FILES_NAMED = 5


def read_echoes(path: str | PathLike[str], **options: Any) -> Batch:
    """Every echo in a file, or in a folder with a subfolder for each class.

    Parameters
    ----------
    path
        MATLAB, NumPy, HDF5, Excel, Touchstone or delimited text.
    **options
        The fields of `ReadOptions`, for what the file cannot say itself.

    Returns
    -------
    Batch
        Profiles (echoes, cells), and the labels, aspects, tracks and cell size that were found.

    Raises
    ------
    InputError
        If the file is damaged or could mean two things. It names the option that settles it.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     np.savez(f"{folder}/a.npz", hrrp=np.full((3, 64), -20.0), range=0.15 * np.arange(64))
    ...     echoes = read_echoes(f"{folder}/a.npz", values="db", label="glider")
    >>> echoes.profiles.shape, echoes.cell_metres.round(2).tolist()
    ((3, 64), [0.15, 0.15, 0.15])
    """
    return EchoReader(path, ReadOptions(**options)).read()


class EchoReader:
    """The echoes of a file or a folder. Iterating gives them as one `Batch` after another.

    Parameters
    ----------
    path, options
        As for `read_echoes`.
    cells
        The length of a model's profiles, or else that of the first one read. It helps to tell
        rows from columns. Another length is refused, unless its cell size is known.
    windows
        Whether the profiles are range windows of any length, in which targets are to be found.

    Attributes
    ----------
    notes : dict
        How the file is being understood, for the user to check.
    progress : float
        The share read so far.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/a.npy", np.ones((10_000, 64)))
    ...     [len(batch) for batch in EchoReader(f"{folder}/a.npy")]
    [8192, 1808]
    """

    def __init__(
        self,
        path: str | PathLike[str],
        options: ReadOptions | None = None,
        cells: int | None = None,
        windows: bool = False,
    ) -> None:
        self.path = Path(path)
        self.notes: dict[str, str] = {}
        self.progress = 0.0
        self.cells = cells
        self._request = Request(options or ReadOptions(), cells, windows=windows)
        self._sweeps = 1

    def read(self, on_progress: Callable[[float], None] = lambda share: None) -> Batch:
        """All the echoes at once. An array is then read in one piece, which spares a copy."""
        self._request, batches = replace(self._request, whole=True), []
        for batch in self:
            batches.append(batch)
            on_progress(self.progress)
        lengths = {batch.profiles.shape[1] for batch in batches}
        if len(lengths) > 1 and all(batch.cell_metres is not None for batch in batches):
            self.cells = max(lengths)
            batches = [_resampled(batch, self.cells) for batch in batches]
            self.notes["lengths"] = f"from {min(lengths):,} cells up, resampled to the longest"
        elif len(lengths) > 1:
            raise OptionError(
                f"{self.path}: its profiles have {min(lengths):,} to {max(lengths):,} cells, and "
                "not all have a cell size. If they share one, add --cell-metres SIZE"
            )
        return concatenate(batches)

    def __iter__(self) -> Iterator[Batch]:
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder")
        request, seconds = self._request, []
        for role, (path, name) in second_files(request.options).items():
            with faults_in(path):
                seconds.append(SecondFile(role, path, name, request.options))
        if not seconds:
            return self._echoes(request, [])
        elsewhere: dict[str, Any] = {second.role: NOTHING for second in seconds}
        options = replace(request.options, **elsewhere)
        return self._joined(
            replace(request, options=options, count=len(seconds[0].values)), seconds
        )

    def _joined(self, request: Request, seconds: list[SecondFile]) -> Iterator[Batch]:
        # The echoes are counted first, so that none is handed out with another's label.
        paths = [second.path for second in seconds]
        held = list(self._echoes(request, paths)) if request.whole else None
        counted = iter(held or self._echoes(request, paths))
        first = next(counted)
        count, done = sum(map(len, chain([first], counted))), 0
        for second in seconds:
            with faults_in(second.path):
                second.match(first, count, self._sweeps)
        for batch in held or self._echoes(request, paths):
            found: dict[str, Any] = {}
            for second in seconds:
                with faults_in(second.path):
                    found[second.role] = second.for_echoes(batch, done)
                self.notes[second.role] = f"the file {second.path}"
            done += len(batch)
            yield replace(batch, **found)

    def _echoes(self, request: Request, second_files: list[Path]) -> Iterator[Batch]:
        if not self.path.is_dir():
            yield from self._file(self.path, request, 0, 1)
            return
        options = request.options
        with faults_in(self.path):
            places, passed = recordings(self.path, options.files, second_files)
        own_labels = {options.label, options.labels, options.label_columns, options.class_per}
        for number, place in enumerate(places):
            request = replace(request, cells=request.cells or self.cells, count=None)
            for batch in self._file(self.path / place, request, number, len(places)):
                labels, tracks = batch.labels, batch.tracks
                if len(place.parts) > 1 and own_labels <= {None, NOTHING}:
                    labels = _folder_labels(batch, self.path / place, place.parts[0])
                    self.notes["labels"] = "the names of the folders"
                elif labels is None and len(places) > 1:
                    self.notes["labels"] = as_typed("none; --class-per file uses the files' names")
                if tracks is not None and len(places) > 1:
                    # Each recording numbers its own tracks.
                    text = tracks.astype(str)
                    tracks = np.where(text == "", "", np.strings.add(f"{number}/", text))
                self.notes["files"] = f"{len(places):,}, such as {place}"
                if passed:
                    self.notes["passed over"] = _some(passed)
                origins = np.full(len(batch), place.as_posix())
                yield replace(batch, labels=labels, tracks=tracks, recordings=origins)

    def _file(self, path: Path, request: Request, number: int, of: int) -> Iterator[Batch]:
        options = request.options
        with faults_in(path), opening(path) as files:
            for table in open_tables(path, files, request):
                label = table.label or class_of(path, options.class_per)
                self.notes, self._sweeps = dict(table.notes), table.sweeps
                for batch, progress in self._table(table, request, label):
                    self.progress = (number + progress) / of
                    yield batch

    def _table(
        self, table: Table, request: Request, label: str | None
    ) -> Iterable[tuple[Batch, float]]:
        options, done = request.options, 0
        label = label if options.label is None else options.label
        radians = options.radians or names_radians(table.notes.get("aspects", ""))
        for block in table.blocks:
            with faults_in(self.path, done):
                numbers = paired(block.numbers, options.values)
                cells = numbers.shape[1]
                if not done:
                    check_length(cells)
                    values = evident_values(numbers, options.values, table)
                    axis = fitting_axis(table.axes, values.endswith("frequency"), cells)
                descends = axis is not None and axis.step < 0
                profiles = to_profiles(numbers[:, ::-1] if descends else numbers, values)
                roles = {str(r): convert(r, held, table.classes) for r, held in block.roles.items()}
            self.notes["values"] = MEANINGS[values]
            if label is not None:
                roles["labels"] = np.full(len(profiles), label)
                given = "--label" if options.label else f"--class-per {options.class_per}"
                self.notes["labels"] = as_typed(f"given by {given}")
            if radians and "aspects" in roles:
                roles["aspects"] = np.degrees(roles["aspects"])
                self.notes["aspects"] = table.notes["aspects"] + ", in radians"
            if options.cell_metres or (axis and "cell_metres" not in roles):
                metres = options.cell_metres or cell_size(axis, cells)  # type: ignore[arg-type]
                roles["cell_metres"] = np.full(len(profiles), float(metres))
                source = f"from {axis.name}" if axis and not options.cell_metres else "as given"
                self.notes["cell size"] = f"{metres:.4g} m, {source}"
            if not done:
                if table.rows_assumed and cells != request.cells and not request.windows:
                    refuse_profiles_in_columns(profiles)
                if "cell_metres" not in roles and not request.windows:
                    _check_cells(cells, request.cells or self.cells)
            self.cells, done = cells, done + len(profiles)
            yield Batch(profiles, **roles), block.progress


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


def _resampled(batch: Batch, cells: int) -> Batch:
    """Magnitudes of the same range windows in more cells, each smaller in proportion."""
    from echosphere.profiles.resampling import resample

    assert batch.cell_metres is not None
    sizes = batch.cell_metres * (batch.profiles.shape[1] / cells)
    return replace(batch, profiles=resample(np.abs(batch.profiles), cells), cell_metres=sizes)


def _some(places: list[Path]) -> str:
    more = len(places) - _MOST_FILES_NAMED
    return ", ".join(p.as_posix() for p in places[:_MOST_FILES_NAMED]) + f" and {more:,} more" * (
        more > 0
    )


def _folder_labels(batch: Batch, path: Path, folder: str) -> Array:
    if batch.labels is not None and (batch.labels.astype(str) != folder).any():
        raise OptionError(
            f"{path}: its own labels differ from the name of its folder. Add --labels none to "
            "use the folders, or --labels NAME or --label-columns to use the files"
        )
    return np.full(len(batch), folder)


def _check_cells(cells: int, expected: int | None) -> None:
    if expected is not None and cells != expected:
        raise OptionError(
            f"read this way a profile has {cells} cells, where {expected} are expected. If it has "
            "another cell size or window length, add --cell-metres SIZE. Otherwise check "
            "--profiles-in, --label-columns and --skip-columns"
        )
