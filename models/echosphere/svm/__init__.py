"""Support vector machines: a separability test, tuning for rare classes, and faster training."""

from echosphere.svm.hierarchical import HierarchicalSVM
from echosphere.svm.imbalanced import ImbalancedSVM
from echosphere.svm.knn import KNNISVM, KNNSVM
from echosphere.svm.separability import Separability

__all__ = ["KNNISVM", "KNNSVM", "HierarchicalSVM", "ImbalancedSVM", "Separability"]
