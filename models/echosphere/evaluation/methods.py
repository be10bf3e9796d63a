"""Every toolbox method and scikit-learn peer by name, as a classifier of preprocessed profiles."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from echosphere.arrays import Array
from echosphere.clustering import KernelCMeansClassifier
from echosphere.covering import CoveringClassifier, KernelCoveringClassifier
from echosphere.evaluation.tuned_svc import TunedSVC
from echosphere.features import CKFD, KDDA, KFDA, KLMDA, LMDA, ContractedSVM
from echosphere.kernels.width import default_gamma
from echosphere.memory import require_memory
from echosphere.svdd.classifier import SVDDClassifier
from echosphere.svm import KNNISVM, KNNSVM, HierarchicalSVM, ImbalancedSVM


@dataclass(frozen=True)
class Method:
    """`familiarity(fitted, X)`, if there is one, is higher for samples more like a known class."""

    name: str
    title: str
    chapter: str
    build: Callable[[], Any]
    familiarity: Callable[[Any, Array], Array] | None = None
    peer: bool = False


class _KernelPCA(KernelPCA):
    """scikit-learn's, with a width taken from the samples and a check on memory."""

    def fit(self, X: Any, y: Any = None) -> Self:
        require_memory(2 * len(X) ** 2, f"the kernel matrix of {len(X):,} samples, with its copy,")
        self.gamma = default_gamma(X) / 4
        super().fit(X)
        return self


def _kpca() -> _KernelPCA:
    return _KernelPCA(64, kernel="rbf", eigen_solver="randomized", random_state=0)


def _own_score(model: Any, X: Array) -> Array:
    return np.asarray(model.score_samples(X))


def _nearness(model: Any, X: Array) -> Array:
    return np.asarray(-model.kneighbors(X)[0][:, 0])


def _features(name: str, extractor: Callable[[], Any]) -> Method:
    return Method(
        name,
        f"{name.upper()}, then nearest neighbour",
        "3",
        lambda: make_pipeline(extractor(), KNeighborsClassifier(1)),
        lambda pipeline, X: _nearness(pipeline[-1], pipeline[0].transform(X)),
    )


_fuzzy_cmeans = partial(KernelCMeansClassifier, fuzzy=True)
_half_kca = partial(KernelCoveringClassifier, radius="half")

METHODS = {
    method.name: method
    for method in (
        Method("svdd", "SVDD per class, least d/R", "1", SVDDClassifier, _own_score),
        Method("imbalanced-svm", "SVM tuned for imbalance", "2", ImbalancedSVM),
        _features("kpca", _kpca),
        _features("kfda", KFDA),
        _features("kdda", KDDA),
        _features("ckfd", CKFD),
        _features("lmda", LMDA),
        _features("klmda", KLMDA),
        Method("kcm", "Kernel C-means", "4", KernelCMeansClassifier, _own_score),
        Method("fuzzy-kcm", "Fuzzy kernel C-means", "4", _fuzzy_cmeans, _own_score),
        Method("knn-svm", "KNN-SVM", "5", KNNSVM),
        Method("knn-isvm", "KNN-ISVM", "5", KNNISVM),
        Method("hierarchical-svm", "Hierarchical SVM", "5", HierarchicalSVM),
        Method("contracted-svm", "SVM on a contracted kernel matrix", "10", ContractedSVM),
        Method("ca", "Covering", "paper", CoveringClassifier, _own_score),
        Method("kca", "Kernel covering", "paper", KernelCoveringClassifier, _own_score),
        Method("kca-half", "Kernel covering, half radius", "paper", _half_kca, _own_score),
        Method("svc", "SVC, tuned", "", TunedSVC, peer=True),
        Method("1-nn", "Nearest neighbour", "", partial(KNeighborsClassifier, 1), _nearness, True),
    )
}
