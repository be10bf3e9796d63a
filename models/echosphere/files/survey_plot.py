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
    levels, width = survey.sample, survey.channels * survey.cells
    if not survey.vectors:
        levels = 20 * np.log10(np.maximum(_peak_one(levels), 10 ** (_FLOOR_DB / 20)))
    edges = (-0.5, width - 0.5, survey.echoes - 0.5, -0.5)
    picture = above.imshow(levels, aspect="auto", extent=edges, interpolation="nearest")
    figure.colorbar(picture, label="value" if survey.vectors else "dB below each echo's peak")
    above.set_ylabel("echo")

    cells = np.linspace(0, width, levels.shape[1], endpoint=False)
    labels = sorted(survey.first)[:_MOST_CLASSES_DRAWN]
    for place, label in enumerate(labels):
        below.plot(cells, 0.9 * _peak_one(survey.first[label]) - place, linewidth=1)
    below.set_yticks(-np.arange(len(labels)), [label[:20] for label in labels])
    along = "feature" if survey.vectors else "range cell"
    below.set(xlabel=along, title="The first profile of each class")
    if survey.channels > 1:
        starts = np.arange(survey.channels) * survey.cells
        below.set_xticks(starts, [f"channel {n}" for n in range(len(starts))], ha="left")
        below.set_xlabel(f"{survey.cells:,} range cells in each channel")
        below.grid(axis="x")
    return figure


def _peak_one(magnitudes: np.ndarray) -> np.ndarray:
    finite = np.nan_to_num(magnitudes, posinf=0, neginf=0)
    peaks = np.abs(finite).max(axis=-1, keepdims=True)
    return np.asarray(finite / np.where(peaks > 0, peaks, 1))
