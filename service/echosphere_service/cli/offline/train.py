"""`echosphere train`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from echosphere.files.options import NOTHING, ReadOptions
from echosphere_service.cli.model_settings import (
    Assignments,
    FalseRejectRate,
    FrameDegrees,
    Insist,
    say_if_unsupported,
    settings_from,
)
from echosphere_service.cli.reading import EXTRAS, EchoFile, Trained, read_whole, reads_files
from echosphere_service.cli.terminal import console, progress_bar, say, table

if TYPE_CHECKING:
    from rich.table import Table

_MOST_GAPS_SHOWN = 3

Detect = Annotated[
    bool, typer.Option("--detect", help="The echoes are long windows with one target each.")
]


@reads_files
def train(
    file: EchoFile,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    extend: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Go on from this model.")
    ] = None,
    calibrate: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Measure the rejection threshold on another recording."),
    ] = None,
    negatives: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Echoes of no class, such as clutter.")
    ] = None,
    frame_degrees: FrameDegrees = None,
    false_reject_rate: FalseRejectRate = None,
    assignments: Assignments = None,
    insist: Insist = False,
    detect: Detect = False,
    learn_encoder: Annotated[
        bool,
        typer.Option("--learn-encoder", help="Also train a small network. Needs the deep extra."),
    ] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Learn a model from labelled echoes."""
    from echosphere.evaluation.advice import advise_quickly
    from echosphere.files.reader import faults_in
    from echosphere.output import check_output
    from echosphere.recognition.recognizer import Recognizer

    check_output(out, file, calibrate, negatives)
    settings = settings_from(
        assignments, frame_degrees=frame_degrees, false_reject_rate=false_reject_rate
    )
    model = Recognizer(**settings.model_dump())
    if extend:
        with faults_in(extend):
            model = Recognizer.load(extend)
        if settings.model_fields_set:
            model.configure(**settings.model_dump(exclude_unset=True))

    trained = Trained.of(model)
    echoes, as_read = read_whole(file, reading, trained, windows=detect)
    if trained.is_new:
        model.set_params(reading=as_read)
    with progress_bar("Learning"), faults_in(file):
        given = echoes.profiles, echoes.labels, echoes.aspects, echoes.tracks
        model.apply(
            update := model.plan_learn(
                *given, cell_metres=echoes.cell_metres, detect=detect, insist=insist
            )
        )
    learned = echoes
    if negatives:
        unlabelled = replace(reading, labels=NOTHING)
        echoes, _ = read_whole(
            negatives,
            unlabelled,
            Trained.of(model),
            labelled=False,
            may_lack=EXTRAS,
            windows=detect,
        )
        with progress_bar("Learning negatives"), faults_in(negatives):
            model.learn_negatives(echoes.profiles, cell_metres=echoes.cell_metres, detect=detect)
    if learn_encoder:
        with progress_bar("Training the encoder") as show:
            model.learn_encoder(progress=lambda done: show(done, f"{done:.0%}"))
    if calibrate:
        echoes, _ = read_whole(
            calibrate, reading, Trained.of(model), may_lack=EXTRAS, windows=detect
        )
        with progress_bar("Calibrating"), faults_in(calibrate):
            given = echoes.profiles, echoes.labels, echoes.aspects, echoes.tracks
            model.calibrate(*given, cell_metres=echoes.cell_metres, detect=detect)
    model.save(out)
    facts = model.describe()
    console().print(class_table(facts["classes"]))
    if extend:
        say(f"New classes: {', '.join(map(str, update.summary['created'])) or 'none'}")
    count = len(facts["classes"])
    say(f"Wrote {out}: {count} class{'es' * (count != 1)}, calibration {facts['calibration']}")
    say_if_unsupported(facts)
    # An extension says little about the classes learned before, and `detect` needs a free position.
    if not extend and not detect:
        with progress_bar("Trying level and position"):
            advice = advise_quickly(learned, model.settings)
        if advice:
            say(str(advice))


def class_table(classes: list[dict[str, Any]]) -> "Table":
    """The classes of a model's description."""
    rows = [(c["label"], _gaps(c), f"{c['samples']:,}", c["frames"]) for c in classes]
    return table(("class", "aspect gaps", "samples kept", "frames"), rows, words=2)


def _gaps(described: dict[str, Any]) -> str:
    if not any(described["aspect_coverage"]):
        return "no aspects"
    gaps = [f"{start:g}–{end:g}°" for start, end in described["aspect_gaps"]]
    more = len(gaps) - _MOST_GAPS_SHOWN
    return ", ".join(gaps[:_MOST_GAPS_SHOWN]) + f" and {more} more" * (more > 0) or "none"
