"""Which label each echo has now, and which samples those labels hold.

It follows from the notes alone, in every process alike: of an echo's facts the newest counts, as if
the calls that are undone had never been made.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from echosphere.arrays import Bools, Int64s
from echosphere_service.review.labels.facts import (
    CALL_KINDS,
    EVICTED,
    HELD,
    NO_LABEL,
    NO_OUTCOME,
    RELEASED,
    Facts,
    Note,
    facts,
    joined,
    label_keys,
)
from echosphere_service.review.labels.scores import ACCURACY_WINDOW, score

_LISTED_CALLS = 10


def lineage(notes: Sequence[Note]) -> list[Note]:
    """The notes, oldest first, that no rollback or import has since cut off."""
    kept, through = [], float("inf")
    for note in reversed(notes):
        if note.version <= through:
            kept.append(note)
            if note.kind == "import":
                break
            if note.kind == "rollback":
                through = note.subject
    return kept[::-1]


class Ledger:
    """`taught` are the facts of the stream and of `learn` calls. Those up to `since` are ignored,
    as the notes that bear on them are no longer kept.
    """

    def __init__(self, notes: Sequence[Note], since: int = 0, taught: Sequence[bytes] = ()) -> None:
        self.notes, self.since, self._taught = lineage(notes), since, taught
        self.calls: dict[int, Note] = {}
        # The note that last made, undid or redid each call, with the latest of all at the end.
        self.moves: dict[int, Note] = {}
        self.unlearned: dict[int, int] = {}  # when each update was
        self._undone: dict[int, int] = {}  # when each call last was
        self._cleared: dict[Any, int] = {}  # when each class was last unlearned
        self._lost = [0, since]  # where the ranges of versions that were cut off start and end
        for note in self.notes:
            kind, version, subject, about, _ = note
            if kind in CALL_KINDS:
                self.calls[subject] = note
            if kind in (*CALL_KINDS, "undo", "redo") and subject in self.calls:
                self.moves.pop(subject, None)
                self.moves[subject] = note
            if kind == "undo":
                self._undone[subject] = version
            elif kind == "unlearn" and "label" in about:
                self._cleared[str(about["label"])] = version
            elif kind == "unlearn":
                self.unlearned[subject] = version
            elif kind in ("rollback", "import"):
                self._lost += [max(subject, since), version]

    def after(self, note: Note) -> "Ledger":
        return Ledger([*self.notes, note], self.since, self._taught)

    def with_taught(self, taught: Sequence[bytes]) -> "Ledger":
        return Ledger(self.notes, self.since, taught) if taught else self

    @cached_property
    def written(self) -> Facts:
        """Every fact, oldest first."""
        taught = joined(self._taught)
        taught = taught[np.searchsorted(self._lost, taught["version"]) % 2 == 0]
        rows = joined([taught, *(note.facts for note in self.notes)])
        return rows[rows["version"].argsort(kind="stable")]

    @cached_property
    def _standing(self) -> Bools:
        return self.written["version"] > _looked_up(self._undone, self.written["call"])

    @cached_property
    def _valid(self) -> Bools:
        """Standing, and not unlearned since."""
        rows = self.written
        cleared = dict(zip(label_keys(self._cleared).tolist(), self._cleared.values(), strict=True))
        end = np.maximum(
            _looked_up(cleared, rows["label"]), _looked_up(self.unlearned, rows["call"])
        )
        return np.asarray(self._standing & (rows["version"] > end) & (rows["label"] != NO_LABEL))

    @cached_property
    def _counting(self) -> Bools:
        # A label that was unlearned still hides those under it, whose samples it had replaced.
        serials = self.written["serial"]
        newest_first = np.flatnonzero(self._standing & (serials >= 0))[::-1]
        on_top = serials == HELD
        on_top[newest_first[np.unique(serials[newest_first], return_index=True)[1]]] = True
        return np.asarray(on_top & self._valid)

    @cached_property
    def current(self) -> Facts:
        """The facts that count, oldest first. Their samples are the ones that are held."""
        return self.written[self._counting]

    def facts_of(self, serials: Int64s) -> Facts:
        """The current fact about each of these echoes, with `NO_LABEL` where there is none."""
        found = facts(len(serials), serial=serials)
        _, places, rows = np.intersect1d(serials, self.current["serial"], return_indices=True)
        found[places] = self.current[rows]
        return found

    def owns(self, samples: Int64s) -> Bools:
        return np.isin(samples, self.written["sample"][self.written["owned"]])

    def holds(self, samples: Int64s) -> Bools:
        return np.isin(samples, self.current["sample"])

    def released_by(self, later: "Ledger") -> Int64s:
        """The samples that only labels keep, and that nothing holds in `later`."""
        samples = np.setdiff1d(self.current["sample"], later.current["sample"])
        return samples[self.owns(samples)]

    def may_want_back(self, samples: Int64s) -> Bools:
        """Whether each stands for a label that is hidden or undone."""
        rows = self.written
        return np.isin(samples, rows["sample"][~self._counting & (rows["serial"] >= HELD)])

    def made_by(self, call: int, *, evictions: bool = False) -> Facts:
        """What is left of a call that stands, be it hidden by a correction."""
        rows = self.written[self._valid & (self.written["call"] == call)]
        return np.asarray(rows[(rows["serial"] == EVICTED) == evictions])

    def withdrawn(self, call: int) -> Facts:
        """What a redo would state again."""
        rows = joined([self.moves[call].facts] * self.is_undone(call))
        return rows.compress((rows["call"] == call) & (rows["serial"] >= HELD))

    def shelved(self, samples: Int64s) -> Facts:
        """Each time that one of these samples went on the shelf."""
        rows = self.written[self.written["serial"] <= RELEASED]
        return rows[np.isin(rows["sample"], samples)]

    def is_undone(self, call: int) -> bool:
        return self.moves[call].kind == "undo"

    def enrolments(self) -> list[int]:
        """The calls that named groups, and still stand."""
        calls = [call for call, note in self.calls.items() if note.kind == "groups"]
        return np.intersect1d(calls, self.current["call"]).tolist()  # type: ignore[no-any-return]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The running score and the latest calls, as `/status` gives them."""
        outcomes, standing = self.current["outcome"], self.written[self._valid]
        alive = set(np.unique(standing["call"][standing["serial"] >= 0]).tolist())
        calls = (
            call for call in reversed(self.calls) if call in alive or len(self.withdrawn(call))
        )
        return {
            "score": score(outcomes[outcomes != NO_OUTCOME][-ACCURACY_WINDOW:]),
            "lessons": [self._described(call) for call in islice(calls, _LISTED_CALLS)],
        }

    def _described(self, call: int) -> dict[str, Any]:
        note, undone = self.calls[call], self.is_undone(call)
        serials = (self.withdrawn(call) if undone else self.made_by(call))["serial"]
        echoes = len(np.unique(serials[serials >= 0]))
        return {"version": call, "kind": note.kind, "echoes": echoes, "undone": undone} | note.about


def _looked_up(table: dict[int, int], keys: Int64s) -> Int64s:
    """Zero for a key that is not in the table."""
    known, values = np.array([*sorted(table.items()), (2**62, 0)], np.int64).T
    places = known.searchsorted(keys)
    return np.where(known[places] == keys, values[places], 0)
