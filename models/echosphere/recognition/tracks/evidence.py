"""Evidence that builds up over the looks of a track. A dwell of pulses is one look.

For each of a few classes, each stretch and each aspect sector, a track holds a deficit: by how much
the cheapest smooth path of aspects that ends there has fitted worse than each look's best class.
That is the Viterbi recursion, with old looks fading.
"""

from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Int32s, Int64s
from echosphere.kernels.jit import compiled, lean
from echosphere.profiles.steps import unroll
from echosphere.recognition.constants import SECTORS, STRETCHES, Constants
from echosphere.recognition.model.calibration import Standard
from echosphere.recognition.rejection.p_values import Verdicts
from echosphere.recognition.search.dwells import NEW
from echosphere.recognition.search.ranking import ASPECT, CLASS, COST, FIRST_SECTOR
from echosphere.recognition.tracks.memory import AFRESH, BELIEF, BELIEFS, MEAN, SLOTS, Dwells

UNDECIDED, RECOGNIZED, UNKNOWN = range(3)
_F = np.float32
_PATHS = STRETCHES * SECTORS  # of each class
_UNIT = _F(1024)  # of a stored deficit
_TURN = 2  # sectors to each side that a smooth turn can reach
_SEVERAL = 4.0
_SCORE_RANGE = 3.0  # spreads from the threshold within which one look counts


class TrackVerdicts(NamedTuple):
    nearest: Int32s
    score: Float32s
    code: Array
    aspect: Float32s


def no_track_verdicts(count: int) -> TrackVerdicts:
    score, aspect = np.full((2, count), np.nan, np.float32)
    return TrackVerdicts(np.full(count, -1, np.int32), score, np.full(count, -1, np.int8), aspect)


def weigh(
    states: Array,
    dwells: Dwells,
    matches: Float32s,
    verdicts: Verdicts,
    keys: Int64s,
    standard: Standard,
    constants: Constants,
) -> TrackVerdicts:
    """Each track's verdict as of each echo. `matches` are the dwells', `verdicts` the echoes'."""
    result = no_track_verdicts(len(matches))
    _weigh(states, matches, keys, (dwells[:], verdicts[:], standard[:], constants[:], result[:]))
    return result


@compiled
def _weigh(states: Array, matches: Float32s, keys: Int64s, plain: Any) -> None:
    dwells, verdicts, standard = Dwells(*plain[0]), Verdicts(*plain[1]), Standard(*plain[2])
    constants, result = Constants(*plain[3]), TrackVerdicts(*plain[4])
    work = np.empty((3, SECTORS + 2 * _TURN), np.float32)
    threshold = standard.threshold if np.isfinite(standard.threshold) else 0.0
    for row in range(len(matches)):
        if dwells.owners[row] < 0:
            continue
        both = states[dwells.owners[row], BELIEFS:MEAN].view(BELIEF)
        kind, pulses = dwells.kinds[row], dwells.pulses[row]
        before, now = both[0], both[1]
        # All that a track has gathered was measured against its leader.
        leader = _member(keys, now["leader"])
        afresh = kind == AFRESH or leader < 0
        if kind == NEW:
            both[0] = both[1]
        lead = verdicts.score[row] - verdicts.base[row]
        base = verdicts.score[row] - threshold
        if len(standard.scores):
            base = min(max(base, -_SCORE_RANGE), _SCORE_RANGE)
        share = 1.0 if afresh or kind == NEW else 1 / pulses
        now["dwell_base"] += share * (base - lead - now["dwell_base"])
        # Averaging has already made the differences between classes larger, so pulses add less.
        weight, fade = np.sqrt(np.float64(pulses)), constants.fade ** np.float64(pulses)
        for _ in range(2):
            if afresh:
                before["weight"] = before["base"] = before["rest"] = 0
                before["keys"][:] = 0
            now["weight"] = fade * before["weight"] + weight
            now["base"] = fade * before["base"] + weight * now["dwell_base"]
            _advance(before, now, matches[row], keys, _F(weight), _F(fade), constants, work)
            scale = verdicts.scale[row]
            deficit = _decide(now, matches[row], keys, scale, standard, constants, result, row)
            # A new leader that the earlier looks contradict is another target.
            if afresh or result.nearest[row] == leader or deficit < constants.contradicted_above:
                break
            afresh = True
        result.score[row] += threshold


@lean
def _member(keys: Int64s, key: int) -> int:
    for member in range(len(keys)):
        if keys[member] == key:
            return member
    return -1


@lean
def _least(belief: Any, slot: int) -> np.float32:
    deficits, least = belief["deficits"][slot * _PATHS :], np.uint16(0xFFFF)
    for sector in range(_PATHS):
        least = min(least, deficits[sector])
    return _F(least) / _UNIT


