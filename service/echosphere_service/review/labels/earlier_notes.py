"""Turns the notes of storage formats 1 and 2 into facts.

Those formats did not say which sample stands for an echo, so that is found out here, once.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from echosphere import Recognizer
from echosphere.container import unpack
from echosphere.recognition.model.samples import StoredSamples
from echosphere_client.cursors import Record
from echosphere_service.review.labels import facts as now
from echosphere_service.review.labels.facts import CALL_KINDS, NO_OUTCOME, NO_SAMPLE, Facts, Note
from echosphere_service.review.labels.ledger import lineage
from echosphere_service.review.labels.store import shelve
from echosphere_service.review.recent.table import EchoTable
from echosphere_service.storage.interface import Commit
from echosphere_service.storage.streams import NOTES

_SAME_ECHO = 1e-5  # in the cosine of two profiles; rounding to float16 takes far less
_STREAM = 0  # in place of a call


@dataclass(eq=False)
class _Label:
    serial: int
    label: Any  # None in a format 1 call with several classes
    call: int
    version: int
    outcome: int = NO_OUTCOME
    sample: int = NO_SAMPLE
    owned: bool = False


class _Replay:
    """The labels that the notes leave: a stack for each echo, and those of each undone call."""

    def __init__(self, records: list[Record], echoes: EchoTable) -> None:
        self.stacks: defaultdict[int, list[_Label]] = defaultdict(list)
        self.calls: dict[int, Note] = {}
        self.undone: dict[int, list[_Label]] = {}
        self.births: dict[int, int] = {}  # the call for each update that learned its echoes
        sent = (column.tolist() for column in (echoes.serials, echoes.labels, echoes.versions))
        for serial, label, version in zip(*sent, strict=True):
            self.stacks[serial] += [_Label(serial, label, _STREAM, version)] * (label is not None)
        notes: list[Note] = []
        for header, arrays in (unpack(record.data) for record in records):
            kind, subject = header["kind"], header["version"]
            in_format_1 = subject if kind in CALL_KINDS or not notes else notes[-1].version + 1
            about = defaultdict(list, header | {name: a.tolist() for name, a in arrays.items()})
            notes.append(Note(kind, header.get("after", in_format_1), subject, about))
        for note in lineage(notes):
            self._apply(note)

    def _apply(self, note: Note) -> None:
        kind, version, call, about, _ = note
        serials, names = about["serials"], about["labels"]
        if kind in CALL_KINDS:
            self.calls[call], self.births[version] = note, call
            only = names[0] if len(names) == 1 else None
            labels = [names[row] for row in about["label_rows"]] or [only] * len(serials)
            outcomes = about["outcomes"] or [NO_OUTCOME] * len(serials)
            for serial, label, outcome in zip(serials, labels, outcomes, strict=True):
                self.stacks[serial].append(_Label(serial, label, call, version, outcome))
        elif kind == "undo" and call in self.calls:
            stacks = [self.stacks[serial] for serial in self.calls[call].about["serials"]]
            self.undone[call] = [stack[-1] for stack in stacks if stack and stack[-1].call == call]
            for stack in stacks:
                stack[:] = [each for each in stack if each.call != call]
            for serial, learned in zip(serials, about["versions"], strict=False):
                if self.stacks[serial] and (earlier := self.stacks[serial][-1].call):
                    self.births[learned] = earlier
        elif kind == "redo":
            self.births[version], again = call, set(serials)
            for each in self.undone.pop(call, ()):
                if about["exact"] or each.serial in again:
                    each.version = version
                    self.stacks[each.serial].append(each)
        elif kind == "unlearn":
            member, wanted = ("label", names[0]) if names else ("call", call)
            for stack in self.stacks.values():
                older = (each for each in stack if each.version < version)
                gone = [each for each in older if str(getattr(each, member)) == str(wanted)]
                stack[:] = [] if stack[-1:] == gone[-1:] else [e for e in stack if e not in gone]


def upgrade(records: list[Record], echoes: EchoTable, recognizer: Recognizer) -> Commit:
    """Notes that say the same of the model as it is. Writing them twice does no harm."""
    version, replay = recognizer.version, _Replay(records, echoes)
    echoes = echoes.take(echoes.alike(-1)) if echoes.size else echoes
    usable = echoes.size and recognizer.profile_cells in (None, *echoes.shapes[0])
    rows = {serial: row for row, serial in enumerate(echoes.serials.tolist()) if usable}
    stacks, stated = [stack for stack in replay.stacks.values() if stack], []
    for name in recognizer.classes_.tolist():
        own = [stack[-1] for stack in stacks if stack[-1].label in (None, name, str(name))]
        samples, kept = recognizer.samples(name), [each for each in own if each.serial in rows]
        _match(kept, echoes.take([rows[each.serial] for each in kept]), samples, recognizer)
        born = dict(zip(samples.ids.tolist(), samples.versions.tolist(), strict=True))
        for each in own:
            if each.call == _STREAM and each.sample in born:
                each.owned = born[each.sample] > each.version
                each.call = each.version = born[each.sample]
            each.owned |= born.get(each.sample) in replay.births
        stated += [each for each in own if each.call != _STREAM and each.label is not None]
        for sample in born.keys() - {each.sample for each in own}:
            if call := replay.births.get(born[sample]):
                stated.append(_Label(now.HELD, name, call, born[sample], NO_OUTCOME, sample, True))
    for stack in stacks:
        if len(stack) > 1 and stack[0].call == _STREAM:
            stack[0].version = stack[1].call - 1
    hidden = [each for stack in stacks for each in stack[:-1]]
    commit, absent = Commit(version=version), [*hidden, *chain(*replay.undone.values())]
    for number, each in enumerate(absent):
        each.sample = NO_SAMPLE - 1 - number
        stated.append(_Label(now.RELEASED, "", 0, version, sample=each.sample))
    if kept := [each for each in absent if each.serial in rows and each.label is not None]:
        shelve(commit, version, _made_again(kept, echoes.take([rows[e.serial] for e in kept])))
    notes = [Note("upgrade", version).stating(_facts(stated + hidden))]
    for call, (kind, _, _, about, _) in replay.calls.items():
        shown = dict(about["shown"], time=about["time"] or 0)
        shown |= {name: shown.get(name, []) for name in ("tracks", "ids", "created")}
        shown["labels"] = sorted(map(str, about["labels"]))
        notes.append(Note(kind, version, call, shown))
    for call, labels in replay.undone.items():
        withdrawn = _facts(labels)
        withdrawn["version"] = version
        notes.append(Note("undo", version, call).stating(withdrawn))
    commit.records[NOTES] = [note.to_bytes() for note in notes]
    return commit


def _match(labels: list[_Label], echoes: EchoTable, samples: StoredSamples, by: Recognizer) -> None:
    """Give each label its own sample in this class or, failing that, one that it nearly copies."""
    units = samples.magnitudes / np.linalg.norm(samples.magnitudes.astype(float), axis=1)[:, None]
    for each, profile in zip(labels, echoes.profiles() if labels else (), strict=True):
        misfits, most = 1 - units @ profile / np.linalg.norm(profile), _SAME_ECHO
        if misfits.min() > most and each.call != _STREAM and each.label is not None:
            misfits, most = (
                by.distances(profile, samples.magnitudes)[0],
                by.settings.duplicate_radius,
            )
        if misfits[place := misfits.argmin()] <= most:
            each.label, each.sample = samples.labels[place], int(samples.ids[place])


def _made_again(labels: list[_Label], echoes: EchoTable) -> StoredSamples:
    """Their ids are negative, so they get real ones when they come off the shelf."""
    ids, names = np.array([e.sample for e in labels]), np.array([e.label for e in labels], object)
    aspects = (echoes.aspects % 360).astype(np.float32) % 360
    return StoredSamples(ids, ids, names, aspects, echoes.tracks, echoes.profiles())


def _facts(labels: list[_Label]) -> Facts:
    columns = {name: [getattr(each, name) for each in labels] for name in now.FACT.names or ()}
    return now.facts(len(labels), **columns | {"label": now.label_keys(columns["label"])})
