"""The floor below which an echo and the stored samples are not compared.

It is the noise by which they differ. Noise or clutter that both have needs no floor, and a floor
there would only hide detail. So the samples, and noisy copies of them, show what each reading of
the SNR estimate means for this radar.
"""

import numpy as np

from echosphere.arrays import Float32s, Float64s
from echosphere.profiles.checks import read_only
from echosphere.profiles.noise import noise_power
from echosphere.profiles.preprocess import compress
from echosphere.profiles.simulator_noise import add_noise
from echosphere.recognition.settings import Settings

NOISE_LEVELS_DB = (25.0, 20.0, 15.0, 10.0, 5.0, 0.0)
# Besides no floor at all, the shortlist keeps sketches for floors at these SNRs.
_SKETCH_SNRS_DB = (24.0, 16.0, 9.0, 3.0)
_COPIES = 128
_USUAL_SHARE = 0.9


def matches_noise(settings: Settings) -> bool:
    return settings.noise == "match" and settings.features == "profile"


def sketch_floors(settings: Settings) -> Float32s:
    """Rising floors, as compressed magnitudes."""
    powers = [0.0, *map(noise_power, _SKETCH_SNRS_DB if matches_noise(settings) else ())]
    return np.array([power ** (settings.power / 2) for power in powers], np.float32)


def noisy_copies(magnitudes: Float32s, snr_db: float, rng: np.random.Generator) -> Float32s:
    scaled = magnitudes / magnitudes.max(axis=1, keepdims=True)
    return read_only(np.abs(add_noise(scaled, snr_db, rng)).astype(np.float32))


def floor_curve(settings: Settings, magnitudes: Float32s, rng: np.random.Generator) -> Float64s:
    """Two rows: rising estimates of an echo's noise power, and the floor's power at each."""
    if not matches_noise(settings):
        return np.zeros((2, 1))
    tails = [(1 + _USUAL_SHARE) / 2, (1 - _USUAL_SHARE) / 2]
    least, most = map(noise_power, np.quantile(_snr(magnitudes), tails).tolist())
    # Samples that read as all noise have no quiet cells, so their real noise is not known.
    cleanest = least if least < noise_power(0.0) else 0.0
    knots = [(0.0, cleanest), (least, 0.0), (most * 1.001, 0.0)]
    for level in NOISE_LEVELS_DB:
        read = noise_power(float(np.median(_snr(noisy_copies(magnitudes[:_COPIES], level, rng)))))
        if read > 1.2 * knots[-1][0]:
            # What reads as noise and was not added is clutter, which already acts as a floor.
            clutter = max(read - noise_power(level) - most, 0.0)
            knots.append((read, max(noise_power(level) - 2 * clutter, 0.0)))
    return np.array(knots).T.copy()


def _snr(magnitudes: Float32s) -> Float32s:
    return compress(magnitudes, 1.0, 0.0)[1]
