import numpy as np
import pytest

from echosphere import Settings
from echosphere.evaluation.features import features_of
from echosphere.profiles.simulator import Simulator

PROFILES = Simulator(classes=3, cells=64).echoes(30).profiles


def test_channels_share_the_shift_and_the_gain_of_a_single_profile():
    alone = features_of(PROFILES, Settings())
    both = features_of(np.stack([PROFILES, PROFILES / 10], axis=1), Settings())
    expected = np.c_[alone, 0.1**0.3 * alone]
    assert both == pytest.approx(expected / np.hypot(1, 0.1**0.3), abs=1e-3)


@pytest.mark.parametrize("level", ["free", "calibrated"])
@pytest.mark.parametrize("position", ["free", "fixed"])
def test_the_peers_keep_what_the_recognizer_keeps(level, position):
    plain, louder, moved = (
        features_of(each, Settings(level=level, position=position))
        for each in (PROFILES, 4 * PROFILES, np.roll(PROFILES, 5, axis=1))
    )
    assert np.allclose(plain, louder, atol=1e-3) == (level == "free")
    assert np.allclose(plain, moved, atol=1e-3) == (position == "free")
