"""Made-up boats and ships in long windows, one to a window. The tankers are quiet amidships."""

import numpy as np

from benchmarks.protocols import Echoes
from echosphere.profiles.simulator_noise import background

WINDOW_CELLS = 1_024
# Each kind's stretches of strong scatterers, in cells from its bow.
BOATS = {"launch": [(0, 24)], "cutter": [(0, 34)], "yacht": [(0, 30)]}
SHIPS = {
    "ferry": [(0, 300)],
    "frigate": [(0, 290)],
    "tanker": [(0, 50), (240, 300)],
    "gas carrier": [(0, 60), (240, 300)],  # with the tanker's stern, so that only its bow tells
}
_SNR_DB, _FLICKER = 25, 0.15  # of a cell of the target


def windows(kinds: dict[str, list[tuple[int, int]]], count: int, seed: int) -> Echoes:
    rng, labels = np.random.default_rng(seed), np.resize(list(kinds), count)
    profiles = background((count, WINDOW_CELLS), rng, _SNR_DB, None)
    for window, label in zip(profiles, labels, strict=True):
        bow = rng.integers(WINDOW_CELLS - kinds[label][-1][1])
        for first, end in kinds[label]:
            shape = np.random.default_rng([first, end]).lognormal(0, 0.5, end - first)
            window[bow + first : bow + end] += shape * rng.lognormal(0, _FLICKER, end - first)
    return Echoes(np.abs(profiles), labels)
