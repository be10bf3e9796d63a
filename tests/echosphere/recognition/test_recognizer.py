import copy
import doctest
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import echosphere
from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from echosphere.profiles.simulator_aircraft import design_aircraft
from echosphere.recognition import aspects
from echosphere.recognition import recognizer as module
from echosphere.recognition.aspects import HintCheck, degrees_apart
from tests.support.aircraft import KNOWN, STRANGER, echoes, trained


def test_the_docstring_example_runs():
    assert doctest.testmod(module).failed == 0


def test_every_public_name_exists():
    assert all(getattr(echosphere, name).__name__ == name for name in echosphere.__all__)


def test_recognition_does_not_import_scikit_learn():
    code = "import sys, echosphere; echosphere.Recognizer; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_names_known_aircraft_and_rejects_a_stranger():
    model, fresh = trained(), echoes(400, 2)
    decisions = model.recognize(fresh.profiles)
    assert np.mean(decisions.nearest == fresh.labels) > 0.98
    assert decisions.rejected.mean() < 0.1
    assert decisions.calibration == "estimated"
    assert np.mean(model.predict(echoes(200, 2, STRANGER).profiles) == "unknown") > 0.6


def test_estimates_the_aspect():
    fresh = echoes(400, 2)
    error = (trained().recognize(fresh.profiles).aspect - fresh.aspects + 180) % 360 - 180
    assert np.median(np.abs(error)) < 1


def test_an_empty_model_rejects_with_nothing_nearest():
    decisions = Recognizer().recognize(np.ones((2, 64)), tracks=["a", None], top=2)
    assert decisions.rejected.all()
    assert decisions.nearest.tolist() == [None, None]
    assert np.isnan(decisions.score).all()
    assert decisions.track_state.tolist() == ["undecided", None]
    assert decisions.reason.tolist() == ["no_model"] * 2
    assert Recognizer().predict(np.ones(64)).tolist() == ["unknown"]


def test_no_echoes_give_no_decisions():
    assert len(trained().recognize(np.empty((0, 128)), tracks=[]).nearest) == 0


def test_one_sample_is_enough_to_name_its_class():
    one = echoes(4, 1)
    model = Recognizer().partial_fit(one.profiles[0], "only")
    decisions = model.recognize(one.profiles[0])
    assert (decisions.nearest[0], decisions.rejected[0]) == ("only", False)
    assert decisions.calibration == "none"


def test_a_model_of_one_class_rejects_others():
    own = echoes(800, 1, KNOWN[0])
    model = Recognizer().fit(own.profiles, own.labels, own.aspects)
    assert model.recognize(echoes(200, 2, KNOWN[0]).profiles).rejected.mean() < 0.1
    assert model.recognize(echoes(200, 2, STRANGER).profiles).rejected.mean() > 0.3


def test_integer_labels_stay_integers():
    known = echoes(400, 1)
    numbers = np.array([10, 2, 3, 4])[np.arange(400) % 4]
    model = Recognizer().fit(known.profiles, numbers.astype(float))
    assert model.classes_.tolist() == [2, 3, 4, 10]
    assert model.predict(known.profiles).tolist() == numbers.tolist()
    assert model.predict(np.random.default_rng(0).rayleigh(size=128)).tolist() == [-1]
    assert model.partial_fit(known.profiles[0], "10").classes_.tolist() == [2, 3, 4, 10]


def test_a_class_keeps_the_type_that_it_was_given():
    known, numbers, glider = echoes(400, 1), np.arange(400) % 4, echoes(100, 1, STRANGER).profiles
    model = Recognizer().fit(known.profiles, numbers).partial_fit(glider[:50], "glider")
    update = model.plan_learn(glider[50:], ["7", 8] * 25)
    assert update.summary["created"] == [8, "7"]
    model = Recognizer.from_bytes(model.apply(update).to_bytes())
    assert model.classes_.tolist() == [0, 1, 2, 3, 8, "7", "glider"]
    assert (model.predict(known.profiles) == numbers).all()
    assert model.predict([glider[0], np.ones(128)]).tolist() == ["glider", -1]
    assert model.recognize(glider[50], top=7).top_labels[0, 0] == "7"
    assert model.unlearn(label=7).partial_fit(glider[50], 7).classes_.tolist()[4] == 7
    assert trained(400).partial_fit(glider, 5).classes_.tolist() == [5, *KNOWN]


def test_an_answer_does_not_depend_on_its_batch():
    profiles = np.concatenate([echoes(30, 2, snr_db=snr).profiles for snr in (30.0, 15.0, 5.0)])
    hints = np.tile(echoes(30, 2).aspects, 3)
    hints[::3] = np.nan
    model = trained()
    together = model.recognize(profiles, hints, top=3)
    alone = [model.recognize(*row) for row in zip(profiles, hints, strict=True)]
    assert together.score.tolist() == [one.score[0] for one in alone]
    assert together.nearest.tolist() == [one.nearest[0] for one in alone]


def test_top_classes_are_ranked_and_start_with_the_nearest():
    decisions = trained().recognize(echoes(50, 2).profiles, top=5)
    assert (decisions.top_labels[:, 0] == decisions.nearest).all()
    assert (decisions.top_scores[:, 0] == decisions.score).all()
    assert (np.diff(decisions.top_scores[:, :4]) <= 0).all()
    assert all(sorted(row[:4]) == KNOWN and row[4] is None for row in decisions.top_labels)


