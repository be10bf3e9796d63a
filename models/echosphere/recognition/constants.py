"""Every statistical constant of the recognizer, with its reason.

They follow from one model of an echo. A cell's power is the target's mean power there, times
speckle, plus receiver noise. Speckle is a factor, so profiles are compared close to the logarithm
of their power, where it has one size in every cell. Noise is a sum, so both sides are first raised
to a floor above it. What is left is taken as Gaussian about the class's nearest templates.
Lengths are in feature cells, and differences in nepers of power.

`python -m benchmarks.ablation` measures what each step earns.
"""

from typing import NamedTuple

# Profiles are compared at one of these noise levels, as SNRs in dB.
CLEANEST_DB, LEVEL_STEP_DB, LEVELS = 30.0, 5.0, 7
# A track follows each class through this many aspect sectors, as stored, longer and shorter.
SECTORS, STRETCHES = 24, 3
# Exponents of magnitude. A spectrum's nulls are deep and say little, so it is compressed less.
# Over ground no cell is faint, and noise has one size in magnitude rather than in its logarithm.
POWERS = {"profile": 0.1, "spectrum": 0.6, "ground": 0.35}


class Constants(NamedTuple):
    """All are floats, so that compiled loops take the tuple whatever its values."""

    # Features
    ground_db: float = 0.0  # the SNR that a smooth background's own roughness reads as, if any
    fills_gaps: float = 1.0  # zero cells are missing, not empty
    spike_ratio: float = 2.5  # in power over both neighbours; no window is this sharp by itself
    speckle_smoothing: float = 0.04  # each neighbour's share of power, which fills speckle nulls
    floor_over_noise: float = 1.5  # 78% of noise cells lie below this many times its mean power
    pedestal: float = 0.003  # of the mean power, added to each cell, as sidelobes do not repeat
    centre_above: float = 0.01  # of the mean power; weaker cells would only shake the centre

    # Dwells
    dwell_degrees: float = 0.75  # a scatterer stays in its cell over a turn this small
    steady_growth: float = 1.2  # without aspects: how much more its pulses differ three apart
    dwell_pulses: float = 16.0  # along a track, after which the target may have turned
    speckle_allowance: float = 2.0  # pulses of a dwell differ by at most this times their speckle
    least_speckle: float = 0.55  # variance a cell below which a profile is already an average
    smooth_allowance: float = 0.7  # the same allowance for such a profile
    repeat_share: float = 0.02  # of the usual difference, below which an echo is a repeat

    # Search
    offset_cells: float = 2.0  # speckle moves the centre by about this much
    offset_growth: float = 0.4  # and each level of noise by this much more
    clear_ratio: float = 1.8  # a class this many times as far as the best cannot catch up
    track_ratio: float = 3.0  # the same over the looks of a track
    shortlisted: float = 7.0  # classes that the scan passes on, and the root of their number more
    contenders: float = 6.0  # classes that are fitted in full
    neighbours: float = 10.0  # templates in a class's fit

    # Class fit
    ridge: float = 0.5  # of the nearest distance: what a template's own speckle costs its weight
    warp: float = 12.0  # variance of shift and stretch in cells², per unit of that distance
    contrast: float = 1.0  # the same for the contrast between target and background
    size_weight: float = 0.07  # of a class's log size, as more templates fit anything better
    thinnest: float = 0.125  # share of the largest class, below which no more is made up for
    sphere_share: float = 0.3  # of the kernel sum, which speckle disturbs less than the fit
    sphere_weights: float = 1.0  # 0 puts 1/n in place of the solver's weights
    sphere_width: float = 5.0  # γ times the spacing; narrow, so that every template has a say
    radius_rule_width: float = 0.5  # the same for rules that need a radius to mean something

    # Rejection
    longest_lead: float = 1.4  # a rival four times as far adds no more, to a look or a track
    scatter_weight: float = 0.8  # of a frame's own looseness, which excuses a loose fit
    flat_share: float = 0.75  # of an echo's shape left unexplained, from which it is only noise
    unmatched_flat_share: float = 3.0  # the same with no floor, where a faint echo misfits too
    pass_variance: float = 0.12  # a cell, by which a new pass differs beyond the stored ones
    pass_spacings: float = 0.65  # and at most this share of the class spacing
    class_prior: float = 10.0  # probes that a class needs to get half its own threshold

    # Tracks
    fade: float = 0.93  # of all evidence an echo, so that a track follows a change of target
    aspect_weight: float = 1.0  # of a sector's log distance over the class's best
    turn_price: float = 0.04  # times the square of the sectors turned in one look
    jump_price: float = 0.6  # of any larger turn, as looks may be far apart
    stretch: float = 0.1  # as between 17° and 30° of elevation, or a tank with drums at its rear
    stretch_price: float = 0.05  # a look, as any class fits better at the best of three
    stretch_prior: float = 0.2  # once, so that a first look is taken as it is
    stretch_below_lead: float = 0.55  # a look with a longer lead is clear without
    stretch_levels: float = 1.0  # of noise, beyond which a profile's ends are too faint to tell
    contradicted_above: float = 0.5  # mean deficit, twice what a true class has on hard data
    recognized_above: float = 1.0  # summed score, in spreads above the threshold
    unknown_below: float = -1.0
    lead_needed: float = 0.3  # summed log distance over the second class


# Profiles that are already averages, such as those from images or incoherent integration.
AVERAGED = Constants()
# Single pulses, whose speckle is fully developed. Each cell says less, so more is shared between
# cells and templates, and the outline of the target counts for more.
PULSES = AVERAGED._replace(
    spike_ratio=40.0,
    speckle_smoothing=0.15,
    pedestal=0.0001,
    floor_over_noise=1.1,
    speckle_allowance=3.5,
    least_speckle=0.15,
    ridge=2.0,
    stretch_levels=-1.0,
    pass_variance=0.005,
)
# The `speckle_in` of such profiles, up to which and from which each set applies alone.
AVERAGED_BELOW, PULSES_ABOVE = 0.35, 0.6


def constants_for(speckle: float) -> Constants:
    share = min(max((speckle - AVERAGED_BELOW) / (PULSES_ABOVE - AVERAGED_BELOW), 0.0), 1.0)
    return Constants(*(a + share * (b - a) for a, b in zip(AVERAGED, PULSES, strict=True)))
