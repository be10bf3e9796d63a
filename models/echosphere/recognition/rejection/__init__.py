"""P-values, and how the threshold is estimated or measured."""
