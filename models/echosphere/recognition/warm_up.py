"""Compile every loop, or load it from the cache, before the first echo has to wait for it."""

import numpy as np

from echosphere.recognition.recognizer import Recognizer


def warm_up() -> None:
    profiles = np.random.default_rng(0).random((3, 16), np.float32)
    for exhaustive in (False, True):
        recognizer = Recognizer(exhaustive=exhaustive).fit(profiles, [0, 1, 1], [0, 0, np.nan])
        recognizer.recognize(profiles, tracks=[0, 0, 0])
