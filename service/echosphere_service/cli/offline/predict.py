"""`echosphere predict`"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from echosphere.errors import InputError
from echosphere.files.options import ReadOptions
from echosphere.limits import MAX_CLASSES
from echosphere_service.cli.reading import EchoFile, Trained, reads_files, say_read
from echosphere_service.cli.terminal import progress_bar, say, say_facts

if TYPE_CHECKING:
    from echosphere.files.reader import EchoReader
    from echosphere.recognition.recognizer import Recognizer
    from echosphere_service.cli.decision_file import DecisionFile, Sheet

KEEP_GOING_HINT = "Add --keep-going to pass over such echoes"

DecisionsOut = Annotated[
    Path | None,
    typer.Option(metavar="CSV", help="Where to write the decisions. By default they are printed."),
]
Top = Annotated[int, typer.Option(min=0, max=MAX_CLASSES, help="Also list this many best classes.")]
KeepGoing = Annotated[
    bool,
    typer.Option("--keep-going", help="Note an unusable echo in an `error` column, and go on."),
]


@reads_files
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `train`.")],
    file: EchoFile,
    out: DecisionsOut = None,
    top: Top = 0,
    keep_going: KeepGoing = False,
    detect: Annotated[
        bool,
        typer.Option("--detect", help="These are long windows: decide on each target in them."),
    ] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Name or reject each echo in a file. Its aspects, if it has any, are taken as hints."""
    from echosphere.files.reader import faults_in
    from echosphere.output import check_output
    from echosphere.recognition.recognizer import Recognizer
    from echosphere_service.cli.decision_file import Sheet, decision_file
    from echosphere_service.cli.offline.detecting import sheet_of_targets
    from echosphere_service.cli.offline.track_spool import TrackSpool

    check_output(out, model, file)
    with faults_in(model):
        recognizer = Recognizer.load(model)
    trained = Trained.of(recognizer)
    reader = trained.reader(file, reading, detect)
    with (
        closing(TrackSpool()) as tracks,
        decision_file(out, keep_going, recognizer.classes_.tolist()) as written,
        progress_bar("Recognising") as show,
    ):
        for echoes in reader:
            with faults_in(file, written.read):
                memory = tracks.memory_for(echoes.tracks)
                if detect:
                    sheet = sheet_of_targets(
                        recognizer, echoes, written.read, memory, top, keep_going
                    )
                else:
                    sheet = Sheet(echoes, written.read, top)
                    _decide(recognizer, sheet, memory, top, keep_going)
            written.write(sheet)
            show(reader.progress, f"{written.read:,} echoes")
    say_decided(reader, written, out)
    trained.say_differences(reader)


def _decide(
    model: "Recognizer", sheet: "Sheet", memory: dict[str, bytes], top: int, keep_going: bool
) -> None:
    import numpy as np

    def recognize(rows: np.ndarray) -> None:
        e = sheet.echoes if len(rows) == len(sheet.echoes) else sheet.echoes[rows]
        found = model.recognize(
            e.profiles,
            e.aspects,
            e.tracks,
            sensors=e.sensors,
            cell_metres=e.cell_metres,
            snr_db=e.snr,
            top=top,
            track_memory=memory,
        )
        sheet.fill(rows, found)

    every = sheet.echoes
    try:
        recognize(np.arange(len(every)))
    except InputError as error:
        if error.row is None:
            raise
        if not keep_going:
            raise InputError(f"{error.cause}. {KEEP_GOING_HINT}", error.row) from None
        faults = model.find_faults(
            every.profiles,
            every.aspects,
            every.tracks,
            every.snr,
            sensors=every.sensors,
            cell_metres=every.cell_metres,
        )
        for row, cause in faults.items():
            sheet.fail(row, cause)
        if sheet.waiting:
            recognize(np.delete(np.arange(len(every)), list(faults)))


def say_decided(reader: "EchoReader", written: "DecisionFile", out: Path | None) -> None:
    say_read(reader, written.read)
    say(f"Wrote {written.rows:,} decisions" + (f" to {out}" if out else ""), stderr=out is None)
    say_facts(written.summary(), stderr=out is None)
