"""The options for reading a file, which every command that reads one shares."""

import inspect
from collections.abc import Callable, Collection
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import typer

from echosphere.errors import InputError
from echosphere.files.options import ON_COMMAND_LINE, ReadOptions
from echosphere_service.cli.terminal import progress_bar, say, say_facts

if TYPE_CHECKING:
    from echosphere.files.batch import Batch
    from echosphere.files.reader import EchoReader
    from echosphere.recognition.recognizer import Recognizer
    from echosphere.recognition.settings import Reading

FILE_HELP = "A MATLAB, NumPy, HDF5, Excel, Touchstone or CSV file, or a folder of them."
EchoFile = Annotated[Path, typer.Argument(metavar="FILE", help=FILE_HELP, show_default=False)]

# What one recording often has, and another lacks.
EXTRAS = ("aspects", "tracks", "ids", "sensors", "snr", "times")

# Each field of ReadOptions: what its value is called, and its help.
_ANY_FILE = {
    "variable": (
        "NAME",
        "The variable or sweep with the profiles, such as `data.fp` or `S11`. "
        "`hh,vv` makes each a channel.",
    ),
    "profiles_in": (None, "Whether each row or each column is a profile."),
    "cell_axis": ("N", "Which axis of a cube is range, from zero."),
    "channel_axis": ("N", "Which axis holds the polarisations, antennas or bands, from zero."),
    "values": (
        "KIND",
        "magnitude, power, db, signed, complex, iq, frequency, iq-frequency or vector.",
    ),
    "taper": (None, "The window on frequency samples: as the model's, or hamming for a new one."),
    "even_steps": (None, "The frequencies step evenly, though their rounding hides it."),
    "reverse": (None, "Whether to reverse the cells. By default a falling axis is reversed."),
    "magnitude_unit": (None, "The unit of a magnitude that stands beside a phase."),
    "phase_unit": (None, "The unit of that phase."),
    "cell_metres": ("SIZE", "The size of a range cell, if the file has no range axis to show it."),
    "sheet": ("NAME", "The sheet of a workbook."),
    "files": ("PATTERN", "Read only these files of a folder, such as `'*.csv'`."),
    "class_per": ("WHAT", "Name classes after each file, its prefix, folder, variable or sheet."),
    "label": ("TEXT", "One class for every echo."),
    "labels": ("NAME", "The variable, named column or second file with the labels, or `none`."),
    "aspects": ("NAME", "The same for aspects, in degrees."),
    "tracks": ("NAME", "The same for track ids."),
    "ids": ("NAME", "The same for echo ids."),
    "sensors": ("NAME", "The same for the radar that saw each echo."),
    "snr": ("NAME", "The same for each echo's SNR in dB, which is otherwise estimated."),
    "times": ("NAME", "The same for each echo's time, in seconds."),
    "radians": (None, "The aspects are in radians."),
    "label_columns": ("0,1,2", "The column of labels, or one-hot columns. From zero; -1 is last."),
    "aspect_column": ("N", "The column of aspects."),
    "track_column": ("N", "The column of track ids."),
    "skip_columns": ("0,4-6", "Columns that are not range cells, or `none`."),
}
_TEXT_FILE = {
    "separator": ("CHAR", "One character, or comma, semicolon, tab, bar or space."),
    "decimal": (None, "The decimal mark."),
    "header": (None, "Whether the first row names the columns."),
    "totals": (None, "What to do with rows called Total, Mean and the like."),
    "skip_lines": ("N", "Lines to pass over at the top."),
    "encoding": ("NAME", "Such as utf-16 or gb18030, if the text is not UTF-8."),
}


