"""Kernel C-means clustering, hard and fuzzy, and the classifier built on it."""

from echosphere.clustering.classifier import KernelCMeansClassifier
from echosphere.clustering.cmeans import AdaptiveFuzzyKernelCMeans, FuzzyKernelCMeans, KernelCMeans

__all__ = [
    "AdaptiveFuzzyKernelCMeans",
    "FuzzyKernelCMeans",
    "KernelCMeans",
    "KernelCMeansClassifier",
]
