"""Detection in long windows, and echoes of another cell size, beside the same echoes as trained."""

import numpy as np
from scipy import signal

from benchmarks.figures import markdown
from benchmarks.pages import publish
from benchmarks.protocols import targets
from echosphere import Recognizer
from echosphere.arrays import Array
from echosphere.profiles.simulator import Simulator, spaced
from echosphere.profiles.simulator_noise import background

CELL_METRES = 0.2
WINDOW = 1024
# Signal over added noise and over added sea clutter, in dB. The echoes come with noise at 30 dB.
CONDITIONS = {
    "noise at 30 dB": (np.inf, None),
    "noise at 15 dB": (15, None),
    "sea clutter at 20 dB": (np.inf, 20),
    "sea clutter at 10 dB": (np.inf, 10),
}


def scene(profiles: Array, snr_db: float, clutter_db: float | None) -> tuple[Array, Array, Array]:
    """Windows with two profiles each at random places, and each profile's window and cells."""
    rng, (count, cells) = np.random.default_rng(0), profiles.shape
    row, size = np.arange(count) // 2, (-(-count // 2), WINDOW)
    starts = np.concatenate([spaced(2, cells, WINDOW, rng) for _ in range(size[0])])[:count]
    own, windows = starts[:, None] + np.arange(cells), background(size, rng, 30)
    windows[row[:, None], own] = profiles / np.sqrt(np.mean(profiles**2, axis=1, keepdims=True))
    return np.abs(windows + background(size, rng, snr_db, clutter_db)), row, own


def detection(model: Recognizer, snr_db: float, clutter_db: float | None) -> dict[str, float]:
    test = targets("test")
    test = test[np.random.default_rng(0).permutation(len(test.labels))]
    windows, row, own = scene(test.profiles, snr_db, clutter_db)
    found = model.detect(windows)
    inside = (found.row[:, None] == row) & (abs(found.cell[:, None] - own.mean(axis=1)) < 48)
    seen, first = inside.any(axis=0), inside.argmax(axis=0)
    empty = background((2000, WINDOW), np.random.default_rng(1), min(snr_db, 30), clutter_db)
    return {
        "found": seen.mean(),
        "false": (len(found) - seen.sum()) / len(windows),
        "false when empty": len(model.detect(empty)) / len(empty),
        "accuracy": np.mean(seen & (found.decisions.nearest[first] == test.labels)),
        "alone": model.score(windows[row[:, None], own], test.labels),
    }


def interpolated(profiles: Array, ratio: float) -> Array:
    cells = np.arange(profiles.shape[1])
    at = np.arange(round(len(cells) / ratio)) * ratio
    return np.array([np.interp(at, cells, profile, period=len(cells)) for profile in profiles])


def by_fourier(profiles: Array, ratio: float) -> Array:
    return np.abs(signal.resample(profiles, round(profiles.shape[1] / ratio), axis=1))


def _detection_table(model: Recognizer) -> str:
    rows = []
    for name, condition in CONDITIONS.items():
        found, false, empty, accuracy, alone = detection(model, *condition).values()
        falses = f"{1000 * false:.1f}", f"{1000 * empty:.1f}"
        rows.append((name, f"{found:.1%}", *falses, f"{accuracy:.1%}", f"{alone:.1%}"))
    falses = "false in 1,000 windows", "false in 1,000 empty ones"
    return markdown(("background", "found", *falses, "accuracy", "the same echoes alone"), rows)


def _resampling_table(model: Recognizer) -> str:
    test, rows = targets("test"), []
    for ratio in (0.5, 0.625, 0.75, 0.9, 1, 1.05, 1.1, 1.5, 2):
        accuracies = [
            model.score(made(test.profiles, ratio), test.labels, cell_metres=CELL_METRES * ratio)
            for made in (interpolated, by_fourier)
        ]
        rows.append((f"{ratio:g}×", *(f"{each:.1%}" for each in accuracies)))
    return markdown(("cell size", "made by linear interpolation", "by Fourier interpolation"), rows)


def _bandwidth_table() -> str:
    radars = {"800 MHz": Simulator(10, cells=256), "400 MHz": Simulator(10, cells=128)}
    rows = []
    for name, radar in radars.items():
        known = radar.echoes(4000, snr_db=20)
        model = Recognizer(cell_metres=radar.cell_metres)
        model.fit(known.profiles, known.labels, known.aspects)
        for other_name, other in radars.items():
            new = other.echoes(2000, snr_db=20, seed=1)
            decided = model.recognize(new.profiles, cell_metres=other.cell_metres)
            shares = np.mean(decided.nearest == new.labels), decided.rejected.mean()
            rows.append((name, other_name, *(f"{share:.1%}" for share in shares)))
    return markdown(("trained at", "tried at", "accuracy", "rejected"), rows)


if __name__ == "__main__":
    train = targets("train")
    trained = Recognizer(cell_metres=CELL_METRES).fit(train.profiles, train.labels, train.aspects)
    for marker, printed in (
        ("detection", _detection_table(trained)),
        ("resampling", _resampling_table(trained)),
        ("bandwidth", _bandwidth_table()),
    ):
        print(printed, end="\n\n")
        publish(marker, printed)