@lean
def _advance(
    before: Any,
    now: Any,
    found: Float32s,
    keys: Int64s,
    weight: np.float32,
    fade: np.float32,
    constants: Constants,
    work: Float32s,
) -> None:
    """Add a look to `before`, giving `now`."""
    ranks, held, most = work[2], work[2, SLOTS:], _F(constants.longest_lead)
    for slot in range(SLOTS):
        now["keys"][slot], ranks[slot] = before["keys"][slot], -1
        held[slot] = _least(before, slot) if before["keys"][slot] else np.inf
    listed = 0
    for entry in found:
        listed += entry[CLASS] >= 0
    # A class that is not listed fits no better than the last, or was too far to be fitted.
    unlisted = found[listed - 1, COST] - found[0, COST]
    if listed < constants.contenders:
        unlisted = max(unlisted, _F(np.log(constants.track_ratio)))
    unlisted = min(unlisted, most)
    for rank in range(listed):
        for slot in range(SLOTS if found[rank, CLASS] < len(keys) else 0):
            if now["keys"][slot] == keys[int(found[rank, CLASS])]:
                ranks[slot] = rank
    for rank in range(listed):
        worst, placed = -1, found[rank, CLASS] >= len(keys)
        for slot in range(SLOTS):
            placed |= ranks[slot] == rank
            worst = slot if ranks[slot] < 0 and (worst < 0 or held[slot] > held[worst]) else worst
        if not placed:
            now["keys"][worst], ranks[worst] = keys[int(found[rank, CLASS])], rank
    now["rest"] = fade * before["rest"] + weight * unlisted
    for slot in range(SLOTS):
        if not now["keys"][slot]:
            continue
        entry, kept = found[max(int(ranks[slot]), 0)], now["keys"][slot] == before["keys"][slot]
        deficit = min(entry[COST] - found[0, COST], most) if ranks[slot] >= 0 else unlisted
        counted, paths = weight * _F(ranks[slot] >= 0), work[0, :SECTORS]
        for side in range(STRETCHES):
            first = slot * _PATHS + side * SECTORS
            if kept:
                _turn(before["deficits"][first:], fade, constants, paths, work[1])
            else:
                paths[:] = fade * before["rest"] + _F(constants.stretch_prior * (side > 0))
            new, excess = now["deficits"][first:], entry[FIRST_SECTOR + side * SECTORS :]
            for sector in range(SECTORS):
                total = (paths[sector] + weight * deficit + counted * excess[sector]) * _UNIT
                total = total + _F(0.5) if total < _F(0xFFFE) else _F(0xFFFF)
                new[sector] = np.uint16(np.int32(total))


@lean
def _turn(
    stored: Array, fade: np.float32, constants: Constants, paths: Float32s, wrapped: Float32s
) -> None:
    """The cheapest way into each sector from the faded deficits of the look before."""
    least = np.uint16(0xFFFF)
    for sector in range(SECTORS):
        paths[sector], least = _F(stored[sector]) * (fade / _UNIT), min(least, stored[sector])
    unroll(paths, -_TURN, wrapped)
    paths[:] = _F(least) * (fade / _UNIT) + _F(constants.jump_price)
    for turn in range(2 * _TURN + 1):
        price, moved = _F(constants.turn_price * (turn - _TURN) ** 2), wrapped[turn:]
        for sector in range(SECTORS):
            turned = moved[sector] + price
            paths[sector] = turned if turned < paths[sector] else paths[sector]


@lean
def _decide(
    now: Any,
    found: Float32s,
    keys: Int64s,
    scale: float,
    standard: Standard,
    constants: Constants,
    result: TrackVerdicts,
    row: int,
) -> float:
    """Write the verdict, and give the leader's deficit per look if there are several looks."""
    leader, chosen, first, second = -1, 0, np.inf, np.inf
    for slot in range(SLOTS):
        own = float(_least(now, slot)) if now["keys"][slot] else np.inf
        # A class that has been unlearned since is passed over.
        member = _member(keys, now["keys"][slot]) if own < second else -1
        if member >= 0 and own < first:
            leader, chosen, first, second = member, slot, own, first
        elif member >= 0:
            second = own
    now["leader"], weight, share = now["keys"][chosen], now["weight"], standard.lead_share
    lead = min(second - first, standard.longest_lead * weight)
    summed = now["base"] + scale * (share * lead - (1 - share) * first)
    code = UNDECIDED
    if standard.rate > 0 and len(standard.scores) and summed <= constants.unknown_below:
        code = UNKNOWN
    elif len(standard.scores) and summed >= constants.recognized_above:
        code = RECOGNIZED if lead >= constants.lead_needed else UNDECIDED
    result.nearest[row], result.code[row], result.score[row] = leader, code, summed / weight
    result.aspect[row] = np.nan
    deficits, best = now["deficits"][chosen * _PATHS :], 0
    for path in range(_PATHS):
        best = path if deficits[path] < deficits[best] else best
    # All sectors are alike for a class that was learned without aspects.
    if best % SECTORS or deficits[best] < deficits[best + SECTORS // 2]:
        result.aspect[row] = (best % SECTORS + 0.5) * 360 / SECTORS
    for entry in found:
        # The look's own estimate is finer than a sector, if the track agrees with it.
        apart = abs((entry[ASPECT] - result.aspect[row] + 180) % 360 - 180)
        if entry[CLASS] == leader and not apart > 360 / SECTORS:
            result.aspect[row] = entry[ASPECT]
    return float(first / max(weight, _SEVERAL))
