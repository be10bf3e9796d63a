"""Limits of a model. Input past one of them is refused before any work is done."""

MIN_CELLS = 8
MAX_CELLS = 16_384
MAX_CHANNELS = 16
MAX_CLASSES = 1_000
MAX_NAME_LENGTH = 128  # characters in a label or a track id
MAX_MODEL_BYTES = 1 << 30  # of a model file
MAX_WINDOW_CELLS = 1 << 20  # of a window that is searched for targets, or resampled
MIN_CELL_METRES, MAX_CELL_METRES = 1e-6, 1e4
MAX_RESAMPLING = 16  # ratio of an echo's cell size to the model's, or its inverse
