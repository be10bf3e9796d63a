"""`echosphere models`: the life of a model in a running service."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from echosphere.files.options import NOTHING, ReadOptions
from echosphere_service.cli.model_settings import (
    Assignments,
    FalseRejectRate,
    FrameDegrees,
    Insist,
    say_if_unsupported,
    settings_from,
)
from echosphere_service.cli.offline.train import Detect, class_table
from echosphere_service.cli.online import tuning
from echosphere_service.cli.online.connection import AsJson, Name, Url, connect, say_updated
from echosphere_service.cli.reading import EchoFile, Trained, read_whole, reads_files
from echosphere_service.cli.terminal import console, say, say_facts, table

app = typer.Typer(no_args_is_help=True, help="Manage the models of a running service.")


@app.command("list")
def list_models(url: Url = None) -> None:
    """List the models."""
    with connect(url) as client:
        columns = ("name", "version", "partitions", "backlog")
        console().print(table(columns, [[*map(model.get, columns)] for model in client.models()]))


@app.command()
def create(
    name: Name,
    url: Url = None,
    partitions: Annotated[int | None, Option(help="Streams that workers can share.")] = None,
    frame_degrees: FrameDegrees = None,
    false_reject_rate: FalseRejectRate = None,
    assignments: Assignments = None,
) -> None:
    """Make an empty model."""
    settings = settings_from(
        assignments, frame_degrees=frame_degrees, false_reject_rate=false_reject_rate
    )
    with connect(url) as client:
        made = client.create(name, partitions=partitions, **settings.model_dump(exclude_unset=True))
    say(f"{name} is at version {made['version']}")


@app.command()
def describe(name: Name, url: Url = None, as_json: AsJson = False) -> None:
    """Show a model's classes, frames and aspect gaps."""
    with connect(url) as client:
        facts = client.describe(name)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    sizes = ("channels", "cells") if (facts.get("channels") or 1) > 1 else ("cells",)
    shown = ("name", "version", *sizes, "samples", "negatives", "calibration", "backlog")
    say_facts({fact: str(facts[fact]) for fact in shown})
    console().print(class_table(facts["classes"]))
    say_if_unsupported(facts)


@app.command()
@reads_files
def learn(
    name: Name,
    file: EchoFile,
    url: Url = None,
    negative: Annotated[bool, Option("--negative", help="These are of no class.")] = False,
    insist: Insist = False,
    detect: Detect = False,
    *,
    reading: ReadOptions,
) -> None:
    """Teach a model a file, as one update."""
    if negative:
        reading = replace(reading, labels=NOTHING, aspects=NOTHING, tracks=NOTHING)
    with connect(url) as client:
        trained = Trained.described(client.describe(name))
        echoes, as_read = read_whole(file, reading, trained, labelled=not negative, windows=detect)
        # Recording it takes a version, so a file of plain range cells goes without.
        plain = ("vector",) if trained.vectors else ("magnitude", "complex")
        is_plain = as_read and as_read.values in plain and not as_read.reverse
        if trained.is_new and as_read and (trained.reading or not is_plain):
            client.configure(name, reading=as_read.model_dump())
        if echoes.labels is None:
            answer = client.learn_negatives(
                name, echoes.profiles, cell_metres=echoes.cell_metres, detect=detect
            )
        else:
            answer = client.learn(
                name,
                echoes.profiles,
                echoes.labels,
                echoes.aspects,
                echoes.tracks,
                cell_metres=echoes.cell_metres,
                detect=detect,
                insist=insist,
            )
    say_updated(name, answer)


@app.command()
@reads_files
def calibrate(
    name: Name, file: EchoFile, url: Url = None, detect: Detect = False, *, reading: ReadOptions
) -> None:
    """Measure the rejection threshold on a recording that the model has not learned."""
    with connect(url) as client:
        trained = Trained.described(client.describe(name))
        echoes, _ = read_whole(file, reading, trained, windows=detect)
        assert echoes.labels is not None
        answer = client.calibrate(
            name,
            echoes.profiles,
            echoes.labels,
            echoes.aspects,
            echoes.tracks,
            cell_metres=echoes.cell_metres,
            detect=detect,
        )
    say_updated(name, answer)


@app.command()
def unlearn(
    name: Name,
    url: Url = None,
    version: Annotated[int | None, Option(help="Remove what this update added.")] = None,
    label: Annotated[str | None, Option(help="Remove this class.")] = None,
) -> None:
    """Remove one update's samples, or a class."""
    with connect(url) as client:
        say_updated(name, client.unlearn(name, version=version, label=label))


app.command()(tuning.trade)
app.command("set")(tuning.set_settings)
app.command()(tuning.learn_encoder)
app.command()(tuning.history)
app.command()(tuning.rollback)


@app.command()
def export(
    name: Name,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    url: Url = None,
    version: Annotated[int | None, Option(help="An earlier version, from `history`.")] = None,
) -> None:
    """Save a model as a file."""
    from echosphere.output import replacing

    with connect(url) as client, replacing(out) as draft:
        draft.write_bytes(client.export_model(name, version))
    say(f"Wrote {out}", stderr=True)


@app.command("import")
def import_model(
    name: Name, file: Annotated[Path, Argument(metavar="MODEL")], url: Url = None
) -> None:
    """Make or replace a model from a file."""
    with connect(url) as client:
        say_updated(name, client.import_model(name, file.read_bytes()))


@app.command()
def delete(
    name: Name,
    url: Url = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Remove a model with its waiting echoes, decisions and dead letters."""
    if not yes:
        typer.confirm(f"Delete {name!r} for good?", abort=True)
    with connect(url) as client:
        client.delete(name)
    say(f"Deleted {name}")
