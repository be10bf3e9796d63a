"""Enrolment through a real server, with three of the ten vehicles left out of training.

The test tracks are cut into two halves, and each is streamed while the other stays fresh. Every
group on offer is then named once, after the vehicle that most of its echoes come from.
"""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, table
from benchmarks.protocols import KNOWN_VEHICLES, trained, vehicles
from echosphere.arrays import Bools
from echosphere_client import Client
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.decisions import collect


@dataclass(frozen=True)
class Outcome:
    """Shares are percentages, and accuracies are of `nearest` on single fresh echoes."""

    groups: int
    smaller_groups: int  # not on offer, and so not named
    purity: float
    offered: float  # of the streamed echoes of the three vehicles
    new: float
    new_named: float  # and not rejected
    new_if_labelled: float  # had every streamed echo of the three been given its true label
    new_if_trained: float  # in a model trained on all ten
    old: float
    old_if_trained: float


def enrol_vehicles(client: Client, streamed: Bools, fresh: Bools) -> Outcome:
    """`streamed` and `fresh` pick rows of the test file."""
    train, test = vehicles("train"), vehicles("test")
    seven, is_new = trained(train.of(KNOWN_VEHICLES)), ~np.isin(test.labels, KNOWN_VEHICLES)
    client.import_model("vehicles", seven.to_bytes())
    ids = client.send("vehicles", test.profiles[streamed], tracks=test.tracks[streamed])
    collect(client, "vehicles", ids)
    truth = dict(zip(ids, test.labels[streamed].tolist(), strict=True))
    offer = client.unknowns("vehicles")
    groups = offer["groups"]
    members = [Counter(truth[echo] for echo in group["ids"]) for group in groups]
    names = [labels.most_common(1)[0][0] for labels in members]
    client.enrol("vehicles", [group["group"] for group in groups], names)
    decided = client.predict("vehicles", test.profiles)
    client.delete("vehicles")
    right = decided.nearest == test.labels
    if_trained = trained(train).recognize(test.profiles).nearest == test.labels
    seven.partial_fit(test.profiles[streamed & is_new], test.labels[streamed & is_new])
    if_labelled = seven.recognize(test.profiles).nearest == test.labels
    offered = sum(members, Counter[str]())
    offered_new = sum(count for name, count in offered.items() if name not in KNOWN_VEHICLES)
    return Outcome(
        groups=len(groups),
        smaller_groups=offer["smaller_groups"],
        purity=100 * sum(max(labels.values()) for labels in members) / offered.total(),
        offered=100 * offered_new / (streamed & is_new).sum(),
        new=100 * right[fresh & is_new].mean(),
        new_named=100 * (right & ~decided.rejected)[fresh & is_new].mean(),
        new_if_labelled=100 * if_labelled[fresh & is_new].mean(),
        new_if_trained=100 * if_trained[fresh & is_new].mean(),
        old=100 * right[fresh & ~is_new].mean(),
        old_if_trained=100 * if_trained[fresh & ~is_new].mean(),
    )


def both_halves(client: Client) -> Outcome:
    even = vehicles("test").tracks % 2 == 0
    halves = [vars(enrol_vehicles(client, half, ~half)) for half in (even, ~even)]
    return Outcome(**{name: np.mean([half[name] for half in halves]) for name in halves[0]})


def measure() -> list[Figure]:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Config.model_construct(port=0, data_dir=Path(folder))) as server,
        Client(server.url) as client,
    ):
        got = both_halves(client)
    offer = (
        f"{got.groups:g} groups hold {got.offered:.0f}% of the three vehicles' echoes; "
        f"{got.smaller_groups:g} smaller ones are left"
    )
    new = (
        f"{got.new_named:.1f}% also accepted; {got.new_if_labelled:.1f}% with true labels for all "
        f"that was streamed; {got.new_if_trained:.1f}% if trained on all ten"
    )
    old = f"{got.old_if_trained:.1f}% if trained on all ten"
    return [
        Figure("Enrolment: purity of the groups", got.purity, "%", at_least=80, detail=offer),
        Figure("Enrolment: accuracy on the new vehicles", got.new, "%", detail=new),
        Figure(
            "Enrolment: accuracy on the old vehicles",
            got.old,
            "%",
            at_least=got.old_if_trained - 1,
            detail=old,
        ),
    ]


if __name__ == "__main__":
    print(table(measure()))
