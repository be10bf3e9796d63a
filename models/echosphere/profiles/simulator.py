"""Echoes of scattering-centre aircraft from an X-band stepped-frequency radar."""

from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array, Float64s
from echosphere.errors import InputError, LimitError
from echosphere.limits import MAX_CELLS, MAX_CLASSES, MIN_CELLS
from echosphere.profiles.simulator_aircraft import Aircraft, design_aircraft, mismodel, polarise
from echosphere.profiles.simulator_noise import (
    add_noise,
    add_sea_clutter,
    background,
    disturb,
    draw_blocks,
)

__all__ = ["Echoes", "Simulator", "add_noise", "add_sea_clutter"]

WINDOW_METRES = 48.0
WAVELENGTH_METRES = 0.03
# 512 steps over this window take 1.6 GHz. Longer profiles are interpolated by zero-padding.
MAX_FREQUENCY_STEPS = 512
MAX_MODEL_ERROR = 5.0  # at which half of the scatterers are missing

_MAX_SHIFT_METRES = WINDOW_METRES / 8
_MAX_GAIN_DB = 10.0
_VIBRATION_METRES = 0.001
_TURN_DEGREES_PER_LOOK = (0.2, 1.5)


@dataclass(frozen=True)
class Echoes:
    """Complex64 profiles (echoes, [channels,] cells), with labels, aspects and perhaps tracks."""

    profiles: Array
    labels: Array
    aspects: Float64s
    tracks: Array | None = None


@dataclass(frozen=True)
class Windows:
    """Complex64 profiles (windows, [channels,] cells); each aircraft's window, middle and label."""

    profiles: Array
    row: Array
    cell: Array
    labels: Array


