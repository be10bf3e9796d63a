"""scikit-learn's own checks, applied to every estimator."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import parametrize_with_checks

from echosphere import SVDD, IncrementalSVDD, Recognizer, clustering, covering, features, svm
from echosphere.profiles import transformer
from echosphere.profiles.checks import as_rows
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.transformer import ProfileTransformer
from echosphere.recognition import intake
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


class OnShortRows(Recognizer, BaseEstimator):
    """Each row gets nine more cells, which also fix its gain and its place in range.

    The checks warn without the base class, which the recognizer avoids importing.
    """

    @property
    def n_features_in_(self):
        return super().n_features_in_ - 9


@pytest.fixture
def short_rows_as_profiles(monkeypatch):
    def lengthened(profiles, *limits, **options):
        rows = np.asarray(profiles)
        if rows.ndim == 2 and rows.size and rows.dtype.kind != "c":
            rows = rows.astype(float)
            rows = np.c_[np.full((len(rows), 8), 0.1), abs(rows) + 0.1, np.full(len(rows), 3)]
        return as_rows(rows, *limits, **options)

    monkeypatch.setattr(intake, "as_rows", lengthened)


def not_for_the_recognizer(_):
    wording = "it is refused, in a radar engineer's words and not in scikit-learn's"
    return {
        "check_complex_data": "complex profiles are valid input",
        "check_do_not_raise_errors_in_init_or_set_params": "a wrong setting is refused at once",
        "check_set_params": "likewise, which this check warns of",
        "check_estimators_unfitted": "an empty model rejects every echo, as a service starts so",
        "check_fit2d_predict1d": "one row is one echo",
        "check_fit_score_takes_y": "the argument is called `labels`, though `y=` works too",
        "check_supervised_y_2d": "a column of labels is what MATLAB saves, and gets no warning",
        "check_classifiers_regression_target": wording,
        "check_estimators_empty_data_messages": wording,
        "check_n_features_in_after_fitting": wording,
        "check_requires_y_none": wording,
    }


@parametrize_with_checks(
    [OnShortRows(false_reject_rate=0, unknown_label=-99)],
    expected_failed_checks=not_for_the_recognizer,
    xfail_strict=True,
)
def test_recognizer(estimator, check, short_rows_as_profiles):
    check(estimator)
