"""The quick groups of the scorecard, held to their targets."""

import pytest

from benchmarks.scorecard.card import measure
from benchmarks.scorecard.contenders import Echosphere

GROUPS = """looks pulses unknown vehicles others no-aspects faint-classes damage damaged-training
    zeros wrong-hints noise noisy-pulses pure-noise verdicts probabilities two-radars noisy-class
    repeats"""


@pytest.fixture(scope="module")
def misses():
    own = Echosphere()  # which trains on each set once
    return lambda group: [figure.row() for figure in measure(group, own) if figure.missed]


@pytest.mark.parametrize("group", [*GROUPS.split(), "online"])
def test_measured_vehicles(group, data_dir, misses):
    assert misses(group) == []


@pytest.mark.parametrize("group", ["aircraft", "ships"])
def test_simulated_targets(group, misses):
    assert misses(group) == []
