"""scikit-learn's own checks, applied to every estimator."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from echosphere import SVDD, IncrementalSVDD, clustering, covering, features, svm
from echosphere.profiles import transformer
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.transformer import ProfileTransformer
from echosphere.svdd.classifier import SVDDClassifier

TOOLBOX = [
    getattr(package, name)
    for package in (svm, features, clustering, covering)
    for name in package.__all__
    if name != "contract"
]
ESTIMATORS = [SVDD(), IncrementalSVDD(), SVDDClassifier(), *(each() for each in TOOLBOX)]


@parametrize_with_checks(ESTIMATORS)
def test_estimator(estimator, check):
    check(estimator)


def not_for_profiles(_):
    negatives = "small negative values are valid, so `transform` judges them, row by row"
    return {
        "check_fit_non_negative": negatives,
        "check_positive_only_tag_during_fit": negatives,
        "check_complex_data": "complex profiles are valid input",
    }


@pytest.fixture
def rows_as_profiles(monkeypatch):
    """The checks feed rows of one to five cells, some all zero. Make a profile of each."""

    def lengthened(X, *settings):
        return preprocess(np.tile(X + 1e-3, 8), *settings)[:, : X.shape[1]]

    monkeypatch.setattr(transformer, "preprocess", lengthened)


@parametrize_with_checks(
    [ProfileTransformer()], expected_failed_checks=not_for_profiles, xfail_strict=True
)
def test_profile_transformer(estimator, check, rows_as_profiles):
    check(estimator)
