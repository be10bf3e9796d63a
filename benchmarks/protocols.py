"""The data and the scoring that every figure of recognition quality shares."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.data import DATA
from echosphere import Decisions, Recognizer
from echosphere.arrays import Array
from echosphere.profiles.checks import by_channel
from echosphere.profiles.simulator import Simulator, add_noise

KNOWN_VEHICLES = ("2S1", "BMP2", "BRDM_2", "BTR60", "BTR70", "D7", "T62")
AIRCRAFT = Simulator(classes=10)
KNOWN_AIRCRAFT = AIRCRAFT.names[:7]
OTHERS = ("dual-pol", "airliners", "groceries", "desk-objects")


@dataclass(frozen=True)
class Echoes:
    profiles: Array
    labels: Array
    aspects: Array | None = None
    tracks: Array | None = None
    sensors: Array | None = None

    def __getitem__(self, rows: Array) -> "Echoes":
        columns = vars(self).values()
        return Echoes(*(None if column is None else column[rows] for column in columns))

    @property
    def taught(self) -> tuple[Array | None, ...]:
        """The arguments of `fit`."""
        return self.profiles, self.labels, self.aspects, self.tracks

    def of(self, classes: Any) -> "Echoes":
        return self[np.isin(self.labels, classes)]

    def with_profiles(self, profiles: Array) -> "Echoes":
        return replace(self, profiles=profiles)

    def without_aspects(self) -> "Echoes":
        return Echoes(self.profiles, self.labels)

    def with_noise(self, snr_db: Any, seed: int = 0) -> "Echoes":
        """`snr_db` is one level or one per echo."""
        return self.with_profiles(add_noise(self.profiles, snr_db, np.random.default_rng(seed)))

    def but_last_classes(self) -> "Echoes":
        """Without the last three tenths of the classes, which then play unknown targets."""
        classes = np.unique(self.labels)
        return self.of(classes[: round(0.7 * len(classes))])

    def looks(self) -> list[Array]:
        """Each track's rows, in order."""
        return [np.flatnonzero(self.tracks == track) for track in np.unique(self.tracks)]


@cache
def vehicles(part: str) -> Echoes:
    with np.load(DATA / "vehicles" / f"{part}.npz") as file:
        return Echoes(**file)


@cache
def targets(part: str) -> Echoes:
    with np.load(DATA / "targets" / f"{part}.npz") as file:
        echoes = Echoes(**file)
    return echoes.with_profiles(echoes.profiles.astype(np.float32))


def pulses(part: str) -> Echoes:
    return targets(f"{part}-pulses")


@cache
def other(name: str, part: str, all_channels: bool = False) -> Echoes:
    """One of OTHERS, by default with its first channel alone."""
    with np.load(DATA / "others" / name / f"{part}.npz") as file:
        echoes = Echoes(**file)
    return echoes if all_channels else echoes.with_profiles(by_channel(echoes.profiles)[:, 0])


@cache
def aircraft(
    count: int, seed: int, snr_db: float = 30.0, clutter_db: float | None = None
) -> Echoes:
    made = AIRCRAFT.echoes(count, snr_db=snr_db, clutter_db=clutter_db, seed=seed)
    return Echoes(made.profiles, made.labels, made.aspects)


def trained(echoes: Echoes, **settings: Any) -> Recognizer:
    return Recognizer(**settings).fit(*echoes.taught)


@dataclass(frozen=True)
class Outcome:
    """Percentages, except the AUROC."""

    accuracy: float  # on known classes, rejected or not
    false_rejects: float
    unknown_rejects: float
    auroc: float


def outcome(model: Recognizer, test: Echoes) -> Outcome:
    return judged(model.recognize(test.profiles), test.labels)


def judged(decisions: Decisions, labels: Array) -> Outcome:
    known = np.isin(labels, decisions.classes)
    open_set = not known.all()
    return Outcome(
        100 * np.mean(decisions.nearest[known] == labels[known]),
        100 * np.mean(decisions.rejected[known]),
        100 * np.mean(decisions.rejected[~known]) if open_set else np.nan,
        roc_auc_score(known, decisions.score) if open_set else np.nan,
    )
