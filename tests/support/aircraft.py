"""A small simulated problem that many tests of the recognizer share."""

from functools import cache

import numpy as np

from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from echosphere.recognition.model.samples import joined

RADAR = Simulator(classes=5, cells=128)
KNOWN, STRANGER = list(RADAR.names[:4]), RADAR.names[4]


@cache
def echoes(count, seed, labels=None, snr_db=30.0):
    names = [KNOWN[row % len(KNOWN)] for row in range(count)] if labels is None else labels
    return RADAR.echoes(count, labels=names, snr_db=snr_db, seed=seed)


@cache
def _trained(count, settings):
    known = echoes(count, 1)
    return Recognizer(**dict(settings)).fit(known.profiles, known.labels, known.aspects)


def trained(count=3000, **settings):
    return _trained(count, tuple(settings.items())).copy()


def features_of(bank, profiles):
    return bank.space.features(np.abs(profiles).astype(np.float32))


def stored(recognizer):
    """With the negative examples."""
    return joined(list(recognizer._model.members().values()))
