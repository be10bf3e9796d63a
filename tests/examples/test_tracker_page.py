"""The manual's example of class probabilities fused in Stone Soup."""

import re
from pathlib import Path

import numpy as np

PAGE = Path(__file__).parents[2] / "docs" / "tracker.md"


def test_both_ways_of_fusing_name_the_aircraft_more_surely_than_its_looks_do():
    [code] = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    exec(code, made := {})
    track, decisions, looks = made["track"], made["decisions"], made["looks"]
    own = made["classes"].index("aircraft-02")
    assert track.state.category == decisions.track_nearest[-1] == "aircraft-02"
    assert min(track.state_vector[own, 0], decisions.track_probability[-1]) > looks[:, own].mean()
    # From an even prior, Bayes' rule gives back the first look.
    assert np.allclose(np.ravel(track[1].state_vector).astype(float), looks[0])
