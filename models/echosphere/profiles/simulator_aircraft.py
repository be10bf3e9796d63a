"""Made-up aircraft, each a few dozen scattering centres."""

from dataclasses import dataclass, replace

import numpy as np

from echosphere.arrays import Float64s

_FUSELAGE_POINTS = 12
_POINTS_PER_WING = 6
_POINTS_PER_TAILPLANE = 2
_ENGINES_PER_SIDE = 2
_FITTINGS = 4

# What is left of a scatterer's amplitude when the airframe hides it.
_SHADOWED = 0.15

# VV over HH amplitude of a plate, a double bounce, a level edge, an upright edge and a cavity.
_VV_RATIOS = (1.0, -1.0, 0.25, 2.0, 0.6)

_POSITION_ERROR_METRES = 0.08
_AMPLITUDE_ERROR = 0.25
_SHARE_MISSING = 0.1


@dataclass(frozen=True)
class Aircraft:
    """One value per scatterer. Metres from the middle of the fuselage; angles in radians."""

    forward: Float64s
    sideways: Float64s
    strength: Float64s
    facing: Float64s
    directivity: Float64s

    def seen_from(self, aspects: Float64s) -> tuple[Float64s, Float64s]:
        """Ranges and amplitudes, (looks, scatterers), at aspects in degrees from the nose."""
        angle = np.radians(aspects)[:, None]
        cosine, sine = np.cos(angle), np.sin(angle)
        ranges = -(cosine * self.forward + sine * self.sideways)
        off_axis = cosine * np.cos(self.facing) + sine * np.sin(self.facing) - 1
        visible = _SHADOWED + (1 - _SHADOWED) * np.exp(self.directivity * off_axis)
        return ranges, self.strength * visible


def design_aircraft(rng: np.random.Generator) -> Aircraft:
    """An airframe 17 to 24 m long. Its outline is symmetric; its reflections are not quite."""
    length = rng.uniform(17, 24)
    half_span = length * rng.uniform(0.36, 0.5)
    wing_root = length * rng.uniform(-0.05, 0.18)
    sweep = np.tan(np.radians(rng.uniform(5, 40)))

    along_body = np.r_[-0.5, 0.5, rng.uniform(-0.5, 0.5, _FUSELAGE_POINTS - 2)] * length
    along_wing = np.r_[1, rng.uniform(0.1, 1, _POINTS_PER_WING - 1)] * half_span
    along_tail = rng.uniform(0.1, 0.4, _POINTS_PER_TAILPLANE) * half_span
    engines = rng.uniform(0.1, 0.55, _ENGINES_PER_SIDE) * half_span
    fittings = rng.uniform(-0.8, 0.8, _FITTINGS) * half_span

    out_from_body = np.r_[along_wing, along_tail, engines]
    mirrored = np.r_[
        wing_root - sweep * along_wing - rng.uniform(0, 2, _POINTS_PER_WING),
        -0.42 * length - 0.4 * along_tail,
        wing_root - sweep * engines + rng.uniform(0.5, 2),
    ]
    loudness = np.r_[np.full(len(mirrored) - len(engines), 0.8), np.full(len(engines), 1.6)]

    forward = np.r_[along_body, mirrored, mirrored, wing_root - sweep * np.abs(fittings)]
    sideways = np.r_[rng.normal(0, 0.4, _FUSELAGE_POINTS), out_from_body, -out_from_body, fittings]
    strength = np.r_[np.ones(_FUSELAGE_POINTS), loudness, loudness, np.full(_FITTINGS, 0.7)]
    count = len(forward)
    return Aircraft(
        forward,
        sideways,
        strength * rng.lognormal(0, 0.5, count),
        facing=np.arctan2(sideways, forward) + rng.normal(0, 0.9, count),
        directivity=rng.uniform(0.3, 2.5, count),
    )


def polarise(aircraft: Aircraft, rng: np.random.Generator) -> Float64s:
    """What each scatterer returns in HH and in VV, (2, scatterers), as a multiple of its HH."""
    ratios = rng.choice(_VV_RATIOS, len(aircraft.strength))
    return np.stack([np.ones_like(ratios), ratios])


def mismodel(aircraft: Aircraft, error: float, rng: np.random.Generator) -> Aircraft:
    """The aircraft as an imperfect model has it: scatterers misplaced, misjudged and missing."""
    count = len(aircraft.strength)
    forward, sideways = error * _POSITION_ERROR_METRES * rng.standard_normal((2, count))
    misjudged = np.exp(error * _AMPLITUDE_ERROR * rng.standard_normal(count))
    present = rng.random(count) >= error * _SHARE_MISSING
    return replace(
        aircraft,
        forward=aircraft.forward + forward,
        sideways=aircraft.sideways + sideways,
        strength=aircraft.strength * misjudged * present,
    )
