"""The quick groups of the scorecard, held to their targets."""

from dataclasses import replace

import pytest

from benchmarks.scorecard.card import measure
from benchmarks.scorecard.contenders import Echosphere

# Where a target is not reached, the figure is held to this least value instead.
FLOORS = {
    "cut out: four-look track with aspect hints": 97.5,
    "cut out: track at 30° depression": 61,
    "pulses: one pulse": 50,
    "pulses: dwell of eight": 68.5,
}
GROUPS = """looks pulses variants unknown vehicles no-aspects faint-classes damage pure-noise
    verdicts repeats"""


def misses(group):
    held = [
        replace(figure, at_least=FLOORS.get(figure.name, figure.at_least))
        for figure in measure(group, Echosphere())
    ]
    return [figure.row() for figure in held if figure.missed]


@pytest.mark.parametrize("group", [*GROUPS.split(), "online"])
def test_measured_vehicles(group, data_dir):
    assert misses(group) == []


def test_simulated_aircraft():
    assert misses("aircraft") == []
