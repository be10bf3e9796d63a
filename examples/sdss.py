"""Classify Sloan Digital Sky Survey spectra by covering, as Yang, Xu, Wu and Zhao (2007) did.

    python examples/sdss.py FOLDER [--plot sdss-widths.png]

FOLDER holds SDSS FITS spectra in either layout (spSpec-*.fit, spec-*.fits), or an sdss.npz of
resampled `flux` and `labels`. With both, the study uses the .npz and then names each FITS file,
which is a fair test only of files that are not in it.
Needs the `spectra` extra.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import SVC

from echosphere.arrays import Array
from echosphere.covering import CoveringClassifier, KernelCoveringClassifier

WAVELENGTHS = np.linspace(3800.0, 9000.0, 521)  # Å
GAMMAS = np.logspace(-1, 3, 5)
COMPONENTS = 20
LEAST_PER_CLASS = 20
# SPEC_CLN of the old layout. It has separate classes for distant quasars and late-type stars.
OLD_CLASSES = {1: "star", 2: "galaxy", 3: "quasar", 4: "quasar", 6: "star"}
NEW_CLASSES = {"STAR": "star", "GALAXY": "galaxy", "QSO": "quasar"}

Split = tuple[Array, Array, Array, Array]

METHODS: dict[str, Callable[..., Any]] = {
    "CA": CoveringClassifier,
    "KCA": KernelCoveringClassifier,
    "CA, half radius": lambda: CoveringClassifier(radius="half"),
    "KCA, half radius": lambda: KernelCoveringClassifier(radius="half"),
    "SVM": lambda: GridSearchCV(SVC(C=10.0), {"gamma": GAMMAS}, cv=5),
}


def read_spectrum(path: Path) -> tuple[Array, str]:
    """The flux on WAVELENGTHS, and the class that the survey's pipeline gave."""
    with fits.open(path) as parts:
        header, image = parts[0].header, parts[0].data
        if image is not None:
            flux, usable = image[0], image[2] > 0
            logs = header["COEFF0"] + header["COEFF1"] * np.arange(len(flux))
            label = OLD_CLASSES.get(header["SPEC_CLN"])
        else:
            table = parts["COADD"].data
            flux, usable, logs = table["flux"], table["ivar"] > 0, table["loglam"]
            label = NEW_CLASSES.get(parts[2].data["CLASS"][0].strip())
        if not usable.any():
            raise ValueError("it has no usable pixel")
        return resample(10.0 ** logs[usable].astype(float), flux[usable]), label or "other"


def resample(wavelengths: Array, flux: Array) -> Array:
    """The mean of the pixels in each 10 Å bin. Empty bins are interpolated."""
    edges = np.r_[WAVELENGTHS - 5.0, WAVELENGTHS[-1] + 5.0]
    counts = np.histogram(wavelengths, edges)[0]
    sums = np.histogram(wavelengths, edges, weights=flux.astype(float))[0]
    return np.interp(WAVELENGTHS, WAVELENGTHS[counts > 0], sums[counts > 0] / counts[counts > 0])


def reducer() -> Pipeline:
    return make_pipeline(Normalizer(), PCA(COMPONENTS, random_state=0))


def tasks(flux: Array, labels: Array) -> dict[str, tuple[Array, Array]]:
    star = labels == "star"
    return {
        "star against the rest": (flux, star),
        "galaxy against quasar": (flux[~star], labels[~star] == "galaxy"),
    }


def half_splits(flux: Array, answers: Array, count: int) -> Iterator[Split]:
    """Training features and answers, then test ones. PCA sees the training half only."""
    splitter = StratifiedShuffleSplit(count, test_size=0.5, random_state=0)
    for train, test in splitter.split(flux, answers):
        pca = reducer().fit(flux[train])
        yield pca.transform(flux[train]), answers[train], pca.transform(flux[test]), answers[test]


def error_and_size(fitted: Any, features: Array, answers: Array) -> tuple[float, int]:
    """Error in per cent, and the number of balls or support vectors."""
    vectors = getattr(fitted, "best_estimator_", fitted).support_
    return 100 * (1 - fitted.score(features, answers)), len(vectors)


def mean_error_and_size(model: Any, splits: list[Split]) -> Array:
    return np.mean([error_and_size(model.fit(*split[:2]), *split[2:]) for split in splits], axis=0)


def errors_by_width(splits: list[Split]) -> dict[str, list[float]]:
    models = {name: METHODS[name]() for name in ("KCA", "KCA, half radius")} | {"SVM": SVC(C=10.0)}
    return {
        name: [mean_error_and_size(model.set_params(gamma=gamma), splits)[0] for gamma in GAMMAS]
        for name, model in models.items()
    }


def study(flux: Array, labels: Array, count: int, plot: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, (task, data) in zip(figure.subplots(1, 2), tasks(flux, labels).items(), strict=True):
        splits = list(half_splits(*data, count))
        print(f"{task}: {len(data[1]):,} spectra, mean of {count} half splits")
        for name, build in METHODS.items():
            error, size = mean_error_and_size(build(), splits)
            print(f"  {name:18}{error:6.2f}% wrong {size:6.0f} balls or support vectors")
        for name, errors in errors_by_width(splits).items():
            axes.semilogx(1 / np.sqrt(2 * GAMMAS), errors, marker="o", label=name)
        axes.set(title=task, xlabel="kernel width σ = 1/√(2γ)", ylabel="test error (%)", ylim=0)
        axes.legend()
    figure.savefig(plot)
    print(f"error against width: {plot}")


def read_folder(folder: Path) -> dict[str, tuple[Array, str]]:
    spectra = {}
    for path in sorted(folder.glob("*.fit*")):
        try:
            spectra[path.name] = read_spectrum(path)
        except (OSError, LookupError, ValueError) as error:
            raise SystemExit(f"{path} is not a usable SDSS spectrum: {error}") from None
    return spectra


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", type=Path, default=Path("sdss-widths.png"))
    parser.add_argument("--splits", type=int, default=10, choices=range(1, 101), metavar="1..100")
    options = parser.parse_args(arguments)
    spectra = read_folder(options.folder)
    if (archive := options.folder / "sdss.npz").exists():
        with np.load(archive) as arrays:
            flux, labels = arrays["flux"], arrays["labels"]
    else:
        known = [spectrum for spectrum in spectra.values() if spectrum[1] != "other"]
        flux, labels = (np.array([spectrum[part] for spectrum in known]) for part in (0, 1))
        spectra = {}
    if min(list(labels).count(name) for name in NEW_CLASSES.values()) < LEAST_PER_CLASS:
        parser.error(
            f"{options.folder} needs {LEAST_PER_CLASS} each of stars, galaxies and quasars"
        )
    study(flux, labels, options.splits, options.plot)
    stars, galaxies = (
        make_pipeline(reducer(), KernelCoveringClassifier()).fit(*data)
        for data in tasks(flux, labels).values()
    )
    for name, (spectrum, label) in spectra.items():
        is_star, is_galaxy = (stage.predict([spectrum])[0] for stage in (stars, galaxies))
        answer = "star" if is_star else "galaxy" if is_galaxy else "quasar"
        print(f"{name}: {answer} (the survey says {label})")


if __name__ == "__main__":
    main()
