"""The `models` commands that tune a live model, list its updates and roll it back."""

import json
from datetime import datetime
from typing import Annotated, Any

from typer import Argument, Option

from echosphere_service.cli.model_settings import changes_from, say_if_unsupported
from echosphere_service.cli.online.connection import (
    AsJson,
    Name,
    Url,
    connect,
    in_words,
    say_updated,
)
from echosphere_service.cli.terminal import console, progress_bar, say, table


def trade(
    name: Name,
    url: Url = None,
    rate: Annotated[
        list[float] | None, Option(help="A false-reject rate to try. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what each false-reject rate would buy in unknown echoes rejected."""
    with connect(url) as client:
        answer = client.trade(name, rate or None)
    if as_json:
        print(json.dumps(answer, indent=2))
        return
    rows = [
        (
            f"{point['false_reject_rate']:g}",
            "not known"
            if point["unknown_rejected"] is None
            else f"{point['unknown_rejected']:.1%}",
            "now" * (point["false_reject_rate"] == answer["false_reject_rate"]),
        )
        for point in answer["trade"]
    ]
    console().print(table(("false_reject_rate", "unknown echoes rejected", ""), rows))
    if count := max((point["unknown_echoes"] for point in answer["trade"]), default=0):
        say(f"Estimated on {count:,} stored samples, with each class in turn as the unknown one.")
    else:
        say("An estimate needs a calibrated model with three classes or more.")


def set_settings(
    name: Name,
    assignments: Annotated[list[str], Argument(metavar="SETTING=VALUE...")],
    url: Url = None,
) -> None:
    """Change settings as one update, while the model goes on deciding."""
    changes = changes_from(assignments)
    with connect(url) as client:
        say_updated(name, client.configure(name, **changes))
        say_if_unsupported(client.describe(name))


def history(
    name: Name,
    url: Url = None,
    limit: Annotated[int, Option(min=1, help="How many updates to list.")] = 20,
    before: Annotated[int | None, Option(help="Only versions below this.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the latest updates, newest first."""
    with connect(url) as client:
        answer = client.history(name, limit=limit, before=before)
    if as_json:
        print(json.dumps(answer, indent=2))
        return
    rows = [_row(**update) for update in answer["updates"]]
    console().print(table(("version", "time", "kind", "effect"), rows, words=4))
    say(f"A rollback can reach versions {answer['oldest']} to {answer['version']}.")


def _row(version: int, time: float, kind: str, **effect: Any) -> tuple[object, ...]:
    shown = (f"{fact} {in_words(value)}" for fact, value in effect.items() if value or fact == "to")
    return version, f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M:%S}", kind, "; ".join(shown)


def learn_encoder(name: Name, url: Url = None) -> None:
    """Train a small network on a model's samples, in a service that has the `deep` extra."""
    with connect(url) as client, progress_bar("Training the encoder"):
        answer = client.learn_encoder(name)
    say_updated(name, answer)


def rollback(
    name: Name,
    to: Annotated[int, Option(metavar="VERSION", help="One that `history` lists.")],
    url: Url = None,
) -> None:
    """Make a model exactly what it was at a version. This is itself a new version."""
    with connect(url) as client:
        say_updated(name, client.rollback(name, to))
