"""`echosphere compare`"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from echosphere.errors import InputError
from echosphere.files.options import ReadOptions
from echosphere_client.errors import ServiceError, Unauthorized
from echosphere_service.cli.online.connection import Url, connect
from echosphere_service.cli.reading import EchoFile, Trained, read_whole, reads_files
from echosphere_service.cli.terminal import console, progress_bar, say, say_facts, table

if TYPE_CHECKING:
    from echosphere.evaluation import Change, Comparison
    from echosphere.recognition.recognizer import Recognizer

_COLUMNS = ("of", "A", "B", "gained", "lost", "p", "B is")
_CONCLUSIONS = {
    "better": "B is better than A, beyond chance.",
    "worse": "B is worse than A, beyond chance.",
    "unclear": "The difference between A and B is within chance on this recording.",
    "same": "A and B get the same echoes right.",
}


@reads_files
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A model file, or a served model's name.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The model that might replace it.")],
    file: EchoFile,
    url: Url = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Run two models on a labelled file: what got better, what got worse, and what is chance."""
    from echosphere import evaluation
    from echosphere.files.reader import faults_in

    (first, first_origin), (second, second_origin) = _model(a, url), _model(b, url)
    echoes, as_read = read_whole(file, reading, Trained.of(first if first.cells else second))
    of_b = replace(Trained.of(second if second.cells else first), cells=echoes.profiles.shape[-1])
    next(iter(other := of_b.reader(file, reading)))
    if other.reading != as_read:
        raise InputError(
            f"{file}: A reads it with {as_read}, and B with {other.reading}. Add --values, --taper "
            "or --reverse to give both the same profiles, or run `predict` with each"
        )
    with progress_bar("Comparing"), faults_in(file):
        found = evaluation.compare(
            first,
            second,
            echoes.profiles,
            echoes.labels,
            echoes.aspects,
            echoes.tracks,
            sensors=echoes.sensors,
            snr_db=echoes.snr,
            cell_metres=echoes.cell_metres,
            recordings=echoes.recordings,
        )
    models = {"A": first_origin, "B": second_origin}
    if as_json:
        changes = {
            "decided": _with_verdict(found.decided),
            "parts": [*map(_with_verdict, found.parts)],
            "classes": [*map(_with_verdict, found.classes)],
        }
        print(json.dumps({"models": models} | asdict(found) | changes, indent=2))
    else:
        _show(found, models)


def _model(name: str, url: str | None) -> tuple["Recognizer", str]:
    """A served model is downloaded, so that one version answers and the service is left alone."""
    from echosphere.files.reader import faults_in
    from echosphere.recognition.recognizer import Recognizer

    if Path(name).is_file():
        with faults_in(Path(name)):
            model = Recognizer.load(name)
        return model, f"the file {name}, at version {model.version}"
    try:
        with connect(url) as client:
            model = Recognizer.from_bytes(client.export_model(name))
    except Unauthorized:
        raise
    except ServiceError as error:
        raise InputError(
            f"{name} is not a file, and the service did not give it: {error}"
        ) from None
    return model, f"the served model {name}, at version {model.version}"


def _with_verdict(change: "Change") -> dict[str, object]:
    return asdict(change) | {"verdict": change.verdict}


def _row(change: "Change") -> tuple[str, ...]:
    shares = f"{change.a:.1%}", f"{change.b:.1%}"
    counts = f"{change.gained:,}", f"{change.lost:,}"
    p_value = "<0.001" if change.p_value < 0.001 else f"{change.p_value:.3f}"
    return change.name, f"{change.total:,}", *shares, *counts, p_value, change.verdict


def _show(found: "Comparison", models: dict[str, str]) -> None:
    knowing = {"only A": found.only_a, "only B": found.only_b, "neither": found.neither}
    say("Comparison")
    say_facts(
        models
        | {f"{who} knows": ", ".join(classes) for who, classes in knowing.items() if classes}
        | {"evidence": f"{found.groups:,} tracks, recordings or runs of echoes"}
    )
    console().print(table(("figure", *_COLUMNS), map(_row, [found.decided, *found.parts])))
    console().print(table(("class", *_COLUMNS), map(_row, found.classes)))
    say(_CONCLUSIONS[found.decided.verdict])
    for verdict in ("better", "worse"):
        names = [each.name for each in (*found.parts, *found.classes) if each.verdict == verdict]
        if names:
            say(f"B is {verdict} at: {'; '.join(names)}")
