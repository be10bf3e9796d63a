import numpy as np
import pytest

from echosphere import InputError, Recognizer
from echosphere.recognition.learning.update import Update
from tests.support.aircraft import KNOWN, STRANGER, echoes, trained


def apply(model, update):
    """As another process would."""
    return model.apply(Update.from_bytes(update.to_bytes()))


def contents(model):
    held = model.samples()
    return [column[held.ids.argsort()].tobytes() for column in (*held[:2], held.magnitudes)]


@pytest.mark.parametrize("with_aspects", [True, False])
def test_a_skipped_near_copy_names_the_sample_that_stands_for_it(with_aspects):
    model, new = trained(400), echoes(6, 3, STRANGER)
    rows = [0, 1, 2, 1]
    aspects = new.aspects[rows] if with_aspects else None
    first = model.plan_learn(new.profiles[rows], STRANGER, aspects)
    assert first.stand_in_ids.tolist() == first.stored_ids[rows].tolist()
    model.apply(first)
    second = model.plan_learn(new.profiles[rows] * 1.001, STRANGER, aspects)
    assert second.stand_in_ids.tolist() == first.stand_in_ids.tolist()
    assert second.summary["stored"] == 0


def test_one_update_moves_samples_to_another_class_and_one_more_puts_them_back():
    model = trained(400)
    before, moved = contents(model), model.samples(KNOWN[0])
    update = model.plan_learn(moved.magnitudes, "other", moved.aspects, replacing=moved.ids)
    assert (update.summary["removed"], update.summary["created"]) == (len(moved.ids), ["other"])
    assert update.removed_ids.tolist() == sorted(moved.ids.tolist())
    left = model.samples_among(update.removed_ids)
    apply(model, update)
    assert (model.version, model.classes_.tolist()) == (2, sorted([*KNOWN[1:], "other"]))

    apply(model, model.plan_reinstate(left, replacing=update.stand_in_ids))
    assert (model.version, model.classes_.tolist()) == (3, KNOWN)
    assert contents(model) == before
    assert contents(apply(model, model.plan_reinstate(left))) == before
    fresh = echoes(200, 2).profiles
    assert np.mean(model.recognize(fresh).nearest == trained(400).recognize(fresh).nearest) > 0.95


def test_every_sample_can_be_replaced_and_reinstated():
    new = echoes(6, 3, STRANGER)
    model = Recognizer().fit(new.profiles, 7)
    held = model.samples()
    apply(model, model.plan_learn(new.profiles, 8, replacing=held.ids))
    assert model.classes_.tolist() == [8]
    apply(model, model.plan_reinstate(model.samples_among([]), replacing=model.samples().ids))
    assert not len(model.classes_)
    update = model.plan_reinstate(held._replace(ids=np.where(held.ids == 2, -1, held.ids)))
    apply(model, update)
    assert sorted(model.samples(7).ids) == sorted(update.stand_in_ids) != sorted(held.ids)
    model.unlearn(label=7).partial_fit(new.profiles[:, :64], 7)
    with pytest.raises(InputError, match="128 cells"):
        model.plan_reinstate(held)
