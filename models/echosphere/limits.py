"""Limits of a model. Input past one of them is refused before any work is done."""

MIN_CELLS = 8
MAX_CELLS = 16_384
MAX_CLASSES = 1_000
MAX_NAME_LENGTH = 128  # characters in a label or a track id
MAX_TOP_CLASSES = 5