# Within one command: the file of echoes that each second file, such as `y.csv`, was read with.
_described: ContextVar[dict[Path, Path]] = ContextVar("described")


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the reading options, and pass them to the command together as `reading`."""

    @wraps(command)
    def run(**given: Any) -> None:
        copy_context().run(run_in_context, given)

    def run_in_context(given: dict[str, Any]) -> None:
        from echosphere.files.second_file import second_files
        from echosphere.output import check_output

        ON_COMMAND_LINE.set(True)
        _described.set({})
        reading = ReadOptions(**{f.name: given.pop(f.name) for f in fields(ReadOptions)})
        for path, _ in second_files(reading).values():
            check_output(given.get("out"), path)
        command(**given, reading=reading)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    offered = {f.name: _option(f.name, f.type, f.default) for f in fields(ReadOptions)}
    parameters = own + [offered[name] for name in _ANY_FILE | _TEXT_FILE]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _option(name: str, kind: Any, default: Any) -> inspect.Parameter:
    metavar, text = (_ANY_FILE | _TEXT_FILE)[name]
    flag = "--" + name.replace("_", "-")
    option = typer.Option(
        f"{flag}/--no-{name}" if kind == bool | None else flag,
        metavar=metavar,
        help=text,
        show_default=False,
        rich_help_panel="Reading text files" if name in _TEXT_FILE else "Reading files",
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


@dataclass(frozen=True)
class Trained:
    """What a model says of the files that it is to be given. One with no classes `is_new`."""

    cells: int | None = None
    reading: "Reading | None" = None
    is_new: bool = False
    channels: int | None = None
    vectors: bool = False

    @classmethod
    def of(cls, model: "Recognizer") -> Self:
        reading, vectors = model.settings.reading, model.settings.vectors
        return cls(model.cells, reading, not len(model.classes_), model.channels, vectors)

    @classmethod
    def described(cls, facts: dict[str, Any]) -> Self:
        from echosphere.recognition.settings import Settings

        reading = Settings(reading=facts["settings"].get("reading")).reading
        vectors = facts["settings"].get("features") == "vector"
        return cls(facts["cells"], reading, not facts["classes"], facts.get("channels"), vectors)

    def reader(self, path: Path, options: ReadOptions, windows: bool = False) -> "EchoReader":
        from echosphere.files.reader import EchoReader

        if self.vectors:
            options = replace(options, values=options.values or "vector")
        elif options.values == "vector" and (self.is_new or self.cells):
            raise InputError(
                "--values vector needs a model that is made with --set features=vector"
            )
        if self.is_new:
            options = replace(options, taper=options.taper or "hamming")
        like = None if self.is_new else self.reading
        return EchoReader(path, options, self.cells, windows, like, self.channels)

    def say_differences(self, reader: "EchoReader") -> None:
        now, then = reader.reading, self.reading
        if now is None or self.is_new:
            return
        if then and _in_effect(now) != _in_effect(then):
            own, its = (
                f"{r.values}, taper {r.taper}" if r.taper else r.values for r in (now, then)
            )
            say(f"It is read as {own}, which differs from the training file: {its}", True)
        if not then and now.taper:
            say(
                f"The model records no taper, and its own may differ from --taper {now.taper}", True
            )
        if now.reverse and now.axis == "falling" and not (then and then.axis):
            say(
                "The cells are reversed, as their axis falls, which may differ from the training "
                "file. If the model learned such cells as they were stored, add --no-reverse",
                True,
            )


def _in_effect(reading: "Reading") -> str:
    """Frequency samples alone have a taper, and complex cells are compared by their magnitudes."""
    return reading.taper or ("magnitude" if reading.values in ("complex", "iq") else reading.values)


def say_read(reader: "EchoReader", echoes: int, stderr: bool = True) -> None:
    size = f"{reader.channels} channels × " * (reader.channels != 1) + f"{reader.cells} cells"
    say(f"{reader.path}: {echoes:,} profile{'s' * (echoes != 1)} × {size}", stderr)
    say_facts(reader.notes, stderr)


def read_whole(
    path: Path,
    reading: ReadOptions,
    trained: Trained,
    labelled: bool = True,
    may_lack: Collection[str] = (),
    windows: bool = False,
) -> tuple["Batch", "Reading | None"]:
    """Read a file for a model, and say how it was understood. Return that with its echoes.

    `may_lack` lists options that name something which only another of the command's files needs.
    `windows` lets profiles have any length.
    """
    from echosphere.files.tables.roles import NameNotFound

    reading = _without_others_files(path, reading)
    reader = trained.reader(path, reading, windows)
    try:
        with progress_bar(f"Reading {path.name}") as show:
            echoes = reader.read(lambda share: show(share, ""))
    except NameNotFound as error:
        if error.option not in may_lack:
            raise
        without: dict[str, Any] = {error.option: None}
        return read_whole(path, replace(reading, **without), trained, labelled, may_lack, windows)
    say_read(reader, len(echoes))
    trained.say_differences(reader)
    if labelled:
        require_labels(path, echoes)
    return echoes, reader.reading


def _without_others_files(path: Path, reading: ReadOptions) -> ReadOptions:
    """A second file describes one file of echoes. It must not label the next one too."""
    from echosphere.files.second_file import second_files

    described = _described.get({})
    others: dict[str, Any] = {
        role: None
        for role, (second, name) in second_files(reading).items()
        if described.setdefault(second / (name or ""), path) != path
    }
    return replace(reading, **others)


def require_labels(path: Path, echoes: "Batch") -> None:
    if echoes.labels is None:
        per_file = "--class-per file if each file is one class, or " * path.is_dir()
        raise InputError(
            f"{path}: no labels were found. Add {per_file}--labels NAME, --labels FILE, "
            "--label-columns N or, if it holds one class, --label TEXT"
        )
