"""Which new samples a pool of frames takes in, and which old ones make room for them."""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Bools, Float32s, Int64s
from echosphere.kernels.jit import as_int, compiled, inlined
from echosphere.recognition.search.distance import LEAST_DISTANCE, check_templates, distances_among
from echosphere.recognition.search.templates import SQUARES

LEFT_OUT = -1


class Policy(NamedTuple):
    capacity: int  # of the whole pool
    split_above: int  # a frame with more members than this is cut in two
    radius: float  # within which a sample repeats a stored one
    seed: int


def admit(
    templates: Float32s, ids: Int64s, groups: Int64s, frames: Int64s, follows: Bools, policy: Policy
) -> dict[int, int]:
    """Offer the pool each row whose entry in `frames` is LEFT_OUT, in order.

    Afterwards `frames` has the frame number of each row that is kept. A sample joins the frame of
    the row before it if it `follows` that, and else that of its nearest neighbour. `groups`
    numbers the rows' aspect bins or tracks from zero. Returns, by the id of each row that was
    skipped as a near copy, the id of the row that it repeats.
    """
    check_templates(templates)
    crowds, stand_ins = np.zeros(groups.max() + 1, np.int64), ids.copy()
    _admit(templates, ids, groups, frames, follows, policy, crowds, stand_ins)
    skipped = stand_ins != ids
    return dict(zip(ids[skipped].tolist(), stand_ins[skipped].tolist(), strict=True))


@compiled
def _admit(
    templates: Float32s,
    ids: Int64s,
    groups: Int64s,
    frames: Int64s,
    follows: Bools,
    policy: Policy,
    crowds: Int64s,
    stand_ins: Int64s,
) -> None:
    kept, distances = np.empty(len(ids), np.int64), np.empty(len(ids), np.float32)
    count = unused = nearest = as_int(0)
    for row in range(len(ids)):
        unused = max(unused, frames[row] + 1)
    for row in range(len(ids)):
        if frames[row] != LEFT_OUT:
            kept[count] = row
            count += 1
            continue
        full, repeats, frame = count >= policy.capacity, False, max(unused - 1, 0)
        if count and not (full and policy.split_above > policy.capacity):
            distances_among(templates, row, kept[:count], distances)
            nearest = as_int(distances[:count].argmin())
            resolution = LEAST_DISTANCE * templates[row, SQUARES] * (policy.radius > 0)
            repeats = distances[nearest] < max(policy.radius, resolution)
            frame = frames[kept[nearest]]
        if follows[row] and frames[row - 1] != LEFT_OUT:
            frame = frames[row - 1]
        # A full pool takes repeats too. Turning them away would favour wrong labels, which never
        # repeat anything, until they filled it.
        if repeats and not full:
            stand_ins[row] = ids[kept[nearest]]
            continue
        frames[row], kept[count], unused = frame, row, max(unused, frame + 1)
        count += 1
        if full:
            among = frame if repeats else LEFT_OUT
            victim = _victim(kept[:count], groups, frames, among, crowds, ids[row], policy.seed)
            frames[kept[victim]] = LEFT_OUT
            count -= 1
            for at in range(victim, count):
                kept[at] = kept[at + 1]
        if count > policy.split_above:
            unused += _split(templates, kept[:count], frames, frame, unused, follows, policy)


@inlined
def _victim(
    kept: Int64s, groups: Int64s, frames: Int64s, among: int, crowds: Int64s, key: int, seed: int
) -> int:
    """A random member of the most crowded group, so that a stare cannot push out other aspects."""
    for row in kept:
        crowds[groups[row]] += among == LEFT_OUT or frames[row] == among
    victim, crowd, highest = 0, 0, np.uint64(0)
    for at in range(len(kept)):
        if among == LEFT_OUT or frames[kept[at]] == among:
            size, draw = crowds[groups[kept[at]]], _scrambled(_scrambled(key + (seed << 31)) + at)
            if size > crowd or (size == crowd and np.uint64(draw) > highest):
                victim, crowd, highest = at, size, np.uint64(draw)
    for row in kept:
        crowds[groups[row]] = 0
    return victim


@inlined
def _scrambled(key: int) -> int:
    """A hash, so that a draw depends on the sample and not on how updates were batched."""
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return as_int(bits ^ (bits >> np.uint64(31)))


@inlined
def _split(
    templates: Float32s,
    kept: Int64s,
    frames: Int64s,
    frame: int,
    unused: int,
    follows: Bools,
    policy: Policy,
) -> bool:
    """If `frame` is too large, move the half nearest its outermost member to frame `unused`."""
    members, count = np.empty(len(kept), np.int64), 0
    for row in kept:
        members[count] = row
        count += frames[row] == frame
    if count <= policy.split_above:
        return False
    members, distances = members[:count], np.empty(count, np.float32)
    distances_among(templates, members[0], members, distances)
    distances_among(templates, members[distances.argmax()], members, distances)
    for at in range(1, count):
        if follows[members[at]] and members[at - 1] == members[at] - 1:
            distances[at] = distances[at - 1]
    for at in range(count):
        nearer = 0
        for other in range(count):
            tied = distances[other] == distances[at] and other < at
            nearer += distances[other] < distances[at] or tied
        if nearer < count // 2:
            frames[members[at]] = unused
    return True
