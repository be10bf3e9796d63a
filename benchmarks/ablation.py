"""What each step of the recognizer earns: headline rows of the scorecard with that step off."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from benchmarks import protocols as sets
from benchmarks.figures import markdown, markdown_row
from benchmarks.protocols import KNOWN_VEHICLES
from benchmarks.scorecard.conditions import (
    FAINT_DB,
    blanked,
    spiked,
    with_faint_classes,
    with_thin_classes,
)
from benchmarks.scorecard.contenders import Echosphere
from echosphere.recognition import constants

# What is changed, and the fields of `Constants` or the settings that change it.
STEPS: dict[str, dict[str, Any]] = {
    "zero cells not filled": {"fills_gaps": 0},
    "spikes kept": {"spike_ratio": 1e9},
    "no speckle smoothing": {"speckle_smoothing": 0},
    "no pedestal": {"pedestal": 1e-6},
    "power 0.3": {"power": 0.3},
    "no noise matching": {"noise": "off"},
    "pulses get the constants of averages": constants.AVERAGED._asdict(),
    "no dwells": {"speckle_allowance": 0, "smooth_allowance": 0},
    "no warp": {"warp": 0},
    "no contrast term": {"contrast": 0},
    "one template in a fit": {"neighbours": 1},
    "class sizes ignored": {"size_weight": 0},
    "no spheres": {"sphere_share": 0},
    "1/n for the solver's weights": {"sphere_weights": 0},
    "a kernel ten times as wide": {"sphere_width": 0.5},
    "a frame's scatter ignored": {"scatter_weight": 0},
    "no allowance for a new pass": {"pass_variance": 0},
    "one threshold for all classes": {"class_prior": 1e9},
    "tracks ignore aspect": {"aspect_weight": 0},
    "tracks try no stretch": {"stretch_levels": -1},
    "exhaustive search": {"exhaustive": True},
}


@contextmanager
def changed(changes: dict[str, Any]) -> Iterator[Echosphere]:
    """Compiled loops take the constants as an argument, so none is compiled again."""
    usual = constants.AVERAGED, constants.PULSES
    fields = {name: float(value) for name, value in changes.items() if name in usual[0]._fields}
    constants.AVERAGED, constants.PULSES = (each._replace(**fields) for each in usual)
    try:
        yield Echosphere(**{name: value for name, value in changes.items() if name not in fields})
    finally:
        constants.AVERAGED, constants.PULSES = usual


def figures(own: Echosphere) -> dict[str, float]:
    """All in percent, the AUROC included."""
    train, test = sets.targets("train"), sets.targets("test")
    pulses = sets.pulses("train"), sets.pulses("test")
    ground, on_ground = sets.vehicles("train"), sets.vehicles("test")
    found, faint = own.echoes(ground, on_ground), test.with_noise(FAINT_DB)
    by_class = [found.rejected[found.truth == label].mean() for label in np.unique(found.truth)]
    return {
        "look": own.echoes(train, test).accuracy,
        "track": own.tracks(train, test).accuracy,
        "other vehicles": own.tracks(train, sets.targets("variants")).accuracy,
        "30°": own.tracks(train, sets.targets("steep")).accuracy,
        "AUROC": 100 * own.echoes(train.of(KNOWN_VEHICLES), test).auroc,
        "faint": own.echoes(with_faint_classes(train)[0], faint).accuracy,
        "thin": own.echoes(with_thin_classes(train)[0], test).accuracy,
        "pulse": own.echoes(*pulses).accuracy,
        "dwell": own.tracks(*pulses).accuracy,
        "with ground": found.accuracy,
        "blanked": own.echoes(ground, blanked(on_ground, 8)).accuracy,
        "spike": own.echoes(ground, spiked(on_ground)).accuracy,
        "known rejected": found.false_rejects,
        "worst class rejected": 100 * max(by_class),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ablation", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the steps whose names hold one of these")
    words = parser.parse_args().words or [""]
    usual = figures(Echosphere())
    print(markdown(("change", *usual), [("none", *(f"{each:.1f}" for each in usual.values()))]))
    for step, changes in STEPS.items():
        if any(word in step for word in words):
            with changed(changes) as own:
                gaps = (value - usual[name] for name, value in figures(own).items())
                print(markdown_row((step, *(f"{gap:+z.1f}" for gap in gaps))), flush=True)


if __name__ == "__main__":
    main()
