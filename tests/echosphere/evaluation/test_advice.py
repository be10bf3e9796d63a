from dataclasses import replace

import numpy as np
import pytest

from benchmarks import protocols
from echosphere import Recognizer, Settings
from echosphere.evaluation import advice as advising
from echosphere.evaluation.advice import CHOICES, Choice, advise, advise_quickly
from echosphere.evaluation.uncertainty import groups_of, paired_p_value
from echosphere.files.batch import Batch
from echosphere.profiles.simulator import Simulator
from tests.support.twins import twins


def hits_of(train, test, choice):
    model = Recognizer(**choice._asdict()).fit(train.profiles, train.labels)
    return model.recognize(test.profiles).nearest == test.labels


def advice_on(train, test, current=CHOICES[0]):
    settings = Settings(**current._asdict())
    return advise(train, test, groups_of(test.labels), settings, hits_of(train, test, current))


@pytest.mark.parametrize(
    ("apart", "expected", "condition"),
    [
        ({"gains": [1, 4]}, ("calibrated", "free"), "the radar's gain repeats"),
        ({"shifts": [0, 6]}, ("free", "fixed"), "each target's range repeats"),
        (
            {"gains": [1, 4, 1, 4], "shifts": [0, 0, 6, 6]},
            ("calibrated", "fixed"),
            "the radar's gain and each target's range repeat",
        ),
    ],
)
def test_just_what_tells_the_classes_apart_is_advised(apart, expected, condition):
    train, test = twins(**apart), twins(**apart, seed=1)
    for advice in (advice_on(train, test), advise_quickly(train, Settings())):
        assert advice.advised == expected
        assert str(advice).endswith(f"real only if {condition} between recordings.")


def test_a_gain_that_does_not_repeat_in_the_test_file_is_not_advised():
    advice = advice_on(twins(gains=[1, 4]), twins(gains=[4, 1], seed=1))
    assert advice.advised is None and str(advice).startswith("Keep level=free, position=free")


def test_a_gain_in_a_few_long_tracks_is_within_chance():
    echoes = twins(gains=[1, 4])
    assert advise_quickly(replace(echoes, tracks=np.arange(len(echoes)) % 4), Settings()) is None


def test_a_setting_that_does_harm_is_advised_against():
    radar = Simulator(classes=3, cells=64)
    train, test = (Batch(**vars(radar.echoes(150, seed=seed))) for seed in (1, 2))
    advice = advice_on(train, test, Choice("free", "fixed"))
    assert str(advice).startswith("With --set position=free,") and "only if" not in str(advice)


def test_a_choice_that_cannot_take_the_echoes_is_passed_over():
    train, test = (replace(twins(gains=[1, 4]), cell_metres=np.ones(80)) for _ in range(2))
    longer = replace(test, profiles=np.pad(test.profiles, ((0, 0), (0, 16)), "edge"))
    advice = advise(train, longer, np.arange(80), Settings(), np.zeros(80, bool))
    assert list(advice.changes) == [("calibrated", "free")]


def test_random_gain_and_shift_get_no_advice():
    echoes = Simulator(classes=4, cells=64).echoes(200, snr_db=5)
    assert advise_quickly(Batch(**vars(echoes)), Settings()) is None


@pytest.mark.parametrize("name", ["targets", "vehicles"])
def test_the_measured_vehicles_get_no_advice(data_dir, name):
    echoes = Batch(**vars(getattr(protocols, name)("train")))
    assert advise_quickly(echoes[::13], Settings()) is None


@pytest.mark.parametrize("name", ["groceries", "desk-objects"])
def test_a_fixed_sensor_is_advised_the_best_choice_or_one_within_chance(data_dir, name):
    files = (np.load(data_dir / "others" / name / f"{side}.npz") for side in ("train", "test"))
    train, test = (Batch(file["profiles"], file["labels"].astype(str)) for file in files)
    hits = {choice: hits_of(train, test, choice) for choice in CHOICES}
    best, advised = max(hits.values(), key=np.sum), advice_on(train, test).advised
    assert advised and paired_p_value(hits[advised], best, groups_of(test.labels)) > 0.05


@pytest.mark.parametrize(("cells", "most"), [(16, 2_000), (4_096, 256)])
def test_the_quick_trial_does_not_grow_with_the_file(monkeypatch, cells, most):
    seen = []

    def hits(train, test, settings):
        seen.append((len(train) + len(test), len({*train.labels, *test.labels})))
        return np.ones(len(test), bool)

    monkeypatch.setattr(advising, "_hits", hits)
    profiles = np.broadcast_to(np.float32(1), (100_000, cells))
    advise_quickly(Batch(profiles, np.arange(100_000) % 200), Settings())
    assert seen == [(most, 20)] * 2


@pytest.mark.parametrize("labels", [["a", "b"], ["a"] * 30, ["a"] * 29 + ["b"]])
def test_too_little_to_split_gets_no_advice(labels):
    echoes = replace(twins(gains=[1, 1])[: len(labels)], labels=np.array(labels))
    assert advise_quickly(echoes, Settings()) is None