class Simulator:
    """A fleet of aircraft fixed by `seed`. Aircraft k does not depend on `classes` or `cells`.

    Parameters
    ----------
    classes : int
        How many aircraft there are. They are called aircraft-00 and so on.
    cells : int
        Cells in a profile, which spans 48 m.
    seed : int
        Chooses the fleet.
    channels : int
        1 for HH, or 2 for HH and VV, which gives profiles of (echoes, 2, cells).
    model_error : float
        Gives the fleet as an imperfect model has it. At 1, scatterers are off by 8 cm along each
        axis and by 25% in amplitude, as standard deviations, and 10% are missing.
    error_seed : int
        Chooses those errors.

    Examples
    --------
    >>> echoes = Simulator(classes=2, cells=64).echoes(4, snr_db=20)
    >>> echoes.profiles.shape, echoes.labels[:2].tolist()
    ((4, 64), ['aircraft-00', 'aircraft-01'])
    """

    def __init__(
        self,
        classes: int = 4,
        cells: int = 256,
        seed: int = 0,
        *,
        channels: int = 1,
        model_error: float = 0.0,
        error_seed: int = 0,
    ) -> None:
        if not 1 <= classes <= MAX_CLASSES:
            raise LimitError(f"classes must be from 1 to {MAX_CLASSES}, not {classes}")
        if not MIN_CELLS <= cells <= MAX_CELLS:
            raise LimitError(f"cells must be from {MIN_CELLS} to {MAX_CELLS}, not {cells}")
        if channels not in (1, 2):
            raise LimitError(f"channels must be 1 (HH) or 2 (HH and VV), not {channels}")
        if not 0 <= model_error <= MAX_MODEL_ERROR:
            raise LimitError(
                f"model_error must be from 0 to {MAX_MODEL_ERROR:g}, not {model_error}"
            )
        self.cells = cells
        self.channels = channels
        self.cell_metres = WINDOW_METRES / cells
        self.seed = seed
        self.names = tuple(f"aircraft-{number:02d}" for number in range(classes))
        self._fleet: dict[str, tuple[Aircraft, Float64s]] = {}
        for number, name in enumerate(self.names):
            aircraft = design_aircraft(np.random.default_rng([seed, 0, number]))
            returns = polarise(aircraft, np.random.default_rng([seed, 4, number]))
            errors = np.random.default_rng([seed, 5, number, error_seed])
            self._fleet[name] = mismodel(aircraft, model_error, errors), returns[:channels]

    def echoes(
        self,
        count: int,
        *,
        labels: ArrayLike | None = None,
        aspects: ArrayLike | None = None,
        snr_db: ArrayLike = 30.0,
        clutter_db: ArrayLike | None = None,
        seed: int = 0,
    ) -> Echoes:
        """Independent echoes, each with its own range shift and gain.

        Every keyword but `seed` takes one value or one per echo. By default the classes take
        turns and aspects are uniform. `clutter_db` is the signal-to-clutter ratio.
        """
        rng = np.random.default_rng([self.seed, 1, seed])
        names = self._labels(labels, count)
        degrees = rng.uniform(0, 360, count) if aspects is None else np.asarray(aspects, float)
        degrees = np.broadcast_to(degrees, count) % 360
        return Echoes(self._receive(names, degrees, snr_db, clutter_db, rng), names, degrees)

    def tracks(
        self,
        tracks: int,
        looks: int,
        *,
        labels: ArrayLike | None = None,
        snr_db: ArrayLike = 30.0,
        clutter_db: ArrayLike | None = None,
        seed: int = 0,
    ) -> Echoes:
        """Aircraft in steady turns, in time order: every track's first look, then the second.

        `labels` is one name or one per track. Track ids differ from one `seed` to another.
        """
        rng = np.random.default_rng([self.seed, 2, seed])
        names = np.tile(self._labels(labels, tracks), looks)
        turn = rng.uniform(*_TURN_DEGREES_PER_LOOK, tracks) * rng.choice([-1, 1], tracks)
        degrees = (rng.uniform(0, 360, tracks) + np.outer(np.arange(looks), turn)).ravel() % 360
        ids = np.tile(np.array([f"track-{seed}-{number}" for number in range(tracks)], str), looks)
        return Echoes(self._receive(names, degrees, snr_db, clutter_db, rng), names, degrees, ids)

    def windows(
        self,
        targets: ArrayLike,
        cells: int,
        *,
        snr_db: float = 30.0,
        clutter_db: float | None = None,
        seed: int = 0,
    ) -> Windows:
        """Long windows of `cells` cells. `targets` has the number of aircraft in each.

        The aircraft are equally strong, and the ratios are to one's mean power over its profile.
        """
        rng, counts = np.random.default_rng([self.seed, 3, seed]), np.ravel(targets)
        if counts.max() * self.cells > cells:
            raise InputError(f"{counts.max()} aircraft need {counts.max() * self.cells} cells")
        row = np.repeat(np.arange(len(counts)), counts)
        names = self._labels(None, len(row))
        echoes = self._receive(names, rng.uniform(0, 360, len(row)), np.inf, None, rng)
        echoes = echoes.reshape(len(row), self.channels, self.cells)
        echoes /= np.sqrt(np.mean(np.abs(echoes) ** 2, axis=(1, 2), keepdims=True))
        starts = np.concatenate([spaced(count, self.cells, cells, rng) for count in counts])
        profiles = background((len(counts), self.channels, cells), rng, snr_db, clutter_db)
        profiles[row[:, None], :, starts[:, None] + np.arange(self.cells)] += echoes.swapaxes(1, 2)
        return Windows(self._as_given(profiles), row, starts + self.cells // 2, names)

    def _labels(self, labels: ArrayLike | None, count: int) -> Array:
        if labels is None:
            return np.resize(np.array(self.names), count)
        names = np.asarray(labels, dtype=str)
        if strangers := set(np.unique(names).tolist()) - set(self.names):
            raise InputError(f"no simulated aircraft is called {min(strangers)!r}")
        if names.size not in (1, count):
            raise InputError(f"expected one label or {count}, not {names.size}")
        return np.resize(names, count)

    def _receive(
        self,
        labels: Array,
        aspects: Float64s,
        snr_db: ArrayLike,
        clutter_db: ArrayLike | None,
        rng: np.random.Generator,
    ) -> Array:
        profiles = np.empty((len(labels), self.channels, self.cells), np.complex64)
        names, classes = np.unique(labels, return_inverse=True)
        for number, name in enumerate(names):
            rows = np.flatnonzero(classes == number)
            for block in draw_blocks(len(rows), 2 * self.cells):
                looks = rows[block]
                profiles[looks] = _profiles(*self._fleet[name], aspects[looks], self.cells, rng)
        disturb(profiles, rng, snr_db=snr_db, scr_db=clutter_db)
        return self._as_given(profiles)

    def _as_given(self, profiles: Array) -> Array:
        return profiles[:, 0] if self.channels == 1 else profiles


def spaced(count: int, length: int, cells: int, rng: np.random.Generator) -> Array:
    """Random, rising first cells of `count` profiles of `length` cells that do not overlap."""
    return np.sort(rng.integers(0, cells - count * length + 1, count)) + length * np.arange(count)


def _profiles(
    aircraft: Aircraft, returns: Float64s, aspects: Float64s, cells: int, rng: np.random.Generator
) -> Array:
    ranges, amplitudes = aircraft.seen_from(aspects)
    each_look = (len(aspects), 1)
    ranges += WINDOW_METRES / 2 + rng.uniform(-_MAX_SHIFT_METRES, _MAX_SHIFT_METRES, each_look)
    ranges += rng.normal(0, _VIBRATION_METRES, ranges.shape)
    amplitudes *= 10 ** (rng.uniform(-_MAX_GAIN_DB, _MAX_GAIN_DB, each_look) / 20)
    steps = min(cells, MAX_FREQUENCY_STEPS)
    spectra = np.stack([_frequency_response(ranges, amplitudes * r, steps) for r in returns], 1)
    return np.fft.ifft(spectra * np.hamming(steps).astype(np.float32), cells)


def _frequency_response(ranges: Float64s, amplitudes: Float64s, steps: int) -> Array:
    """Σ a·exp(−2πj·(2r/λ + k·r/window)) over the scatterers, at each frequency step k.

    With k = side·coarse + fine the sum is a matrix product, and takes 2√steps phasors per
    scatterer in place of `steps`.
    """
    side = isqrt(steps - 1) + 1
    ticks = np.arange(side, dtype=np.float32)
    per_step = (ranges / WINDOW_METRES).astype(np.float32)
    per_side = (ranges * side / WINDOW_METRES % 1).astype(np.float32)
    carrier = (2 * ranges / WAVELENGTH_METRES % 1).astype(np.float32)
    coarse = _phasors(carrier[:, None, :] + per_side[:, None, :] * ticks[:, None])
    coarse *= amplitudes.astype(np.float32)[:, None, :]
    response: Array = coarse @ _phasors(per_step[:, :, None] * ticks)
    return response.reshape(len(ranges), -1)[:, :steps]


def _phasors(turns: Array) -> Array:
    # float32 sine and cosine are vectorised, where the complex exponential is not.
    angle = turns * np.float32(-2 * np.pi)
    phasors = np.empty(angle.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(angle), np.sin(angle)
    return phasors
