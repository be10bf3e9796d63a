"""Which peers meet which rows, and the table that they make."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from benchmarks.figures import TARGET, Figure
from benchmarks.scorecard import behaviour, conditions
from benchmarks.scorecard.contenders import (
    NEIGHBOURS,
    NETWORK,
    SVMS,
    Contender,
    Echosphere,
    NotTrained,
)

# A network takes minutes to train, so it meets only the rows that share six training sets.
_ALL, _QUICK = (*NEIGHBOURS, SVMS, NETWORK), (*NEIGHBOURS, SVMS)
_DECIMALS = {"%": 1, " points": 1, " looks": 2, "": 3}
GROUPS = {
    rows.__name__.replace("_", "-"): (rows, peers)
    for rows, peers in (
        (conditions.looks, _ALL),
        (conditions.pulses, _ALL),
        (behaviour.untracked_pulses, ()),
        (conditions.variants, _ALL),
        (conditions.unknown, _ALL),
        (conditions.vehicles, _ALL),
        (conditions.others, _QUICK),
        (conditions.no_aspects, _QUICK),
        (conditions.one_class, _QUICK),
        (conditions.two_classes, _QUICK),
        (conditions.faint_classes, _ALL),
        (conditions.thin_classes, _QUICK),
        (conditions.damage, _ALL),
        (conditions.damaged_training, _QUICK),
        (conditions.zeros, _QUICK),
        (conditions.wrong_hints, NEIGHBOURS),
        (conditions.wrong_labels, _QUICK),
        (conditions.noise, _ALL),
        (conditions.noisy_pulses, _ALL),
        (conditions.aircraft, _QUICK),
        (behaviour.pure_noise, ()),
        (behaviour.calibration, ()),
        (behaviour.verdicts, ()),
        (behaviour.probabilities, ()),
        (behaviour.two_radars, ()),
        (behaviour.noisy_class, ()),
        (behaviour.ships, ()),
        (behaviour.online, ()),
        (behaviour.online_pulses, ()),
        (behaviour.repeats, ()),
        (behaviour.earlier_formats, ()),
    )
}


def measure(group: str, own: Echosphere) -> list[Figure]:
    """One group's figures for echosphere, with their targets."""
    return list(GROUPS[group][0](own))


def head(own: Mapping[str, Echosphere], peers: Mapping[str, Sequence[Contender]]) -> list[str]:
    return ["condition", *own, *peers, TARGET, "detail"]


def lines(
    group: str, own: Mapping[str, Echosphere], peers: Mapping[str, Sequence[Contender]]
) -> Iterator[list[str]]:
    """The group's rows of the table. Targets are judged on the first of `own`."""
    first, *others = (measure(group, each) for each in own.values())
    columns = [{figure.name: figure.value for figure in figures} for figures in others]
    for name, variants in peers.items():
        columns.append(_best(group, variants) if name in GROUPS[group][1] else {})
    for figure in first:
        beside = (replace(figure, value=column.get(figure.name, np.nan)) for column in columns)
        yield [figure.name, *map(_cell, (figure, *beside)), figure.target, figure.detail]


def _best(group: str, variants: Sequence[Contender]) -> dict[str, float]:
    """Peers have accuracies and AUROCs only, so more is always better."""
    best: dict[str, float] = {}
    for variant in variants:
        with suppress(NotTrained):
            for figure in GROUPS[group][0](variant):
                best[figure.name] = np.fmax(figure.value, best.get(figure.name, np.nan))
    return best


def _cell(figure: Figure) -> str:
    """With a fixed number of decimals, so that a column reads at a glance."""
    if np.isnan(figure.value):
        return ""
    return f"{figure.value:z.{_DECIMALS[figure.unit]}f}{figure.unit}"
