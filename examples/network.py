"""A PyTorch network in front of a served model of vectors.

    python examples/network.py http://127.0.0.1:8000

The network turns profiles into embeddings. The service names them, rejects strangers, and learns a
new class while the network stays as it is.
"""

import sys

import numpy as np
import torch
from torch import nn

from echosphere.arrays import Array
from echosphere.profiles.simulator import Simulator
from echosphere_client import Client

MODEL = "embedded"
_EMBEDDING, _BATCH, _SECTOR_DEGREES = 32, 64, 15


def inputs(profiles: Array) -> torch.Tensor:
    """Compressed magnitudes without their gain, as (echoes, 1, cells)."""
    levels = torch.from_numpy(np.abs(profiles)).sqrt()
    return (levels / levels.mean(dim=1, keepdim=True))[:, None]


def train(profiles: Array, labels: Array, aspects: Array, steps: int) -> nn.Module:
    """The layers of a classifier that come before its output."""
    torch.manual_seed(0)
    # Having to tell aspects apart too makes it keep detail that a later class will need.
    sectors = np.strings.add(labels, (aspects // _SECTOR_DEGREES).astype(str))
    classes, targets = np.unique(sectors, return_inverse=True)
    network = nn.Sequential(
        nn.Conv1d(1, 16, 7),
        nn.ReLU(),
        nn.Conv1d(16, 32, 7, stride=2),
        nn.ReLU(),
        nn.Conv1d(32, 64, 15, stride=2),
        nn.ReLU(),
        nn.AdaptiveMaxPool1d(1),  # so that the range shift does not matter
        nn.Flatten(),
        nn.Linear(64, _EMBEDDING),
    )
    classifier = nn.Sequential(network, nn.Linear(_EMBEDDING, len(classes)))
    optimiser = torch.optim.Adam(classifier.parameters(), 3e-3)
    seen, wanted = inputs(profiles), torch.from_numpy(targets)
    for rows in torch.randint(len(seen), (steps, _BATCH)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(classifier(seen[rows]), wanted[rows]).backward()
        optimiser.step()
    return network.eval()


def embed(network: nn.Module, profiles: Array) -> Array:
    with torch.no_grad():
        return np.asarray(network(inputs(profiles)))


def main(url: str, steps: int = 400) -> None:
    radar = Simulator(classes=4, cells=128)
    taught, fresh = radar.echoes(2_000), radar.echoes(400, seed=1)
    stranger = radar.names[-1]
    known, is_stranger = taught.labels != stranger, fresh.labels == stranger
    network = train(taught.profiles[known], taught.labels[known], taught.aspects[known], steps)
    vectors = embed(network, taught.profiles)

    with Client(url) as client:
        client.create(MODEL, features="vector")
        for rows, stage in ((known, "Before"), (~known, "After")):
            update = client.learn(MODEL, vectors[rows], taught.labels[rows], taught.aspects[rows])
            decisions = client.predict(
                MODEL, embed(network, fresh.profiles), min_version=update["version"]
            )
            right = decisions.nearest == fresh.labels
            print(
                f"{stage} learning {stranger}: {right[is_stranger].mean():.0%} of it named, "
                f"{decisions.rejected[is_stranger].mean():.0%} rejected; "
                f"{right[~is_stranger].mean():.0%} of the others named"
            )


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8000")
