import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from echosphere import InputError
from echosphere.features import LMDA
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.simulator import Simulator
from echosphere.profiles.transformer import ProfileTransformer


def test_a_pipeline_names_complex_echoes():
    simulator = Simulator(classes=3, cells=128)
    train, test = simulator.echoes(900), simulator.echoes(200, seed=1)
    pipeline = make_pipeline(ProfileTransformer(), LMDA(), KNeighborsClassifier(1))
    assert pipeline.fit(train.profiles, train.labels).score(test.profiles, test.labels) > 0.9


def test_settings_reach_the_preprocessing():
    profiles = Simulator(cells=64).echoes(5).profiles
    transformed = ProfileTransformer(power=0.5, spectrum=True).fit_transform(profiles)
    np.testing.assert_array_equal(transformed, preprocess(profiles, 0.5, True))


def test_a_profile_in_decibels_is_refused_by_row():
    profiles = np.ones((3, 16))
    profiles[2] = -np.arange(16)
    with pytest.raises(InputError, match=r"row 2.*negative"):
        ProfileTransformer().fit_transform(profiles)
