import numpy as np
import pytest

from echosphere import InputError, Recognizer
from echosphere.recognition.learning.update import Update
from tests.support.aircraft import KNOWN, RADAR, STRANGER, echoes, stored, trained


def teach(model, taught, rows=slice(None), aspects=True):
    known = taught.aspects[rows] if aspects else None
    return model.partial_fit(taught.profiles[rows], taught.labels[rows], known)


def test_later_classes_do_not_push_out_earlier_ones():
    known, fresh, model = echoes(2000, 1), echoes(400, 2), Recognizer()
    for pair in (KNOWN[:2], KNOWN[2:]):
        teach(model, known, np.isin(known.labels, pair))
    assert np.mean(model.recognize(fresh.profiles).nearest == fresh.labels) > 0.97


def test_a_stranger_is_named_once_taught_and_rejected_once_unlearned():
    model, fresh = trained(), echoes(200, 2, STRANGER).profiles
    teach(model, echoes(700, 1, STRANGER))
    assert np.mean(model.predict(fresh) == STRANGER) > 0.9
    model.unlearn(version=2)
    assert (model.version, model.classes_.tolist()) == (3, KNOWN)
    assert np.mean(model.predict(fresh) == "unknown") > 0.6


def test_unlearning_removes_only_what_is_named():
    model = teach(trained(400), echoes(40, 5))
    before = stored(model)
    model.unlearn(version=2, label=KNOWN[0])
    gone = np.setdiff1d(before.ids, stored(model).ids)
    assert len(gone)
    assert set(gone) <= set(range(400, 440, 4))
    with pytest.raises(InputError, match="no samples of class 'nobody'"):
        model.unlearn(label="nobody")


def test_a_model_can_be_emptied_and_taught_again():
    model = (
        trained(400).calibrate(echoes(100, 2).profiles, echoes(100, 2).labels).unlearn(version=1)
    )
    assert model.recognize(echoes(2, 2).profiles).nearest.tolist() == [None, None]
    assert Recognizer.from_bytes(model.to_bytes()).describe()["samples"] == 0
    assert teach(model, echoes(400, 1)).describe()["calibration"] == "estimated"


def test_fit_forgets_and_the_version_still_rises():
    model = trained(400).fit(np.ones(32), "other")
    assert (model.version, model.cells, model.classes_.tolist()) == (2, 32, ["other"])


def test_import_is_an_exact_rollback():
    model, asked = trained(400), echoes(50, 2).profiles
    earlier = Recognizer.from_bytes(model.to_bytes())
    teach(model, echoes(400, 5))
    model.apply(Update.from_bytes(model.plan_import(earlier).to_bytes()))
    assert model.version == 3
    np.testing.assert_allclose(
        model.recognize(asked).score, earlier.recognize(asked).score, atol=1e-4
    )


def test_a_plan_changes_nothing_and_applies_only_once():
    model = trained(400)
    before, update = model.to_bytes(), model.plan_learn(echoes(4, 5).profiles, KNOWN)
    assert model.to_bytes() == before
    model.apply(update)
    with pytest.raises(InputError, match="cannot follow version 2"):
        model.apply(update)


