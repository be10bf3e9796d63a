"""Updates that take some samples out and put others in, so that no version lies between."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from echosphere.arrays import Int64s
from echosphere.errors import InputError
from echosphere.recognition.learning.accounting import accounted
from echosphere.recognition.learning.joining import joined_changes
from echosphere.recognition.learning.planning import plan_learning, plan_unlearning
from echosphere.recognition.model.frame import NEGATIVES
from echosphere.recognition.model.samples import NO_IDS, Samples, StoredSamples, joined
from echosphere.recognition.model.state import Change, Model


def after_removing(model: Model, ids: Int64s, plan: Callable[[Model], Change]) -> Change:
    """One change: the samples with these ids leave, and `plan` is made on what is left."""
    first = plan_unlearning(model, None, None, ids)
    second = plan(replace(model.after(first), version=model.version))
    facts = {name: each for name, each in second.summary.items() if name != "created"}
    facts["removed"] = first.summary["removed"]
    both = accounted(model, joined_changes([first, second]), facts.pop("kind"), "evicted")
    return replace(both, summary=both.summary | facts)


def plan_reinstating(model: Model, samples: StoredSamples) -> Change:
    """They are learned under new ids, since admission goes by age, and then get back their own."""
    rows = np.flatnonzero(~np.isin(samples.ids, samples_among(model, samples.ids).ids))
    ledger, stand_ins = model.ledger, samples.ids.copy()
    if not len(rows):
        summary = {"kind": "reinstate", "stored": 0, "evicted": 0}
        return Change(model.version + 1, ledger, summary, stand_ins=stand_ins)
    back = StoredSamples._make(column[rows] for column in samples)
    if model.cells not in (None, cells := back.magnitudes.shape[1]):
        raise InputError(f"these samples have {cells} cells, and the model now has {model.cells}")
    if back.ids.max() >= ledger.next_id:
        raise InputError("these samples have ids that the model has not given out")
    labels = back.labels.tolist()
    change = plan_learning(
        replace(model, settings=model.settings.model_copy(update={"duplicate_radius": 0})),
        back.magnitudes,
        list(map(str, labels)),
        back.aspects,
        back.tracks.tolist(),
        all(isinstance(label, int) for label in labels),
        ledger.cell_metres,
        ledger.window_cells,
    )
    first = ledger.next_id
    stand_ins[rows] = own_ids = np.where(back.ids < 0, first + np.arange(len(rows)), back.ids)
    versions = np.where(back.ids < 0, change.version, back.versions)

    def renamed(ids: Int64s) -> Int64s:
        return np.where(ids < first, ids, own_ids[np.maximum(ids - first, 0)])

    return replace(
        change,
        summary={"kind": "reinstate"} | {key: change.summary[key] for key in ("stored", "evicted")},
        samples=[
            part._replace(ids=renamed(part.ids), versions=versions[part.ids - first])
            for part in change.samples
        ],
        frames={key: renamed(ids) for key, ids in change.frames.items()},
        stand_ins=stand_ins,
    )


def samples_among(model: Model, ids: Int64s) -> StoredSamples:
    """Negative examples are left out, as they are by `samples`."""
    names = {str(own): own for own in model.classes}
    frames = [(key.label, part) for key, part in model.members().items() if key.label != NEGATIVES]
    wanted = np.isin(np.concatenate([NO_IDS, *(part.ids for _, part in frames)]), ids)
    nothing = np.empty((0, model.cells or 0), np.float32)
    parts = [Samples(NO_IDS, NO_IDS, nothing.ravel(), np.empty(0, object), nothing)]
    labels, start = [], 0
    for label, part in frames if wanted.any() else ():
        own, start = wanted[start : start + part.size], start + part.size
        if own.any():
            parts.append(part.take(own))
            labels += [names[label]] * parts[-1].size
    return StoredSamples(labels=np.array(labels, object), **joined(parts)._asdict())
