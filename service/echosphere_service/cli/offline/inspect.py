"""`echosphere inspect`"""

from pathlib import Path
from typing import Annotated

import typer

from echosphere.files.options import ReadOptions
from echosphere_service.cli.reading import EchoFile, reads_files, say_read
from echosphere_service.cli.terminal import console, progress_bar, say, table

_MOST_CLASSES_SHOWN = 40


@reads_files
def inspect(
    file: EchoFile,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Also draw it, as .png, .svg or .pdf.")
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Show and plot what is read from a file, before trusting it."""
    from echosphere.files.reader import EchoReader
    from echosphere.files.survey import Survey, sparkline
    from echosphere.output import check_output

    check_output(plot, file)
    reader, survey = EchoReader(file, reading), Survey()
    with progress_bar(f"Reading {file.name}") as show:
        for echoes in reader:
            survey.add(echoes)
            show(reader.progress, f"{survey.echoes:,} echoes")
    reader.notes |= survey.facts()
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
