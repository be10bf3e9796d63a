"""What a learned encoder gains on the cut-out vehicles. It needs the `deep` extra."""

from collections.abc import Iterator

import numpy as np

from benchmarks import protocols as sets
from benchmarks.figures import Figure, table
from benchmarks.scorecard.contenders import answers_of


def _beside(name: str, plain: float, encoded: float, unit: str = "%", **bounds: float) -> Figure:
    return Figure(name, encoded, unit, **bounds, detail=f"{plain:.3g}{unit} without")


def figures() -> Iterator[Figure]:
    for name, data, least in (("one look", sets.targets, 80.3), ("one pulse", sets.pulses, 53)):
        model = sets.trained(data("train"))
        plain, own = (answers_of(m, data("test")) for m in (model, model.copy().learn_encoder()))
        yield _beside(name, plain.accuracy, own.accuracy, at_least=least)
        rejected = plain.false_rejects, own.false_rejects
        yield _beside(f"{name}: known rejected", *rejected, at_least=1, at_most=10)
    train, test = sets.targets("train"), sets.targets("test")
    model = sets.trained(train.of(sets.KNOWN_VEHICLES))
    both, rest = (model, model.copy().learn_encoder()), ~np.isin(train.labels, sets.KNOWN_VEHICLES)
    aurocs = (answers_of(each, test).auroc for each in both)
    yield _beside("three classes unknown: AUROC of a look", *aurocs, unit="", at_least=0.855)
    for each in both:
        each.partial_fit(train.profiles[rest], train.labels[rest], train.aspects[rest])
    for name, some in {"all": test, "those": test.of(np.unique(train.labels[rest]))}.items():
        plain, own = (answers_of(each, some).accuracy for each in both)
        yield _beside(f"the three learned afterwards: a look at {name}", plain, own, at_least=plain)


if __name__ == "__main__":
    print(table(figures()))
