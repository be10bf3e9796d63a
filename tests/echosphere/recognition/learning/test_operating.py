"""Changing a model that is in use: settings, rollback, import and the label guard."""

import numpy as np
import pytest

from echosphere import InputError, Recognizer
from echosphere.errors import LimitError, SimilarLabelError
from echosphere.recognition.learning import accounting
from echosphere.recognition.learning.update import Update
from tests.support.aircraft import KNOWN, STRANGER, echoes, trained


def logged(model, update):
    """Applies `update` as another process would, and checks its account of the samples."""
    before, update = set(model.samples().ids), Update.from_bytes(update.to_bytes())
    model.apply(update)
    assert set(model.samples().ids) == before - set(update.removed_ids) | set(update.stored_ids)
    counted = update.summary.get("evicted", update.summary.get("removed"))
    assert counted == len(update.removed_ids)
    return update.summary


def scores(model):
    return model.recognize(echoes(200, 2).profiles).score


def reloaded(model):
    return Recognizer.from_bytes(model.to_bytes())


@pytest.mark.parametrize("framing", ["equal", "adaptive"])
def test_unrelated_classes_take_no_sample_from_the_others(framing):
    rng = np.random.default_rng(0)
    alike = np.hanning(128) + 0.1 + 0.02 * rng.random((300, 128))
    model = Recognizer(framing=framing).fit(alike, np.arange(300) % 2, rng.uniform(0, 360, 300))
    before, other = model.samples().ids, echoes(1000, 1)
    assert logged(model, model.plan_learn(other.profiles, other.labels, other.aspects))["created"]
    logged(model, model.plan_learn(other.profiles[:200], 0, other.aspects[:200]))
    model.unlearn(version=3).unlearn(version=2)
    assert sorted(model.samples().ids) == sorted(before)


def test_the_rate_changes_as_one_update_and_back():
    model, fresh, other = trained(800), echoes(600, 2), echoes(600, 3)
    before = scores(model.calibrate(other.profiles, other.labels))
    summary = logged(model, model.plan_configure(false_reject_rate=0.2))
    assert summary["changed"] == {"false_reject_rate": [0.05, 0.2]}
    assert model.recognize(fresh.profiles).rejected.mean() == pytest.approx(0.2, abs=0.06)
    np.testing.assert_array_equal(scores(model.configure(false_reject_rate=0.05)), before)
    assert model.version == 4


