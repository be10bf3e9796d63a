"""What `compare` and the background check cost, over the recognition that they go with."""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cli import COMMAND, usage
from benchmarks.figures import Figure, seconds_each, table
from benchmarks.protocols import AIRCRAFT, aircraft, trained
from echosphere.evaluation import compare
from echosphere.evaluation.background import check_background
from echosphere.files.batch import Batch

LOOKS = 20
SCRIPT = """
import sys, numpy as np
from echosphere import Recognizer
flight = dict(np.load(sys.argv[3]))
for path in sys.argv[1:3]:
    Recognizer.load(path).recognize(flight["profiles"], tracks=flight["tracks"])
"""


def _over(name: str, own: float, bare: float) -> Figure:
    return Figure(name, own / bare, detail=f"{own:.3f} s against {bare:.3f} s")


def _figures(folder: Path, count: int) -> Iterator[Figure]:
    train, flight = aircraft(5_000, 1), AIRCRAFT.tracks(count // LOOKS, LOOKS, seed=2)
    models = trained(train[:2_500]), trained(train)
    timed = partial(seconds_each, rounds=1, clock=time.process_time)
    name = f"{count:,} echoes"
    own = partial(compare, *models, flight.profiles, flight.labels, tracks=flight.tracks)
    seconds = timed(
        own, lambda: [model.recognize(flight.profiles, tracks=flight.tracks) for model in models]
    )
    yield _over(f"`compare` in Python, {name}, over recognising twice", *seconds)

    paths = [folder / each for each in ("a", "b", "flight.npz")]
    for model, path in zip(models, paths, strict=False):
        model.save(path)
    np.savez(paths[2], profiles=flight.profiles, labels=flight.labels, tracks=flight.tracks)
    programs = [*COMMAND, "compare", *paths], [sys.executable, "-c", SCRIPT, *paths]
    seconds = [usage(program)[1] for program in programs]
    yield _over(f"`echosphere compare`, {name}, over a script that recognises twice", *seconds)

    sides = Batch(**vars(train)), Batch(**vars(flight))
    seconds = timed(
        partial(check_background, *sides), lambda: trained(train).recognize(flight.profiles)
    )
    yield _over(f"the background check, {name}, over training and recognising once", *seconds)


def measure() -> list[Figure]:
    with TemporaryDirectory() as folder:
        return [figure for count in (200, 20_000) for figure in _figures(Path(folder), count)]


if __name__ == "__main__":
    print(table(measure()))
