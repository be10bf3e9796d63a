import subprocess
import sys

import numpy as np
import pytest

from echosphere import SVDD, memory
from echosphere.clustering import AdaptiveFuzzyKernelCMeans, KernelCMeans, KernelCMeansClassifier
from echosphere.errors import LimitError
from echosphere.evaluation.methods import METHODS
from echosphere.features import CKFD, KFDA, KLMDA, ContractedSVM
from echosphere.svm import ImbalancedSVM


@pytest.mark.parametrize(
    "estimator",
    [
        SVDD(gamma=5.0),
        ImbalancedSVM(),
        ContractedSVM(),
        KFDA(),
        CKFD(max_basis=None),
        KLMDA(),
        KernelCMeans(),
        AdaptiveFuzzyKernelCMeans(),
        KernelCMeansClassifier(),
        METHODS["kpca"].build(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_kernel_matrix_too_large_is_refused(estimator, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**8)
    X = np.random.default_rng(0).normal(size=(20_000, 10))
    with pytest.raises(LimitError, match=r"kernel matrix.* needs [\d.]+ GB .* 0\.10 GB available"):
        estimator.fit(X, X[:, 0] > 0)


def test_more_than_any_machine_has_is_refused():
    with pytest.raises(LimitError, match="5,000,000 samples"):
        KernelCMeans().fit(np.zeros((5_000_000, 1)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces an address-space limit")
def test_an_address_space_limit_is_seen():
    script = (
        "import resource, psutil\n"
        "from echosphere.memory import fits_in_memory\n"
        "limit = psutil.Process().memory_info().vms + 200_000_000\n"
        "resource.setrlimit(resource.RLIMIT_AS, (limit, limit))\n"
        "print(fits_in_memory(1e7), fits_in_memory(3e7))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert output.stdout.split() == ["True", "False"], output.stderr
