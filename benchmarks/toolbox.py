"""Every toolbox method on the vehicles, and the covering paper's claims."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import covering
from benchmarks.figures import markdown
from benchmarks.pages import publish
from benchmarks.protocols import vehicles
from benchmarks.svms import cpu_seconds
from echosphere.evaluation.methods import METHODS
from echosphere.profiles.preprocess import preprocess
from examples import sdss

# Error in per cent and support vectors, by task.
PAPER = {
    "CA": ("3.53%, 1,305", "4.55%, 847"),
    "KCA": ("3.17%, 906", "4.59%, 544"),
    "SVM": ("1.28%, 572", "3.85%, 281"),
}


def _vehicles() -> str:
    train, test = vehicles("train"), vehicles("test")
    X, probes = preprocess(train.profiles), preprocess(test.profiles)
    rows = []
    for method in METHODS.values():
        model = method.build().fit(X[::10], train.labels[::10])  # compiles its loops
        training = cpu_seconds(model.fit, X, train.labels)
        start = time.process_time()
        accuracy = np.mean(model.predict(probes) == test.labels)
        each = (time.process_time() - start) / len(probes)
        names = f"`{method.name}`", method.title, method.chapter or "peer"
        rows.append((*names, f"{accuracy:.1%}", f"{training:.2g} s", f"{each * 1e6:,.0f} µs"))
    return markdown(("name", "method", "chapter", "accuracy", "training", "per profile"), rows)


def _claims(results: dict[str, covering.Result], splits: list[sdss.Split]) -> dict[str, str]:
    ca, kca, svm = results["CA"], results["KCA"], results["SVM"]
    spread = {name: np.ptp(errors) for name, errors in sdss.errors_by_width(splits).items()}
    return {
        "KCA errs about as much as CA": f"{kca.error - ca.error:+.2f} points",
        "KCA errs a little more than the SVM": f"{kca.error - svm.error:+.2f} points",
        "KCA needs fewer balls than CA": f"{kca.vectors:.0f} against {ca.vectors:.0f}",
        "KCA trains faster than the SVM": f"{svm.seconds / kca.seconds:.1f}×",
        "KCA's error varies less than the SVM's, over a 100-fold range of σ": (
            f"{spread['KCA']:.1f} points against {spread['SVM']:.1f}"
        ),
    }


def _spectra() -> dict[str, str]:
    tasks, rows, verdicts = covering.task_splits(), [], []
    for column, (task, splits) in enumerate(tasks.items()):
        results = {method: covering.result(method, splits) for method in sdss.METHODS}
        verdicts.append(_claims(results, splits))
        for method, result in results.items():
            ours = f"{result.error:.2f}%", f"{result.vectors:.0f}", f"{result.seconds * 1e3:.0f} ms"
            rows.append((task, method, *ours, PAPER.get(method, ("", ""))[column]))
    head = "task", "method", "error", "balls or support vectors", "training", "the paper's"
    claims = [(claim, *(each[claim] for each in verdicts)) for claim in verdicts[0]]
    return {"spectra": markdown(head, rows), "claims": markdown(("claim", *tasks), claims)}


if __name__ == "__main__":
    with threadpool_limits(1):
        for name, printed in {"vehicles": _vehicles(), **_spectra()}.items():
            print(printed, end="\n\n")
            publish(f"toolbox {name}", printed)