@pytest.mark.parametrize(
    "settings",
    [{"rule": "fuzzy"}, {"features": "spectrum"}, {"frame_degrees": 30}, {"aspect_tolerance": 2}],
)
def test_a_configured_model_decides_like_one_trained_so(settings):
    model, fresh = trained(400, duplicate_radius=0), echoes(200, 2)
    logged(model, model.plan_configure(**settings))
    found, expected = (
        each.recognize(fresh.profiles, fresh.aspects).score
        for each in (model, trained(400, duplicate_radius=0, **settings))
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_smaller_frames_count_what_they_evict():
    model = trained(800)
    assert logged(model, model.plan_configure(frame_capacity=2))["evicted"] > 400
    assert reloaded(model).describe() == model.describe()


@pytest.mark.parametrize(
    "settings", [{"cells": 64}, {"speed": 1}, {"false_reject_rate": 2}, {"unknown_label": KNOWN[0]}]
)
def test_a_setting_that_cannot_change_is_refused_by_name(settings):
    with pytest.raises(InputError, match=f"setting {min(settings)}"):
        trained(400).configure(**settings)


@pytest.mark.parametrize("name", ["false_reject_rate", "false_reject_rat", "settings", "cells"])
def test_setting_an_attribute_is_never_ignored(name):
    with pytest.raises(AttributeError, match="configure"):
        setattr(Recognizer(), name, 0.01)


def test_a_rollback_brings_back_evicted_samples_settings_and_scores():
    model, wrong = trained(800, frame_capacity=4), echoes(1000, 5)
    earlier = reloaded(model)
    labels = [*np.roll(wrong.labels, 1)[:-50], *[STRANGER] * 50]
    assert logged(model, model.plan_learn(wrong.profiles, labels, wrong.aspects))["evicted"] > 100
    model.configure(false_reject_rate=0.3).calibrate(echoes(600, 3).profiles, echoes(600, 3).labels)
    later = reloaded(model)
    assert logged(model, model.plan_restore(earlier))["restored"] > 100
    assert model.describe() == earlier.describe() | {"version": 5}
    np.testing.assert_array_equal(scores(model), scores(earlier))
    np.testing.assert_array_equal(model.samples().versions, 1)
    assert model.plan_learn(wrong.profiles[0], "new").stored_ids.tolist() == [1800]
    assert logged(model, model.plan_restore(later))["created"] == [STRANGER]
    np.testing.assert_array_equal(scores(reloaded(model)), scores(later))


def test_a_rollback_carries_only_the_frames_that_differ():
    model = trained(800)
    earlier = model.copy()
    update = model.partial_fit(echoes(1, 5).profiles, KNOWN[1], 7).plan_restore(earlier)
    assert len(update.to_bytes()) < len(model.to_bytes()) / 10


@pytest.mark.parametrize("other", [Recognizer(), Recognizer().fit(np.arange(1, 33), 7)])
def test_a_rollback_crosses_an_empty_model_or_another_length(other):
    model = trained(400)
    logged(model, model.plan_restore(other))
    assert model.cells == other.cells
    logged(model, model.plan_restore(trained(400)))
    np.testing.assert_array_equal(scores(model), scores(trained(400)))


def test_samples_keep_their_identity_through_export_and_import():
    model, new = trained(400), echoes(40, 5, STRANGER)
    update = model.plan_learn(new.profiles, new.labels)
    exported, elsewhere = reloaded(model.apply(update)), Recognizer()
    assert logged(elsewhere, elsewhere.plan_import(exported))["created"] == [*KNOWN, STRANGER]
    assert logged(model, model.plan_import(exported))["removed"] == 0
    for each, version in ((model, 3), (elsewhere, 1), (elsewhere, 0)):
        with pytest.raises(InputError, match="rollback"):
            each.unlearn(version=version)
    assert model.unlearn(version=2).classes_.tolist() == KNOWN
    assert elsewhere.unlearn(ids=update.stored_ids).classes_.tolist() == KNOWN
    assert elsewhere.plan_unlearn(ids=update.stored_ids).summary["removed"] == 0


@pytest.mark.parametrize("slip", ["Aircraft-00", " aircraft-00", "aircraft - 00"])
def test_a_slip_does_not_become_a_class_unless_insisted_on(slip):
    model, profiles = trained(400), echoes(2, 5).profiles
    with pytest.raises(SimilarLabelError, match=r"row 1: .* the known 'aircraft-00'"):
        model.partial_fit(profiles, [KNOWN[1], slip])
    with pytest.raises(SimilarLabelError) as caught:
        model.new_classes([slip])
    assert caught.value.known == KNOWN[0]
    assert model.new_classes([slip, KNOWN[0], 7], insist=True) == [7, slip]
    with pytest.raises(SimilarLabelError):
        Recognizer().fit(profiles, [KNOWN[0], slip])
    assert logged(model, model.plan_learn(profiles, slip, insist=True))["created"] == [slip]
    assert model.plan_learn(profiles, [KNOWN[0], slip]).summary["created"] == []


def test_learning_stops_at_the_size_that_a_file_may_have(monkeypatch):
    model, new = trained(400), echoes(400, 5)
    monkeypatch.setattr(accounting, "MAX_MODEL_BYTES", (8 << 20) + 500 * (4 * 128 + 1024))
    with pytest.raises(LimitError, match="allows 500"):
        model.partial_fit(new.profiles, new.labels, new.aspects)
    assert model.partial_fit(new.profiles[:50], new.labels[:50]).version == 2
