"""Covering classifiers: each class is covered by balls that hold no sample of another."""

from echosphere.covering.classifier import CoveringClassifier, KernelCoveringClassifier

__all__ = ["CoveringClassifier", "KernelCoveringClassifier"]
