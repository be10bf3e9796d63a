"""C-means on a kernel matrix. A centre is a weighted mean of the samples' images."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from echosphere.arrays import Array, Float64s, Int64s

HARD = 1.0  # the fuzziness at which every membership is 0 or 1
_OWN_SHARE = 0.9
_SETTLED = 1e-5  # the largest change in a membership


@dataclass(frozen=True)
class Partition:
    weights: Float64s  # (samples, clusters); each column sums to 1 and makes a centre
    centre_norms: Float64s
    memberships: Float64s  # (samples, clusters); each row sums to 1
    fuzziness: float
    objective: float
    iterations: int

    @property
    def labels(self) -> Int64s:
        return np.asarray(self.memberships.argmax(axis=1))


def memberships_at(distances: Array, fuzziness: float) -> Float64s:
    """uᵢₖ ∝ dᵢₖ^(−2 / (m − 1)), from squared distances."""
    if fuzziness == HARD:
        return np.asarray(
            (distances.argmin(axis=1)[:, None] == np.arange(distances.shape[1])).astype(float)
        )
    logs = np.log(np.maximum(distances, 1e-300))
    return np.asarray(softmax(logs / (1.0 - fuzziness), axis=1))


def refine(gram: Array, distances: Array, fuzziness: float, max_iter: int) -> Partition:
    """Alternate centres and memberships, starting from squared distances to first centres."""
    diagonal = gram.diagonal()
    memberships, iterations, change = memberships_at(distances, fuzziness), 0, np.inf
    while change > _SETTLED and iterations < max_iter:
        weights = _centre_weights(memberships**fuzziness, distances)
        rows = sparse.csr_array(weights.T) if fuzziness == HARD else weights.T
        products = (rows @ gram).T
        norms = np.einsum("ik,ik->k", weights, products)
        distances = np.maximum(diagonal[:, None] - 2.0 * products + norms, 0.0)
        before, memberships = memberships, memberships_at(distances, fuzziness)
        change, iterations = np.abs(memberships - before).max(), iterations + 1
    objective = float(np.vdot(memberships**fuzziness, distances))
    return Partition(weights, norms, memberships, fuzziness, objective, iterations)


def best_partition(
    gram: Array,
    clusters: int,
    fuzziness: float | None,
    starts: int,
    max_iter: int,
    random: np.random.RandomState,
) -> Partition:
    """The best of several hard partitions, then made fuzzy."""
    tries = (refine(gram, _seed(gram, clusters, random), HARD, max_iter) for _ in range(starts))
    best = min(tries, key=lambda partition: partition.objective)
    if fuzziness == HARD:
        return best
    distances = distances_to(best, gram, gram.diagonal())
    return refine(gram, distances, fuzziness or _safe_fuzziness(distances), max_iter)


def _safe_fuzziness(distances: Array) -> float:
    """The largest m, up to 2, that leaves samples mostly with their own hard cluster.

    With the customary 2, the centres of high-dimensional samples all slide into their common mean.
    """
    for fuzziness in 1.0 + 0.5 ** np.arange(0, 10, 0.5):
        if memberships_at(distances, fuzziness).max(axis=1).mean() >= _OWN_SHARE:
            break
    return float(fuzziness)


def distances_to(partition: Partition, cross: Array, diagonal: Array) -> Float64s:
    """Squared distances to the centres, from kernel values against the partition's samples."""
    squared = diagonal[:, None] - 2.0 * (cross @ partition.weights) + partition.centre_norms
    return np.maximum(squared, 0.0)


def _centre_weights(pull: Float64s, distances: Array) -> Float64s:
    """Columns scaled to sum to 1. A cluster that has lost every sample takes a badly served one."""
    empty = np.flatnonzero(pull.sum(axis=0) < 1e-200)
    if len(empty):
        pull[np.argsort(-distances.min(axis=1))[: len(empty)], empty] = 1.0
    return np.asarray(pull / pull.sum(axis=0))


def _seed(gram: Array, clusters: int, random: np.random.RandomState) -> Float64s:
    """Squared distances to samples picked by greedy k-means++."""
    diagonal, count = gram.diagonal(), len(gram)
    trials = 2 + int(np.log(clusters))
    distances, nearest = np.empty((count, clusters)), np.full(count, np.inf)
    for cluster in range(clusters):
        odds = np.cumsum(nearest + 1e-300) if cluster else np.arange(1.0, count + 1)
        picks = np.searchsorted(odds, random.uniform(size=trials if cluster else 1) * odds[-1])
        to_picks = np.maximum(diagonal[picks, None] - 2.0 * gram[picks] + diagonal, 0.0)
        distances[:, cluster] = to_picks[np.minimum(to_picks, nearest).sum(axis=1).argmin()]
        nearest = np.minimum(nearest, distances[:, cluster])
    return distances
