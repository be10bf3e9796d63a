"""How strong the noise in a profile is."""

import numpy as np

from echosphere.arrays import Float32s
from echosphere.kernels.jit import compiled, inlined

LOWEST_SNR_DB = -20.0
HIGHEST_SNR_DB = 80.0
SEGMENTS = 16
# Below this, matching stops following the noise, so that stored profiles keep some shape.
_LOWEST_MATCHED_SNR_DB = -2.0


@inlined
def estimate_snr(profile: Float32s, mean_power: float, work: Float32s) -> float:
    """SNR in dB from the quietest quarter of the window. `work` has shape (2, SEGMENTS)."""
    segments = min(SEGMENTS, len(profile) // 4)
    length = len(profile) // segments
    for segment in range(segments):
        cells = profile[segment * length : (segment + 1) * length]
        magnitude = power = np.float32(0)
        for cell in range(length):
            magnitude += cells[cell]
            power += cells[cell] * cells[cell]
        work[0, segment] = power / length
        work[1, segment] = (power - magnitude * magnitude / length) / (length - 1)
    quiet_power = variance = 0.0
    counted = 0
    for segment in range(segments):
        quieter = 0
        for other in range(segments):
            quieter += work[0, other] < work[0, segment]
        quiet = 4 * quieter < segments
        quiet_power += quiet * work[0, segment]
        variance += quiet * work[1, segment]
        counted += quiet
    if not variance > 0:
        return HIGHEST_SNR_DB
    # Pure noise has a roughness of 0.43. A smooth floor, such as averaged ground clutter, has far
    # less, and only about that share of its power is noise.
    roughness = 2 * variance / quiet_power
    share = min(1.0, roughness + 36 * roughness**3)
    # The quietest segments of pure noise read low, by about 0.9 of their standard deviation.
    noise = share * quiet_power / counted / (1 - 0.9 * share / np.sqrt(length))
    snr = 10 * np.log10(max(mean_power - noise, 1e-30) / noise)
    return float(min(max(snr, LOWEST_SNR_DB), HIGHEST_SNR_DB))


@compiled
def noise_power(snr_db: float) -> float:
    """Noise power over the mean signal power per cell."""
    return float(np.exp(-np.log(10.0) / 10 * max(snr_db, _LOWEST_MATCHED_SNR_DB)))
