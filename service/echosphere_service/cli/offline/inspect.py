"""`echosphere inspect`"""

from pathlib import Path
from typing import Annotated

import typer

from echosphere.files.options import ReadOptions
from echosphere_service.cli.reading import EchoFile, Trained, reads_files, say_read
from echosphere_service.cli.terminal import console, progress_bar, say, table

_MOST_CLASSES_SHOWN = 40


@reads_files
def inspect(
    file: EchoFile,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Also draw it, as .png, .svg or .pdf.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="MODEL", help="Read it for this model, and check its aspects."
        ),
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Show and plot what is read from a file, before trusting it."""
    from echosphere.files.reader import EchoReader, faults_in
    from echosphere.files.survey import Survey, sparkline
    from echosphere.output import check_output
    from echosphere.recognition.aspects import HintCheck

    check_output(plot, file, model)
    recognizer, hints = None, HintCheck()
    if model:
        from echosphere.recognition.recognizer import Recognizer

        with faults_in(model):
            recognizer = Recognizer.load(model)
    reader = (
        Trained.of(recognizer).reader(file, reading) if recognizer else EchoReader(file, reading)
    )
    survey = Survey(reader.vectors)
    with progress_bar(f"Reading {file.name}") as show:
        for echoes in reader:
            if recognizer and echoes.aspects is not None:
                with faults_in(file, survey.echoes):
                    found = recognizer.recognize(
                        echoes.profiles, echoes.aspects, cell_metres=echoes.cell_metres
                    )
                hints.add(echoes.aspects, found.aspect, found.rejected)
            survey.add(echoes)
            show(reader.progress, f"{survey.echoes:,} echoes")
    reader.notes |= survey.facts()
    if mismatch := hints.mismatch():
        reader.notes["hints"] = mismatch
    say_read(reader, survey.echoes, stderr=False)

    screen, shown = console(), sorted(survey.counts)[:_MOST_CLASSES_SHOWN]
    drawn = "█".encode(screen.encoding, "ignore") != b""
    width = max(16, screen.width - 22 - max(len(str(label)) for label in [*shown, "no label"]))
    rows = [
        (
            label or "no label",
            sparkline(survey.first[label], width, blocks=drawn),
            f"{survey.counts[label]:,}",
        )
        for label in shown
    ]
    screen.print(table(("class", "its first profile", "echoes"), rows, words=2))
    if len(survey.counts) > len(shown):
        say(f"and {len(survey.counts) - len(shown):,} more classes")
    if plot:
        from echosphere.files.survey_plot import plot_survey

        plot_survey(survey, plot)
        say(f"Wrote {plot}")