@pytest.mark.parametrize("framing", ["equal", "adaptive"])
def test_followers_of_the_log_and_of_a_snapshot_agree_with_the_writer(framing):
    rng, pool = np.random.default_rng(0), echoes(1500, 1)
    settings = {"framing": framing, "frame_capacity": 8, "frame_degrees": 45}
    writer, followers = Recognizer(**settings), [Recognizer(**settings)]
    for step in range(120):
        rows = rng.integers(0, 1500, rng.integers(1, 20))
        if step % 40 == 25:
            update = writer.plan_unlearn(label=KNOWN[step // 40])
        elif step % 40 == 20:
            update = writer.plan_calibrate(echoes(60, step).profiles, echoes(60, step).labels)
        elif step % 10 == 7:
            update = writer.plan_negatives(echoes(3, step, STRANGER).profiles)
        else:
            aspects = np.where(rng.random(len(rows)) < 0.3, np.nan, pool.aspects[rows])
            update = writer.plan_learn(pool.profiles[rows], pool.labels[rows], aspects, rows % 3)
        writer.apply(update)
        for follower in followers:
            follower.apply(Update.from_bytes(update.to_bytes()))
        if step % 30 == 29:
            followers.append(Recognizer.from_bytes(writer.to_bytes()))
    expected = writer.recognize(echoes(100, 2).profiles)
    for follower in followers:
        assert follower.to_bytes() == writer.to_bytes()
        found = follower.recognize(echoes(100, 2).profiles)
        np.testing.assert_allclose(found.score, expected.score, atol=1e-4)


def test_the_callers_array_is_not_kept():
    profiles = np.abs(echoes(1, 1).profiles)
    model = Recognizer().fit(profiles, "a")
    before = model.to_bytes()
    profiles[:] = 1
    assert model.to_bytes() == before


def test_a_repeat_is_skipped_and_counted():
    model, known = trained(400), echoes(400, 1)
    summary = model.plan_learn(known.profiles[:10], known.labels[:10], known.aspects[:10]).summary
    assert summary == {"kind": "learn", "stored": 0, "skipped": 10, "evicted": 0, "created": []}


def test_classes_made_of_exact_repeats_keep_one_sample_each_and_accept_it():
    profiles, labels = echoes(4, 1).profiles[np.arange(200) % 4], np.arange(200) % 4
    model = Recognizer().fit(profiles, labels)
    assert model.describe()["samples"] == 4
    assert (model.predict(profiles) == labels).all()


@pytest.mark.parametrize("aspects", [True, False])
def test_capacity_holds(aspects):
    model = teach(Recognizer(frame_capacity=4, frame_degrees=30), echoes(2000, 1), aspects=aspects)
    assert [entry["samples"] for entry in model.describe()["classes"]] == [48] * 4
    assert max(frame.samples.size for _, frame in model._model.bank.frames()) <= 4


def test_a_stare_does_not_empty_the_rest_of_its_frame():
    model = trained(6000)
    stare = RADAR.echoes(3000, labels=KNOWN[0], aspects=np.full(3000, 43.5), seed=7)

    def degrees_held():
        frames = model._model.bank.frames_of(KNOWN[0]).values()
        return {int(aspect) for frame in frames for aspect in frame.samples.aspects}

    before = degrees_held()
    teach(model, stare)
    assert before <= degrees_held()


def test_wrong_labels_do_not_pile_up_at_a_hundred_times_capacity():
    rng, count, shares = np.random.default_rng(0), 4 * 6 * 32 * 100, []
    taught = RADAR.echoes(count, labels=rng.choice(KNOWN, count), aspects=rng.uniform(0, 60, count))
    wrong = rng.random(count) < 0.02
    following = dict(zip(KNOWN, KNOWN[1:] + KNOWN[:1], strict=True))
    labels = np.where(wrong, [following[label] for label in taught.labels], taught.labels)
    model = Recognizer()
    for rows in np.array_split(np.arange(count), 20):
        model.partial_fit(taught.profiles[rows], labels[rows], taught.aspects[rows])
    shares = [wrong[frame.samples.ids].mean() for _, frame in model._model.bank.frames()]
    assert np.mean(shares) <= 0.05


def test_adaptive_frames_are_narrow_where_the_profile_changes_quickly():
    aspects = np.arange(0, 360, 0.25)
    position = np.where(aspects < 120, aspects, 120 + (aspects - 120) / 20)
    cells = np.arange(256)
    profiles = (
        0.05
        + np.exp(-((cells - 20) ** 2) / 50)
        + np.exp(-((cells - 60 - position[:, None] / 2) ** 2) / 50)
    )
    model = Recognizer(framing="adaptive", duplicate_radius=0).fit(profiles, "a", aspects)
    keys = [key for key, _ in model._model.bank.frames()]
    quick = [key.width for key in keys if key.start < 48]
    slow = [key.width for key in keys if key.start >= 48]
    assert max(quick) < min(slow)
    assert [key.start + key.width for key in keys[:-1]] == [key.start for key in keys[1:]]


def test_negative_examples_tighten_rejection_near_them():
    model, decoys = trained(800, false_reject_rate=0), echoes(300, 2, STRANGER).profiles
    fresh = echoes(400, 2)
    before = model.recognize(decoys).rejected.mean()
    model.learn_negatives(echoes(300, 1, STRANGER).profiles)
    after = model.recognize(decoys, top=5)
    assert after.rejected.mean() > max(0.9, before + 0.1)
    assert set(after.top_labels.ravel()) == {*KNOWN, None}
    assert model.recognize(fresh.profiles).rejected.mean() < 0.1


def test_a_model_of_negatives_alone_rejects():
    model = Recognizer().learn_negatives(echoes(30, 1).profiles)
    assert model.recognize(echoes(3, 2).profiles).rejected.all()
    assert teach(model, echoes(40, 5)).classes_.tolist() == KNOWN
