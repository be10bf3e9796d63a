"""`echosphere explain`"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from echosphere.errors import InputError
from echosphere.files.options import ReadOptions
from echosphere_service.cli.online.connection import AsJson, Url, connect
from echosphere_service.cli.reading import Trained, reads_files
from echosphere_service.cli.terminal import console, say, say_facts, table

if TYPE_CHECKING:
    from echosphere.files.batch import Batch

_REASONS = {
    "unlike": "it is unlike every class",
    "too_noisy": "it is too noisy to tell",
    "aspect_not_covered": "no class has been learned at this aspect",
    "negative": "it is most like the negative examples",
}
_TABLES = {
    "classes": (
        "The best classes",
        {"label": "", "probability": ".3f", "score": ".3f", "aspect": ".1f"},
    ),
    "samples": (
        "The stored samples that it matched",
        {"label": "", "track": "", "aspect": ".1f", "version": "", "distance": ".3f"},
    ),
    "cells": (
        "The cells that disagree most",
        {
            "channel": "",
            "cell": "",
            "echo_db": ".1f",
            "stored_db": ".1f",
            "echo": ".4g",
            "stored": ".4g",
        },
    ),
}


@reads_files
def explain(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A model file, or a model's name in the service.")
    ],
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="A file of echoes.")] = None,
    row: Annotated[int, Option(min=0, help="Which of the file's echoes, from 0.")] = 0,
    echo_id: Annotated[
        str | None, Option("--id", help="A recent echo of the service, in place of a file.")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Say why a model names or rejects one echo."""
    if (file is None) == (echo_id is None):
        raise InputError("give either a file of echoes or the --id of a recent one")
    if file is None:
        with connect(url) as client:
            found = client.explain(model, id=echo_id)
    elif url is None and (Path(model).is_file() or Path(model).suffix == ".model"):
        found = _from_file(Path(model), file, row, reading)
    else:
        with connect(url) as client:
            echo = _echo_at(file, row, reading, Trained.described(client.describe(model)))
            found = client.explain(
                model, echo.profiles[0], _first(echo.aspects), cell_metres=_first(echo.cell_metres)
            )
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        _show(found)


def _from_file(model: Path, file: Path, row: int, reading: ReadOptions) -> dict[str, Any]:
    from echosphere.files.reader import faults_in
    from echosphere.recognition.recognizer import Recognizer

    with faults_in(model):
        recognizer = Recognizer.load(model)
    echo = _echo_at(file, row, reading, Trained.of(recognizer))
    with faults_in(file, row):
        return recognizer.explain(
            echo.profiles[0], _first(echo.aspects), cell_metres=_first(echo.cell_metres)
        )


def _echo_at(file: Path, row: int, reading: ReadOptions, trained: Trained) -> "Batch":
    passed, reader = 0, trained.reader(file, reading)
    for echoes in reader:
        if row < passed + len(echoes):
            trained.say_differences(reader)
            return echoes[row - passed : row - passed + 1]
        passed += len(echoes)
    raise InputError(f"{file} has rows 0 to {passed - 1}, not {row}")


def _first(column: Any) -> float | None:
    return None if column is None or math.isnan(column[0]) else float(column[0])


def _show(found: dict[str, Any]) -> None:
    if found["nearest"] is None:
        say("Rejected: the model has learned no class yet.")
        return
    say(f"{_verdict(found)}, by version {found['version']}")
    score, p_value, least = (_text(found[n], ".3f") for n in ("score", "p_value", "threshold"))
    facts = {"reason": _REASONS[found["reason"]]} if found["rejected"] else {}
    facts |= {
        "score": f"{score}; the threshold is {least}",
        "p-value": f"{p_value}; the false-reject rate is {found['false_reject_rate']:g}",
        "SNR in dB": _text(found["snr_db"], ".1f"),
    }
    if frame := found["frame"]:
        span = "{:.1f}–{:.1f}°".format(*frame["aspects"]) if frame["aspects"] else "no aspects"
        facts["frame"] = f"{frame['label']}, {span}, {frame['samples']} samples"
    if served := found.get("served"):
        facts["at the time"] = f"{_verdict(served)}, by version {_text(served['version'], '')}"
    say_facts(facts)
    for member, (title, known) in _TABLES.items():
        formats = {name: form for name, form in known.items() if name in found[member][0]}
        rows = [
            [_text(each[name], form) for name, form in formats.items()] for each in found[member]
        ]
        say("")
        say(title)
        console().print(table(list(formats), rows))


def _verdict(decision: dict[str, Any]) -> str:
    verdict = "Rejected, and nearest to" if decision["rejected"] else "Named"
    return f"{verdict} {decision['nearest']}"


def _text(value: object, form: str) -> str:
    return "-" if value in (None, "") else format(value, form)
