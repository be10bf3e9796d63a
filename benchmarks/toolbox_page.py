"""Writes docs/toolbox.md: every method on the vehicles, and the covering paper's claims."""

import platform
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import covering
from benchmarks.figures import markdown
from benchmarks.protocols import vehicles
from benchmarks.svms import cpu_seconds
from echosphere.evaluation.methods import METHODS
from echosphere.profiles.preprocess import preprocess
from examples import sdss

DOCS = Path(__file__).parents[1] / "docs"

PAGE = """\
# The toolbox, measured

`python -m benchmarks.toolbox_page` writes this page. Times are CPU time on one core of
{processor}. [Methods](methods.md) has the equations and settings, and
[the toolbox at scale](toolbox-scale.md) has time and memory on larger sets.

## Ground vehicles

Ten vehicles from the public MSTAR release (DARPA and AFRL, collected by Sandia): 2,746 training
profiles of 128 cells, and 1,249 test profiles from a separate pass. Every method has its defaults
and the same preprocessing, and none uses aspects. Training includes a method's own search. With
this many test profiles, accuracies about a point apart are not told apart. The recognizer's
figures are in [performance](performance.md).

{vehicles}

For your own files, run `echosphere evaluate TRAIN TEST --method all`.

## The covering paper's spectra

1,728 public Sloan Digital Sky Survey spectra with its pipeline's labels, at unit norm and cut to
20 principal components. Figures are means of ten half splits. The paper had 7,433 spectra, and
these galaxies are mostly bright and near, so its figures are a guide and not a like-for-like test.
`python examples/sdss.py FOLDER` runs the study and plots error against width.

{spectra}

The paper's claims, for the default radius. Each cell has the measurement that decides it.

{claims}

A Gaussian kernel keeps the order of distances, so midway balls are the same with or without it.
"""

# Error in per cent and support vectors, by task.
PAPER = {
    "CA": ("3.53%, 1,305", "4.55%, 847"),
    "KCA": ("3.17%, 906", "4.59%, 544"),
    "SVM": ("1.28%, 572", "3.85%, 281"),
}


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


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
    claims = {
        "KCA errs about as much as CA (within half a point)": (
            abs(kca.error - ca.error) <= 0.5,
            f"{kca.error - ca.error:+.2f} points",
        ),
        "KCA errs a little more than the SVM (up to 2 points)": (
            0 <= kca.error - svm.error <= 2,
            f"{kca.error - svm.error:+.2f} points",
        ),
        "KCA needs fewer balls than CA": (
            kca.vectors < ca.vectors,
            f"{kca.vectors:.0f} against {ca.vectors:.0f}",
        ),
        "KCA trains faster than the SVM": (
            kca.seconds < svm.seconds,
            f"{svm.seconds / kca.seconds:.1f}×",
        ),
        "KCA's error depends far less on the width (under a third of the SVM's range)": (
            spread["KCA"] < spread["SVM"] / 3,
            f"{spread['KCA']:.1f} points against {spread['SVM']:.1f}, over a 100-fold range of σ",
        ),
    }
    return {
        name: f"{'holds' if held else '**fails**'}: {by}" for name, (held, by) in claims.items()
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
        page = PAGE.format(processor=processor(), vehicles=_vehicles(), **_spectra())
    (DOCS / "toolbox.md").write_text(page, encoding="utf-8")
