import numpy as np
import pytest

from benchmarks import protocols
from echosphere.evaluation.background import check_background
from echosphere.files.batch import Batch
from echosphere.profiles.simulator import Simulator


def simulated(cells=128, **conditions):
    radar = Simulator(classes=4, cells=cells)
    return [Batch(**vars(radar.echoes(600, seed=seed, **conditions))) for seed in (1, 2)]


def leaks(train, test):
    found = check_background(train, test)
    return found.pattern.gives_classes_away, found.level.gives_classes_away


@pytest.mark.parametrize(("name", "expected"), [("vehicles", True), ("targets", False)])
def test_the_ground_gives_the_vehicles_away_until_they_are_cut_out(data_dir, name, expected):
    sides = (Batch(**vars(getattr(protocols, name)(side))) for side in ("train", "test"))
    assert leaks(*sides) == (expected, expected)


@pytest.mark.parametrize(
    "conditions", [{}, {"snr_db": 60}, {"snr_db": 0}, {"clutter_db": 10}, {"cells": 64}]
)
def test_noise_and_sea_clutter_give_nothing_away(conditions):
    assert leaks(*simulated(**conditions)) == (False, False)


def test_a_class_recorded_farther_away_is_found():
    assert leaks(*simulated(snr_db=[30, 30, 30, 12] * 150)) == (False, True)


def test_a_blanked_background_gives_nothing_away():
    sides = simulated()
    for side in sides:
        side.profiles[np.abs(side.profiles) < 0.1 * np.abs(side.profiles).max(1, keepdims=True)] = 0
    assert leaks(*sides) == (False, False)


def test_a_target_that_fills_its_window_is_not_checked():
    rng, labels = np.random.default_rng(0), np.tile(["a", "b"], 100)
    shapes = np.tile(rng.uniform(0.9, 1.1, (2, 64)), (100, 1))
    sides = (Batch(shapes * rng.uniform(0.95, 1.05, shapes.shape), labels) for _ in range(2))
    found = check_background(*sides)
    assert found.pattern is None and "no target stands out" in found.obstacle


def test_a_target_that_leaves_too_few_cells_is_told_so():
    profiles = np.tile([0.01, 0.01, 0.01, 1, 1, 1, 1, 1, 1, 1, 0.01, 0.01], (20, 1))
    echoes = Batch(profiles, np.tile(["a", "b"], 10))
    assert "of the 12 cells clear, and it takes 8" in check_background(echoes, echoes).obstacle
