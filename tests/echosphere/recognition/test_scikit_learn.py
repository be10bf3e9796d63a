import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn import clone, config_context
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from echosphere import Recognizer
from tests.support.aircraft import echoes, trained
from tests.test_manual import follow

KNOWN = echoes(600, 1)
X, y = np.abs(KNOWN.profiles), KNOWN.labels


def test_a_clone_has_the_settings_and_nothing_learned():
    twin = clone(trained(400, frame_degrees=30))
    assert is_classifier(twin)
    assert (twin.settings.frame_degrees, twin.version) == (30, 0)
    with pytest.raises(NotFittedError):
        check_is_fitted(twin)
    assert trained(400).set_params(false_reject_rate=0.2).version == 2


def test_cross_validation_scores_the_nearest_class():
    halves = [(np.arange(300), np.arange(300, 600))]
    nearest = Recognizer().fit(X[:300], y[:300]).recognize(X[300:]).nearest
    assert cross_val_score(Recognizer(), X, y, cv=halves) == np.mean(nearest == y[300:])
    assert np.mean(cross_val_predict(Recognizer(), X, y, cv=2) == y) > 0.5


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_over_a_pipeline_hands_on_the_aspects(routing):
    pipeline = make_pipeline(FunctionTransformer(np.abs), Recognizer())
    search = GridSearchCV(pipeline, {"recognizer__features": ["spectrum", "profile"]}, cv=2)
    with config_context(enable_metadata_routing=routing):
        search.fit(X, y, **{"aspects" if routing else "recognizer__aspects": KNOWN.aspects})
    assert search.best_params_ == {"recognizer__features": "profile"}
    assert np.isfinite(search.best_estimator_[-1].samples().aspects).all()
    assert np.mean(search.predict(X) == y) > 0.95


def test_aspects_are_hints_at_test_time_only_on_request():
    hinted = pickle.loads(pickle.dumps(Recognizer().set_score_request(aspects=True)))
    with config_context(enable_metadata_routing=True):
        plain, better = (
            cross_validate(each, X, y, params={"aspects": KNOWN.aspects}, cv=2)["test_score"].mean()
            for each in (Recognizer(), hinted)
        )
    assert better != plain


def test_the_recognizer_does_not_import_scikit_learn():
    program = "import sys; from echosphere import Recognizer; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_manuals_page():
    follow("scikit-learn.md")
