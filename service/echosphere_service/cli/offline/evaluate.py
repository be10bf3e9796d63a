"""`echosphere evaluate`"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from echosphere.errors import InputError
from echosphere.files.options import NOTHING, ReadOptions
from echosphere_service.cli.model_settings import (
    Assignments,
    FalseRejectRate,
    FrameDegrees,
    Insist,
    settings_from,
)
from echosphere_service.cli.reading import EXTRAS, FILE_HELP, Trained, read_whole, reads_files
from echosphere_service.cli.terminal import console, progress_bar, say, say_facts, table

if TYPE_CHECKING:
    from echosphere.evaluation.advice import Advice
    from echosphere.evaluation.background import Background
    from echosphere.evaluation.grid import Grid
    from echosphere.evaluation.trial import Result, Trial
    from echosphere.files.batch import Batch
    from echosphere.recognition.settings import Settings


class _Side(NamedTuple):
    as_read: "Batch"
    conformed: "Batch"


@reads_files
def evaluate(
    train: Annotated[Path, typer.Argument(metavar="TRAIN", help=FILE_HELP)],
    test: Annotated[
        Path | None,
        typer.Argument(metavar="[TEST]", help="Another recording. Without it, TRAIN is split."),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A toolbox method, several with commas, or `all`."),
    ] = None,
    peers: Annotated[bool, typer.Option(help="Run scikit-learn's methods beside them.")] = True,
    report: Annotated[
        Path | None, typer.Option(metavar="HTML", help="Write a report with charts.")
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="A class to play the unknown target, or `none`."),
    ] = None,
    test_share: Annotated[
        float, typer.Option(min=0.01, max=0.99, help="The share of a split TRAIN to test on.")
    ] = 0.3,
    test_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="Takes the place of --variable for TEST.")
    ] = None,
    test_labels: Annotated[
        str | None, typer.Option(metavar="NAME", help="Takes the place of --labels for TEST.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the split and the added noise.")] = 0,
    frame_degrees: FrameDegrees = None,
    false_reject_rate: FalseRejectRate = None,
    assignments: Assignments = None,
    insist: Insist = False,
    *,
    reading: ReadOptions,
) -> None:
    """Measure the recognizer on your data, beside scikit-learn and the toolbox's methods."""
    from echosphere.evaluation.advice import advise
    from echosphere.evaluation.background import check_background
    from echosphere.evaluation.contenders import contenders
    from echosphere.evaluation.labels import named
    from echosphere.evaluation.trial import Trial
    from echosphere.output import check_output, replacing
    from echosphere.recognition.warm_up import warm_up

    check_output(report, train, test)
    settings = settings_from(
        assignments, frame_degrees=frame_degrees, false_reject_rate=false_reject_rate
    )
    chosen = contenders(",".join(method).split(",") if method else [], settings, peers, insist)
    test_reading = replace(
        reading, variable=test_variable or reading.variable, labels=test_labels or reading.labels
    )
    test = test or (train if test_variable else None)
    learned, asked, facts = _sides(train, test, reading, test_reading, settings, test_share, seed)
    training, testing = learned.conformed, asked.conformed
    trial = Trial(training, testing, _held_out(hold_out, testing), seed)
    facts["unknown"] = named(trial.unknown) if trial.unknown else "no class"

    with progress_bar("Evaluating") as show:
        warm_up()
        results = []
        for number, contender in enumerate(chosen):
            show(number / (len(chosen) + 1), contender.name)
            results.append(trial.run(contender, noise=bool(report) and not settings.vectors))
            if results[0].failure:
                raise InputError(results[0].failure)
        show(len(chosen) / (len(chosen) + 1), "level and position")
        assert results[0].closed is not None
        hits = results[0].closed.nearest == trial.truth
        known = asked.as_read[trial.is_trained]
        advice = advise(learned.as_read, known, trial.closed_groups, settings, hits)
        background = check_background(training, testing, seed, settings.vectors)
        if mismatch := trial.hint_mismatch(results[0]):
            facts["hints"] = mismatch

    say("Evaluation")
    say_facts(facts)
    _show(trial, results, background, advice)
    if report:
        from echosphere.evaluation.report.page import report as page

        with progress_bar("Drawing"), replacing(report) as draft:
            draft.write_text(page(trial, results, background, facts, advice), "utf-8")
        say(f"Wrote {report}")