def test_a_right_hint_settles_the_aspect_and_a_wrong_one_is_overruled():
    fresh, model = echoes(400, 2), trained()
    free = model.recognize(fresh.profiles)
    right, wrong = (model.recognize(fresh.profiles, fresh.aspects + by) for by in (-720, 70))
    for found, least in ((free, 0.8), (wrong, 0.8), (right, 0.97)):
        assert np.mean(found.nearest == fresh.labels) > 0.98
        assert np.mean(degrees_apart(found.aspect, fresh.aspects) < 5) > least
        assert found.rejected.tolist() == free.rejected.tolist()


@pytest.mark.parametrize(
    ("hints", "cause"),
    [
        (lambda aspects: aspects + np.resize([-9, 0, 9], len(aspects)), None),
        (lambda aspects: aspects + 180, "180° off, as if the line of sight were reversed"),
        (lambda aspects: aspects - 35, "be -35° off"),
        (lambda aspects: np.radians(aspects - 360 * (aspects > 180)), "radians"),
        (lambda aspects: 90 - aspects, r"turn the other way, -90° off"),
        (lambda aspects: np.roll(aspects, 1), "no one offset or unit"),
    ],
)
def test_hints_that_disagree_with_the_model_get_their_likely_cause(hints, cause):
    fresh = echoes(400, 2)
    sent = hints(fresh.aspects)
    decided = trained().recognize(fresh.profiles, sent)
    found = HintCheck().add(sent, decided.aspect, decided.rejected).mismatch()
    assert found is None if cause is None else cause in found


def test_the_aspect_convention_is_the_simulators():
    aircraft = design_aircraft(np.random.default_rng(0))
    nose = aircraft.forward.argmax()
    coming, going = (aircraft.seen_from(echosphere.aspect_from([h], 30))[0][0] for h in (210, 30))
    assert (coming.argmin(), going.argmax()) == (nose, nose)
    assert doctest.testmod(aspects).failed == 0


def test_a_hint_far_from_every_frame_is_ignored():
    known = echoes(800, 1)
    front = known.aspects < 60
    model = Recognizer().fit(known.profiles[front], known.labels[front], known.aspects[front])
    hinted = model.recognize(known.profiles[:20], 200)
    assert hinted.score.tolist() == model.recognize(known.profiles[:20]).score.tolist()


@pytest.mark.parametrize("cells", [8, 63, 424, 4096])
def test_any_length_of_profile(cells):
    rng = np.random.default_rng(0)
    shapes = rng.random((3, cells)) ** 4 * np.hanning(cells) + 0.01
    labels = np.arange(120) % 3
    profiles = shapes[labels] * rng.normal(1, 0.03, (120, cells))
    model = Recognizer().fit(profiles[:60], labels[:60])
    assert (model.recognize(np.roll(profiles[60:], 5, axis=1)).nearest == labels[60:]).all()


def test_profiles_of_very_low_contrast():
    known, fresh = echoes(1000, 1), echoes(200, 2)

    def washed_out(profiles):
        return 100 + np.abs(profiles) / np.abs(profiles).max(axis=1, keepdims=True)

    model = Recognizer().fit(washed_out(known.profiles), known.labels, known.aspects)
    assert np.mean(model.recognize(washed_out(fresh.profiles)).nearest == fresh.labels) > 0.85


@pytest.mark.parametrize(("cells", "least", "most"), [(256, 256, 256), (4096, 256, 1024)])
def test_an_oversampled_radar_is_compared_at_about_its_resolution(cells, least, most):
    radar = Simulator(classes=2, cells=cells)
    known, fresh = radar.echoes(1000), radar.echoes(100, seed=1)
    model = Recognizer().fit(known.profiles, known.labels)
    assert least <= model._model.bank.basis.geometry.form.length <= most
    assert model.score(fresh.profiles, fresh.labels) > 0.97


def test_spectrum_features_need_no_alignment():
    fresh = echoes(200, 2)
    assert np.mean(trained(features="spectrum").predict(fresh.profiles) == fresh.labels) > 0.8


def test_description_shows_samples_frames_and_gaps():
    known = echoes(800, 1, KNOWN[0])
    seen = (known.aspects < 100) | (known.aspects > 200)
    model = Recognizer().fit(known.profiles[seen], "a", known.aspects[seen])
    (only,) = json.loads(json.dumps(model.describe()))["classes"]
    assert only["frames"] == 26
    assert sum(only["aspect_coverage"]) == only["samples"]
    np.testing.assert_allclose(only["aspect_gaps"], [[100, 200]], atol=4)


def test_the_nearest_profile_of_a_stored_echo_is_itself():
    echo, sample = trained().nearest_profile(np.roll(echoes(3000, 1).profiles[0], 9))
    np.testing.assert_allclose(echo, sample, atol=1e-5)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_deep_copy_outlives_its_original(clone):
    known = echoes(300, 1)
    model = Recognizer().fit(known.profiles, known.labels)
    expected, twin = model.recognize(echoes(20, 2).profiles).score, clone(model)
    del model
    np.testing.assert_allclose(twin.recognize(echoes(20, 2).profiles).score, expected, atol=1e-4)


def test_readers_see_whole_versions_while_another_thread_learns():
    model, extra, asked = trained(400), echoes(200, 5), echoes(16, 2).profiles
    versions = {model.version: model.copy()}

    def learn():
        for row in range(200):
            model.partial_fit(extra.profiles[row], extra.labels[row], extra.aspects[row])
            versions[model.version] = model.copy()

    with ThreadPoolExecutor(1) as pool:
        learning, seen = pool.submit(learn), {}
        while not learning.done():
            decisions = model.recognize(asked)
            seen[decisions.version] = decisions.score
        learning.result()
    assert len(seen) > 1
    for version, score in seen.items():
        assert versions[version].recognize(asked).score.tolist() == score.tolist()
