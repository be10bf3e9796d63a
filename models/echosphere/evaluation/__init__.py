"""Measuring models on labelled recordings: beside other methods, and against each other."""

from echosphere.evaluation.comparison import Change, Comparison, compare

__all__ = ["Change", "Comparison", "compare"]
