"""Level, position, channels, vectors and simulated training, beside what a user would try first."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.stats import binomtest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from benchmarks import protocols as sets
from benchmarks.figures import markdown
from benchmarks.protocols import Echoes
from benchmarks.scorecard.contenders import answers_of
from echosphere import Recognizer
from echosphere.arrays import Array
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.simulator import Simulator

Rows = Iterator[list[str]]
SETTINGS = list(product(("free", "calibrated"), ("free", "fixed")))


def _views(profiles: Array) -> dict[str, Array]:
    sizes = np.abs(profiles).reshape(len(profiles), -1, profiles.shape[-1]).astype(float)
    flat, total = sizes.reshape(len(sizes), -1), (sizes**2).sum(axis=1)
    angles = np.angle(total @ np.exp(2j * np.pi * np.arange(total.shape[1]) / total.shape[1]))
    shifts = total.shape[1] // 2 - np.rint(angles / (2 * np.pi) * total.shape[1]).astype(int)
    centred = np.array([np.roll(*pair, axis=1).ravel() for pair in zip(sizes, shifts, strict=True)])
    units = (each**0.3 / np.linalg.norm(each**0.3, axis=1)[:, None] for each in (flat, centred))
    return dict(zip(("logs", "unit", "centred"), (np.log(flat + 1e-9), *units), strict=True))


def others() -> Rows:
    peers = {"1-NN": KNeighborsClassifier(1), "SVC": SVC(C=10)}
    peers["extra trees"] = ExtraTreesClassifier(300, random_state=0)
    for name in sets.OTHERS:
        train, test = (sets.other(name, part, all_channels=True) for part in ("train", "test"))
        seen, asked = _views(train.profiles), _views(test.profiles)
        best, which = max(
            (peer.fit(seen[view], train.labels).score(asked[view], test.labels), f"{kind}, {view}")
            for (kind, peer), view in product(peers.items(), seen)
        )
        models = (sets.trained(train, level=level, position=at) for level, at in SETTINGS)
        own = [f"{answers_of(model, test).accuracy:.1f}%" for model in models]
        low, high = binomtest(round(best * len(test.labels)), len(test.labels)).proportion_ci()
        yield [name, *own, f"{best:.1%} ({low:.0%} to {high:.0%}): {which}"]


def vectors() -> Rows:
    for name, data in {"cut out": sets.targets, "with ground": sets.vehicles}.items():
        train, test = data("train").of(sets.KNOWN_VEHICLES), data("test")
        both = [preprocess(side.profiles) for side in (train, test)]
        both = [(each - both[0].mean(axis=0)) / both[0].std() for each in both]
        lda = LinearDiscriminantAnalysis().fit(both[0], train.labels)
        net = MLPClassifier((128, 32), early_stopping=True, random_state=0)
        net.fit(both[0], np.unique(train.labels, return_inverse=True)[1])
        (first, second, _), (bias, last_bias, _) = net.coefs_, net.intercepts_
        embedded = [np.maximum(each @ first + bias, 0) @ second + last_bias for each in both]
        for kind, (seen, asked) in {"LDA": map(lda.transform, both), "network": embedded}.items():
            model = sets.trained(train.with_profiles(seen), features="vector")
            own = answers_of(model, test.with_profiles(asked))
            peer = KNeighborsClassifier(1).fit(seen, train.labels)
            accuracy = peer.score(asked[own.known], test.labels[own.known])
            auroc = roc_auc_score(own.known, -peer.kneighbors(asked)[0])
            figures = f"{own.accuracy:.1f}%", f"{accuracy:.1%}", f"{own.auroc:.3f}", f"{auroc:.3f}"
            yield [f"{name}, {kind}", *figures]


def _simulated(radar: Simulator, count: int, seed: int, degrees: float, snr_db: float) -> Echoes:
    aspects = np.random.default_rng(seed).uniform(10, 10 + degrees, count)
    made = radar.echoes(count, aspects=aspects, snr_db=snr_db, seed=seed)
    return Echoes(made.profiles, made.labels, made.aspects)


def simulation() -> Rows:
    found: dict[str, list[tuple[float, float]]] = {}

    def note(name: str, model: Recognizer, test: Echoes) -> None:
        answers = answers_of(model, test)
        found.setdefault(name, []).append((answers.accuracy, answers.false_rejects))

    for fleet in range(4):
        modelled, true = Simulator(10, seed=fleet, model_error=1), Simulator(10, seed=fleet)
        train, test = _simulated(modelled, 3600, 1, 360, 30), _simulated(true, 500, 2, 360, 20)
        note("all aspects: simulated", sets.trained(train), test)
        seen, asked = preprocess(train.profiles), preprocess(test.profiles)
        likeness = np.max([np.roll(asked, by, axis=1) @ seen.T for by in range(-8, 9)], axis=0)
        accuracy = 100 * np.mean(train.labels[likeness.argmax(axis=1)] == test.labels)
        found.setdefault("the same by the nearest neighbour", []).append((accuracy, np.nan))
        few, test = _simulated(true, 50, 4, 40, 20), _simulated(true, 500, 5, 40, 20)
        note("40° sector: five true echoes a class", sets.trained(few), test)
        note("simulated", model := sets.trained(_simulated(modelled, 1000, 3, 40, 30)), test)
        note("both", model.partial_fit(few.profiles, few.labels, few.aspects), test)
        for channels, name in enumerate(("no model error, at −1.5 dB: HH", "HH and VV"), 1):
            radar = Simulator(10, seed=fleet, channels=channels)
            model = sets.trained(_simulated(radar, 3000, 1, 360, 30))
            note(name, model, _simulated(radar, 500, 2, 360, -1.5))
    for name, each in found.items():
        yield [name, *("" if np.isnan(mean) else f"{mean:.1f}%" for mean in np.mean(each, axis=0))]


if __name__ == "__main__":
    names = "free", "fixed", "calibrated", "both"
    print(markdown(("data", *names, "best of nine peers"), others()), end="\n\n")
    print(markdown(("vectors", "accuracy", "1-NN's", "AUROC", "1-NN's"), vectors()), end="\n\n")
    print(markdown(("aircraft", "accuracy", "known rejected"), simulation()))
