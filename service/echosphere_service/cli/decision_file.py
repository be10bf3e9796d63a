"""The decisions CSV that `predict` and `replay` write: one row per echo, in input order."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from echosphere.arrays import Array
from echosphere.files.batch import Batch
from echosphere.files.csv_writer import CsvWriter
from echosphere.output import replacing
from echosphere_service.cli.decision_tally import Tally

_NUMBERS = ("score", "p_value", "aspect", "snr_db")
_OF_TRACKS = ("nearest", "score", "state", "aspect", "probability")
_OF_TOP = {"": "top_labels", "_score": "top_scores", "_probability": "top_probabilities"}


class Sheet:
    """The decisions for one batch of echoes, which may arrive in any order."""

    def __init__(self, echoes: Batch, first_row: int, top: int = 0) -> None:
        self.echoes, self.first_row, self._top = echoes, first_row, top
        # Each echo's row in the file, and the number of the file's rows that are dealt with here.
        self.rows, self.read = first_row + np.arange(len(echoes)), len(echoes)
        self.waiting = len(echoes)
        self.faults: dict[int, str] = {}
        names = ["nearest", "rejected", *_NUMBERS, "probability", "reason"]
        if echoes.tracks is not None:
            names += [f"track_{part}" for part in _OF_TRACKS]
        self._copied = list(names)
        names += [f"top_{n}{part}" for n in range(1, top + 1) for part in _OF_TOP]
        self.columns = {name: _blank(name, len(echoes)) for name in names}

    def fill(self, rows: Array, decisions: Any, picked: Array | slice = slice(None)) -> None:
        """Give `rows` the `picked` ones of the library's or the client's decisions."""
        for name in self._copied:
            if (values := getattr(decisions, name)) is not None:
                self.columns[name][rows] = values[picked]
        for place in range(self._top):
            for part, name in _OF_TOP.items():
                self.columns[f"top_{place + 1}{part}"][rows] = getattr(decisions, name)[
                    picked, place
                ]
        self.waiting -= len(rows)

    def fail(self, row: int, cause: str) -> None:
        self.faults[row] = cause
        self.waiting -= 1


def _blank(name: str, rows: int) -> Array:
    if name == "rejected":
        return np.ones(rows, bool)
    is_number = name in _NUMBERS or name.endswith(("_score", "_aspect", "probability"))
    return np.full(rows, np.nan, np.float32) if is_number else np.full(rows, None, object)


class DecisionFile:
    """Writes finished sheets, and counts what they say."""

    def __init__(self, stream: TextIO, with_errors: bool, tally: Tally) -> None:
        self._writer, self._with_errors = CsvWriter(stream), with_errors
        self._tally = tally
        self.read = self.rows = self._faults = 0

    def write(self, sheet: Sheet) -> None:
        echoes, decided = sheet.echoes, sheet.columns
        label = np.where(decided["rejected"], np.array(None), decided["nearest"])
        columns = {
            "row": sheet.rows,
            "file": echoes.recordings,
            "id": echoes.ids,
            "track": echoes.tracks,
            "time": echoes.times,
            "true_label": echoes.labels,
            "label": label,
            **decided,
        }
        if self._with_errors:
            columns["error"] = np.array([sheet.faults.get(row) for row in range(len(echoes))])
        self._writer.write({name: held for name, held in columns.items() if held is not None})

        self.read += sheet.read
        self.rows += len(echoes)
        self._faults += len(sheet.faults)
        usable = np.delete(np.arange(len(echoes)), list(sheet.faults))
        truth = None if echoes.labels is None else echoes.labels[usable]
        self._tally.add(decided["nearest"][usable], decided["rejected"][usable], truth)
        if echoes.aspects is not None:
            self._tally.hints.add(echoes.aspects, decided["aspect"], decided["rejected"])

    def summary(self) -> dict[str, str]:
        facts = self._tally.facts()
        if self._faults:
            facts["unusable"] = f"{self._faults:,}; the error column says why"
        return facts


@contextmanager
def decision_file(
    out: Path | None, with_errors: bool, classes: Iterable[object] | None, learning: bool = False
) -> Iterator[DecisionFile]:
    """Write to standard output, or to a file that appears only when it is complete."""
    with ExitStack() as files:
        stream = sys.stdout
        if out is not None:
            # Without a byte-order mark, Excel garbles every label that is not ASCII.
            draft = files.enter_context(replacing(out))
            stream = files.enter_context(draft.open("w", encoding="utf-8-sig", newline=""))
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
        yield DecisionFile(stream, with_errors, Tally(classes, learning))
