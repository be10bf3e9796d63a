"""Channels that a file keeps along one axis of an array, or in a variable each."""

from dataclasses import replace

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.arrays.variables import Index, Variable, listing
from echosphere.files.options import OptionError, flag
from echosphere.files.tables.blocks import Request


def as_channels(members: list[Variable]) -> Variable:
    """One variable, whose name lists theirs."""
    if len({(member.stored_shape, member.kind) for member in members}) > 1:
        raise InputError(f"channels must be alike in size and kind, unlike {listing(members)}")
    first = members[0]

    def fetch(index: Index) -> Array:
        return np.stack([member.fetch(index) for member in members if member.fetch], axis=-1)

    name = ",".join(member.name for member in members)
    return replace(first, name=name, fetch=fetch, channels=len(members))


def channel_axis(cube: Variable, others: list[Variable], request: Request) -> int | None:
    """As given, as the file says, or else the one axis that fits a model with channels.

    Axes of length one count here, so that a file with a single echo needs no other number.
    """
    shape, axis = cube.stored_shape, request.options.channel_axis
    if cube.channels > 1:
        if axis is not None:
            raise InputError(f"give {flag('channel-axis')} or a variable for each, not both")
        return None
    said = [v for v in others if v.name == "channel_axis" and v.kind == "real" and not v.shape]
    if axis is None and said and len(shape) > 2:
        axis = int(said[0].whole())
    if axis is None and (request.channels or 1) > 1 and len(shape) > 2:
        fitting = [at for at, length in enumerate(shape) if length == request.channels]
        if len(fitting) > 1:
            cause = f"several axes of {cube} could be the {request.channels} channels"
            raise OptionError(cause, *(f"channel-axis {at}" for at in fitting))
        axis = fitting[0] if fitting else None
    if axis is not None and not -len(shape) <= axis < len(shape):
        raise InputError(f"{flag(f'channel-axis {axis}')}: {cube} has 0 to {len(shape) - 1}")
    return None if axis is None else axis % len(shape)


def with_channels(cube: Variable, axis: int) -> Variable:
    stored, whole = cube.stored_shape, cube.fetch

    def fetch(index: Index) -> Array:
        assert whole is not None
        values = whole((*index[:axis], slice(None), *index[axis + 1 :]))
        return values[..., None].swapaxes(axis, -1)

    shape = (*stored[:axis], 1, *stored[axis + 1 :])
    return replace(cube, stored_shape=shape, fetch=fetch, channels=stored[axis])
