"""The class that a late label or an enrolment gave to the track of a recent echo."""

from typing import NamedTuple

import numpy as np

from echosphere import Recognizer
from echosphere.arrays import Array, Int64s
from echosphere_service.review.labels.facts import label_keys
from echosphere_service.review.labels.ledger import Ledger
from echosphere_service.review.recent.table import Recent


class Taught(NamedTuple):
    """For each echo that was asked about."""

    labels: Array  # the class that its track was last given, or None
    versions: Int64s  # at which it was


def taught_tracks(recognizer: Recognizer, recent: Recent, ledger: Ledger, rows: Int64s) -> Taught:
    """A name lasts until the track starts afresh. A label for one echo does not name its track."""
    taught = Taught(np.full(len(rows), None), np.zeros(len(rows), np.int64))
    calls = [call for call, note in ledger.calls.items() if note.kind != "ids"]
    facts, echoes = ledger.current[np.isin(ledger.current["call"], calls)], recent.echoes
    labelled = np.flatnonzero(np.isin(echoes.serials, facts["serial"]))
    if not len(labelled := labelled[echoes.tracks[labelled] != ""]):
        return taught
    by_serial = facts["serial"].argsort()
    facts = facts[by_serial[facts["serial"][by_serial].searchsorted(echoes.serials[labelled])]]
    # One echo stands for all that a call labelled in a track, as finding the runs is slow.
    pairs = zip(echoes.tracks[labelled].tolist(), facts["call"].tolist(), strict=True)
    last = list({pair: at for at, pair in enumerate(pairs)}.values())
    labelled, facts = labelled[last], facts[last]
    runs = recent._replace(echoes=echoes.take(np.append(rows, labelled))).runs()
    order = facts["version"].argsort(kind="stable")
    latest = dict(zip(runs[len(rows) :][order].tolist(), order.tolist(), strict=True))
    classes = recognizer.classes_.tolist()
    names = dict(zip(label_keys(classes).tolist(), map(str, classes), strict=True))
    for at, run in enumerate(runs[: len(rows)].tolist()):
        if run in latest:
            fact = facts[latest[run]]
            taught.labels[at], taught.versions[at] = names.get(int(fact["label"])), fact["version"]
    return taught
