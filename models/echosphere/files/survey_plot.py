"""A picture of a file's echoes."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from echosphere.errors import InputError
from echosphere.files.survey import Survey
from echosphere.output import replacing

_SUFFIXES = (".png", ".svg", ".pdf")
_MOST_CLASSES_DRAWN = 8
_FLOOR_DB = -50


def plot_survey(survey: Survey, path: Path) -> None:
    """A range-time picture, above the first profile of each class."""
    if path.suffix not in _SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}")
    text_as_text = rc_context({"text.parse_math": False, "svg.fonttype": "none"})
    with text_as_text, warnings.catch_warnings(), replacing(path) as draft:
        # matplotlib's own font draws a box for a character that it lacks, and that will do.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        _draw(survey).savefig(draft, dpi=110)


def _draw(survey: Survey) -> Figure:
    figure = Figure(figsize=(9, 8), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    decibels = 20 * np.log10(np.maximum(_peak_one(survey.sample), 10 ** (_FLOOR_DB / 20)))
    edges = (-0.5, survey.cells - 0.5, survey.echoes - 0.5, -0.5)
    picture = above.imshow(decibels, aspect="auto", extent=edges, interpolation="nearest")
    figure.colorbar(picture, label="dB below each echo's peak")
    above.set_ylabel("echo")

    cells = np.linspace(0, survey.cells, decibels.shape[1], endpoint=False)
    labels = sorted(survey.first)[:_MOST_CLASSES_DRAWN]
    for place, label in enumerate(labels):
        below.plot(cells, 0.9 * _peak_one(survey.first[label]) - place, linewidth=1)
    below.set_yticks(-np.arange(len(labels)), [label[:20] for label in labels])
    below.set(xlabel="range cell", title="The first profile of each class")
    return figure


def _peak_one(magnitudes: np.ndarray) -> np.ndarray:
    finite = np.nan_to_num(magnitudes, posinf=0)
    peaks = finite.max(axis=-1, keepdims=True)
    return np.asarray(finite / np.where(peaks > 0, peaks, 1))