def _show(
    trial: "Trial", results: list["Result"], background: "Background", advice: "Advice | None"
) -> None:
    from echosphere.evaluation import summary
    from echosphere.evaluation.labels import named

    def say_figures(lines: list[summary.Headline]) -> None:
        for share, meaning in lines:
            say(f"  {share!s:>6} {meaning} [{share.basis}]")

    recognizer = results[0]
    console().print(table(summary.METHOD_COLUMNS, map(summary.method_row, summary.ranked(results))))
    for line in summary.failures(results):
        say(line)
    if gaps := summary.gap_rows(trial, results):
        say(summary.GAP_NOTE)
        console().print(table(summary.GAP_COLUMNS, gaps))
    say("The recognizer, with counts and 95% intervals")
    for title, lines in summary.headlines(trial, recognizer).items():
        say(title)
        say_figures(lines)
    if len(unknown := summary.unknown_rejections(trial, recognizer)) > 1:
        say_figures(
            [(share, f"of {named([label])} are rejected") for label, share in unknown.items()]
        )
    _, verdict, lines = summary.background_verdict(background)
    say("Without the target")
    say_figures(lines)
    say(f"  {verdict}")
    if advice:
        console().print(table(summary.CHOICE_COLUMNS, summary.choice_rows(advice), words=2))
        say(str(advice))


def _sides(
    train: Path,
    test: Path | None,
    reading: ReadOptions,
    test_reading: ReadOptions,
    settings: "Settings",
    test_share: float,
    seed: int,
) -> tuple[_Side, _Side, dict[str, str]]:
    from echosphere.evaluation.grid import Grid
    from echosphere.evaluation.splits import split

    training, grid = _usable(train, reading, Grid(settings), EXTRAS if test else ())
    facts = {}
    if test:
        # A name that neither file has is a mistake.
        found = [extra for extra in EXTRAS if extra in training.conformed.arrays()]
        testing, _ = _usable(test, test_reading, grid, found, is_test=True)
    else:
        sides = split(training.conformed, test_share, seed)
        between = len(training.conformed) - len(sides.train) - len(sides.test)
        training, testing = (
            _Side._make(form[rows] for form in training) for rows in (sides.train, sides.test)
        )
        facts["split"] = (
            f"Whole {sides.kept_whole} stay on one side. "
            + f"Echoes next to a training run are left out, {between:,} in all. " * bool(between)
            + "A separate test file tells you more."
        )
    sizes = {
        side: f"{path.resolve().name}, {len(echoes):,} echoes of {len(set(labels))} classes"
        for side, path, (echoes, _) in (
            ("training", train, training),
            ("test", test or train, testing),
        )
        if (labels := echoes.labels) is not None
    }
    return training, testing, sizes | facts


def _usable(
    path: Path,
    reading: ReadOptions,
    grid: "Grid",
    may_lack: Collection[str],
    is_test: bool = False,
) -> tuple[_Side, "Grid"]:
    """With labels as text, so that class 1 of one file is "1" of the other."""
    import numpy as np

    from echosphere.evaluation.grid import conformed
    from echosphere.files.reader import faults_in
    from echosphere.recognition.recognizer import Recognizer

    cells, settings = grid.window_cells or grid.settings.cells, grid.settings
    trained_on = Trained(cells, settings.reading, not is_test, grid.channels, settings.vectors)
    whole, as_read = read_whole(path, reading, trained_on, may_lack=may_lack)
    grid = grid._replace(settings=settings.model_copy(update={"reading": as_read}))
    with faults_in(path):
        echoes, conforming = conformed(whole, grid)
    assert echoes.labels is not None
    labels = echoes.labels.astype(str)
    # A test file may well call its strangers "unknown", which no class can be trained as.
    trained = np.where(labels == "", "", "any") if is_test else labels
    faults = Recognizer(**grid.settings.model_dump()).find_faults(
        echoes.profiles, echoes.aspects, echoes.tracks, echoes.snr, trained
    )
    if faults:
        raise InputError(f"{path}: row {min(faults)}: {faults[min(faults)]}")
    return _Side(replace(whole, labels=labels), replace(echoes, labels=labels)), conforming


def _held_out(given: list[str] | None, testing: "Batch") -> list[str] | None:
    if not given:
        return None
    assert testing.labels is not None
    # A comma separates labels, unless it is part of one.
    labels = set(testing.labels.tolist())
    names = [name for each in given for name in ([each] if each in labels else each.split(","))]
    return [name for name in names if name != NOTHING or name in labels]
