"""Updates that take some samples out and put others in, so that no version lies between."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from echosphere.arrays import Int64s
from echosphere.errors import InputError
from echosphere.recognition.intake import conformed
from echosphere.recognition.learning.accounting import accounted
from echosphere.recognition.learning.joining import joined_changes
from echosphere.recognition.learning.planning import plan_learning, plan_unlearning
from echosphere.recognition.model.samples import NO_IDS, Samples, StoredSamples, Taught, joined
from echosphere.recognition.model.state import Change, Model


def after_removing(model: Model, ids: Int64s, plan: Callable[[Model], Change]) -> Change:
    """One change: the samples with these ids leave, and `plan` is made on what is left."""
    first = plan_unlearning(model, None, None, ids)
    second = plan(replace(model.after(first), version=model.version))
    facts = {name: each for name, each in second.summary.items() if name != "created"}
    facts["removed"] = first.summary["removed"]
    if second.whole:
        both = replace(second, removed=np.union1d(first.removed, second.removed))  # type: ignore[arg-type]
    else:
        both = joined_changes([first, second])
    both = accounted(model, both, facts.pop("kind"), "evicted")
    return replace(both, summary=both.summary | facts)


def plan_reinstating(model: Model, samples: StoredSamples) -> Change:
    """They are learned under new ids, since admission goes by age, and then get back their own."""
    rows = np.flatnonzero(~np.isin(samples.ids, samples_among(model, samples.ids).ids))
    ledger, stand_ins = model.ledger, samples.ids.copy()
    if not len(rows):
        summary = {"kind": "reinstate", "stored": 0, "evicted": 0}
        return Change(model.version + 1, ledger, summary, stand_ins=stand_ins)
    back = StoredSamples._make(column[rows] for column in samples)
    if (cells := back.magnitudes.shape[-1]) not in (*model.other_lengths, model.cells or cells):
        raise InputError(f"these samples have {cells} cells, and the model now has {model.cells}")
    back = back._replace(magnitudes=model.checked(conformed(model, back.magnitudes)))
    if back.ids.max() >= ledger.next_id:
        raise InputError("these samples have ids that the model has not given out")
    labels = back.labels.tolist()
    change = plan_learning(
        replace(model, settings=model.settings.model_copy(update={"duplicate_radius": 0})),
        Taught(
            back.magnitudes,
            list(map(str, labels)),
            {str(label) for label in labels if not isinstance(label, str)},
            back.aspects,
            back.tracks.tolist(),
            ledger.cell_metres,
            ledger.window_cells,
            model.cell_names,
        ),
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


def samples_among(
    model: Model, ids: Int64s | None = None, label: str | None = None
) -> StoredSamples:
    """A copy of the samples that meet every condition given. Negative examples are left out."""
    names = {str(own): own for own in model.classes if label in (None, str(own))}
    frames = [(names[key.label], own) for key, own in model.members().items() if key.label in names]
    if ids is not None:
        wanted = np.isin(np.concatenate([NO_IDS, *(part.ids for _, part in frames)]), ids)
        marks = np.split(wanted, np.cumsum([part.size for _, part in frames]))
        frames = [
            (n, part.take(own)) for (n, part), own in zip(frames, marks, strict=False) if own.any()
        ]
    labels = np.array([name for name, own in frames for _ in range(own.size)], object)
    nothing = np.empty((0, *model.shape), np.float32)
    # The empty part also makes the result a copy, which the caller may change.
    empty = Samples(NO_IDS, NO_IDS, nothing.ravel(), labels[:0], nothing)
    return StoredSamples(labels=labels, **joined([empty, *(own for _, own in frames)])._asdict())
