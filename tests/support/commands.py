"""Running the `echosphere` command inside the test's process, which spares its imports."""

import csv
import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from echosphere_service.cli.app import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def attempt(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            return Outcome(stop.code, out.getvalue(), err.getvalue())


def run(*arguments):
    outcome = attempt(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome


def refusal(*arguments):
    """The one line with which the command fails."""
    outcome = attempt(*arguments)
    assert outcome.status == 1 and outcome.err.count("error: ") == 1, outcome
    return outcome.err.splitlines()[-1]


def read_decisions(path):
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))
