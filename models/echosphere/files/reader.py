"""The one reader of users' files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from echosphere.errors import InputError, LimitError
from echosphere.files.batch import Batch, concatenate
from echosphere.files.folder import class_of, recordings
from echosphere.files.formats import open_tables, opening
from echosphere.files.options import NOTHING, OptionError, ReadOptions, flag
from echosphere.files.second_file import SecondFile, second_files
from echosphere.files.tables.blocks import Request, Table
from echosphere.files.tables.names import RADIANS, says
from echosphere.files.tables.roles import convert
from echosphere.files.tables.values import Conversion
from echosphere.limits import MAX_CHANNELS
from echosphere.recognition.settings import Reading

_SAMPLE_ROWS, _SAMPLE_VALUES = 256, 1 << 16


def read_echoes(path: str | PathLike[str], like: Reading | None = None, **options: Any) -> Batch:
    """Every echo in a file, or in a folder with a subfolder for each class.

    `options` are the fields of `ReadOptions`, and `like` is a model's `settings.reading`. If the
    file is damaged or could mean two things, an `InputError` names the option that settles it.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/a.npy", np.full((3, 64), -20.0))
    ...     read_echoes(f"{folder}/a.npy", values="db", label="glider").profiles.shape
    (3, 64)
    """
    return EchoReader(path, ReadOptions(**options), like=like).read()


class EchoReader:
    """The echoes of a file or a folder. Iterating gives them as one `Batch` after another.

    `cells` is the length of a model's profiles, or else that of the first one read. Another is
    refused, unless its cell size is known or these are `windows` in which targets are to be found.
    The number of `channels` is held to in the same way, and never resampled.
    What the file and the options leave open is read `like` a model's training file.

    As it goes, `notes` tell the user how the file is understood, `reading` is what a model should
    remember of that, and `progress` is the share read.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        options: ReadOptions | None = None,
        cells: int | None = None,
        windows: bool = False,
        like: Reading | None = None,
        channels: int | None = None,
    ) -> None:
        self.path, self.cells, self.channels, self.progress = Path(path), cells, channels, 0.0
        self.notes: dict[str, str] = {}
        self.reading: Reading | None = None
        self._request = Request(options or ReadOptions(), cells, windows, like, channels)
        self.vectors, self._sweeps = self._request.vectors, 1

    def read(self, on_progress: Callable[[float], None] = lambda share: None) -> Batch:
        """All the echoes at once. An array is then read in one piece, which spares a copy."""
        self._request, batches = replace(self._request, whole=True), []
        for batch in self:
            batches.append(batch)
            on_progress(self.progress)
        if len(lengths := {batch.profiles.shape[-1] for batch in batches}) > 1:
            span, self.cells = f"{min(lengths):,} to {max(lengths):,} cells", max(lengths)
            if any(batch.cell_metres is None for batch in batches):
                cause = f"{self.path}: its profiles have {span}, and not all have a cell size"
                raise OptionError(cause, "cell-metres SIZE; if they share one")
            batches = [_resampled(batch, self.cells) for batch in batches]
            self.notes["lengths"] = f"{span}, resampled to the longest"
        return concatenate(batches)

    def __iter__(self) -> Iterator[Batch]:
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder")
        request, seconds = self._request, []
        for role, (path, name) in second_files(request.options).items():
            with faults_in(path):
                seconds.append(SecondFile(role, path, name, request.options))
        return self._joined(request, seconds) if seconds else self._echoes(request, [])

    def _joined(self, request: Request, seconds: list[SecondFile]) -> Iterator[Batch]:
        elsewhere: dict[str, Any] = {second.role: NOTHING for second in seconds}
        request = replace(request.with_options(**elsewhere), count=len(seconds[0].values))
        paths = [second.path for second in seconds]
        # The echoes are counted first, so that none is handed out with another's label.
        held = list(self._echoes(request, paths)) if request.whole else None
        first = next(counted := iter(held or self._echoes(request, paths)))
        count, done = len(first) + sum(map(len, counted)), 0
        for second in seconds:
            with faults_in(second.path):
                second.match(first, count, self._sweeps)
        for batch in held or self._echoes(request, paths):
            found: dict[str, Any] = {each.role: each.for_echoes(batch, done) for each in seconds}
            self.notes |= {second.role: f"the file {second.path}" for second in seconds}
            done += len(batch)
            yield replace(batch, **found)

    def _echoes(self, request: Request, second_files: list[Path]) -> Iterator[Batch]:
        if not self.path.is_dir():
            yield from self._file(self.path, request, 0, 1)
            return
        options = request.options
        with faults_in(self.path):
            places, notes = recordings(self.path, options, second_files)
        own_labels = {options.label, options.labels, options.label_columns, options.class_per}
        for number, place in enumerate(places):
            request = replace(request, cells=request.cells or self.cells, count=None)
            for batch in self._file(self.path / place, request, number, len(places)):
                labels, tracks = batch.labels, batch.tracks
                if len(place.parts) > 1 and own_labels <= {None, NOTHING}:
                    if labels is not None and (labels.astype(str) != place.parts[0]).any():
                        cause = (
                            f"{self.path / place}: its labels differ from the name of its folder"
                        )
                        raise OptionError(cause, "labels none; to use the folders", "labels NAME")
                    labels = np.full(len(batch), place.parts[0])
                    self.notes["labels"] = "the names of the folders"
                elif labels is None and len(places) > 1:
                    self.notes["labels"] = f"none; {flag('class-per file')} uses the files' names"
                if tracks is not None and len(places) > 1:
                    # Each recording numbers its own tracks.
                    text = tracks.astype(str)
                    tracks = np.where(text == "", "", np.strings.add(f"{number}/", text))
                self.notes |= notes
                origins = np.full(len(batch), place.as_posix())
                yield replace(batch, labels=labels, tracks=tracks, recordings=origins)

    def _file(self, path: Path, request: Request, number: int, of: int) -> Iterator[Batch]:
        with faults_in(path), opening(path) as files:
            for table in open_tables(path, files, request):
                label = table.label or class_of(path, request.options.class_per)
                for batch, progress in self._table(table, request, label):
                    self.progress = (number + progress) / of
                    yield batch

    def _table(
        self, table: Table, request: Request, label: str | None
    ) -> Iterator[tuple[Batch, float]]:
        options, held, done = request.options, [next(table.blocks)], 0
        self._hold_to_channels(table.channels)
        # The sample is the same rows however the file is cut into blocks.
        width, cells = held[0][0].shape[1], request.cells or self.cells
        rows = max(_SAMPLE_VALUES // width, min(_SAMPLE_ROWS, 16 * _SAMPLE_VALUES // width), 1)
        while sum(len(block[0]) for block in held) < rows and (more := next(table.blocks, None)):
            held.append(more)
        conversion = Conversion(table, np.concatenate([b[0][:rows] for b in held])[:rows], request)
        has_sizes = "cell_metres" in held[0][1] and not options.cell_metres
        if cells not in (None, conversion.cells) and not (
            has_sizes or conversion.metres or request.windows
        ):
            cause = (
                f"read this way a profile has {conversion.cells} cells, where {cells} are expected"
            )
            layout = "profiles-in WAY", "label-columns N", "skip-columns N"
            size = "cell-metres SIZE; for another cell size or window" * (not request.vectors)
            raise OptionError(cause, size, *layout)
        self.notes, self.cells, self._sweeps = table.notes, conversion.cells, table.sweeps
        self.notes |= {
            key: note
            for key, note in conversion.notes.items()
            if key != "cell size" or not has_sizes
        }
        self.reading = self.reading or conversion.reading
        if (label := label if options.label is None else options.label) is not None:
            self.notes["labels"] = f"given by {flag('label' if options.label else 'class-per')}"
        aspects = self.notes.get("aspects", "")
        if radians := aspects and (options.radians or says(aspects, RADIANS)):
            self.notes["aspects"] += ", in radians"
        for numbers, given, progress in chain(held, table.blocks):
            with faults_in(self.path, done):
                roles = {str(role): convert(role, v, table.classes) for role, v in given.items()}
                profiles = conversion(numbers)
            if label is not None:
                roles["labels"] = np.full(len(profiles), label)
            if radians:
                roles["aspects"] = np.degrees(roles["aspects"])
            if conversion.metres and not has_sizes:
                roles["cell_metres"] = np.full(len(profiles), float(conversion.metres))
            done += len(profiles)
            yield Batch(profiles, **roles), progress

    def _hold_to_channels(self, found: int) -> None:
        cause = f"read this way an echo has {found:,} channel{'s' * (found != 1)}"
        if found > MAX_CHANNELS:
            raise LimitError(f"{cause}, and at most {MAX_CHANNELS} are allowed")
        if self.channels not in (None, found):
            ways = ("channel-axis N", "variable A,B; for a variable each") * (self.channels != 1)
            raise OptionError(f"{cause}, and it must have {self.channels}", *ways)
        self.channels = found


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
    *others, own = batch.profiles.shape
    profiles = resample(np.abs(batch.profiles).reshape(-1, own), cells).reshape(*others, cells)
    return replace(batch, profiles=profiles, cell_metres=batch.cell_metres * (own / cells))
