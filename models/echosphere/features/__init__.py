"""Discriminant features, and kernel matrix contraction. For kernel PCA use scikit-learn's."""

from echosphere.features.contraction import ContractedSVM, contract
from echosphere.features.fisher import CKFD, KDDA, KFDA
from echosphere.features.local_means import KLMDA, LMDA

__all__ = ["CKFD", "KDDA", "KFDA", "KLMDA", "LMDA", "ContractedSVM", "contract"]
