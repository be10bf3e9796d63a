"""The report's charts, as SVG. No text of the user's goes into them."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from echosphere.arrays import Array, Float64s
from echosphere.evaluation.summary import rejections
from echosphere.evaluation.trial import SNR_LEVELS_DB, Result, Trial, ranks

_BLUE, _ORANGE, _GREY = "#1f5fbf", "#d9730d", "#8a93a0"
_MOST_CURVES = 7
_MOST_POINTS = 300
_ASPECT_BINS = 12


def roc_chart(trial: Trial, results: list[Result]) -> str:
    axes = _axes("known echoes rejected", "unknown echoes rejected")
    for result, style in _styled(results, [r for r in results if np.isfinite(r.auroc)]):
        assert result.open is not None
        known, unknown, _ = roc_curve(~trial.is_known, -ranks(result.open))
        points = np.unique(np.linspace(0, len(known) - 1, _MOST_POINTS).astype(int))
        label = f"{result.name} ({result.auroc:.3f})"
        axes.plot(known[points], unknown[points], label=label, **style)
    axes.plot([0, 1], [0, 1], ":", color=_GREY)
    axes.xaxis.set_major_formatter(_percent)
    axes.set_xlim(-0.01, 1)
    return _svg(axes)


def rejection_chart(trial: Trial, recognizer: Result, rate_asked: float) -> str:
    axes = _axes("false rejects asked", "echoes rejected")
    p_values, _, known = rejections(trial, recognizer)
    asked = np.linspace(0, min(1, max(0.3, 2 * rate_asked)), 121)
    for rows, label, color in ((~known, "unknown", _ORANGE), (known, "known", _BLUE)):
        if rows.any():
            got = np.searchsorted(np.sort(p_values[rows]), asked + 1e-7) / rows.sum()
            axes.plot(asked, got, color=color, linewidth=2.2, label=f"{label} classes")
    axes.plot(asked, asked, ":", color=_GREY, label="as asked")
    axes.axvline(rate_asked, color=_GREY, linewidth=0.8)
    axes.xaxis.set_major_formatter(_percent)
    axes.set_xlim(0, asked[-1])
    return _svg(axes)


def aspect_chart(truth: Array, aspects: Float64s, results: list[Result]) -> str:
    axes = _axes("aspect (degrees)", "accuracy")
    width = 360 / _ASPECT_BINS
    known = np.isfinite(aspects)
    bins = (aspects[known] // width).astype(int) % _ASPECT_BINS
    counts = np.bincount(bins, minlength=_ASPECT_BINS)
    for result, style in _styled(results, [r for r in results if r.closed]):
        assert result.closed is not None
        right = np.bincount(bins, (result.closed.nearest == truth)[known], _ASPECT_BINS)
        accuracy = right / np.where(counts, counts, np.nan)
        axes.plot((np.arange(_ASPECT_BINS) + 0.5) * width, accuracy, ".-", **style)
        axes.lines[-1].set_label(result.name)
    axes.set_xticks(range(0, 361, 60))
    return _svg(axes)


def noise_chart(results: list[Result]) -> str:
    axes = _axes("SNR of the added noise (dB)", "accuracy")
    complete = [r for r in results if len(r.accuracy_by_snr) == len(SNR_LEVELS_DB)]
    for result, style in _styled(results, complete):
        axes.plot(SNR_LEVELS_DB, result.accuracy_by_snr, ".-", label=result.name, **style)
    return _svg(axes)


def _styled(results: list[Result], drawn: list[Result]) -> Iterator[tuple[Result, dict[str, Any]]]:
    """The recognizer and the most accurate others, each in the same colour on every chart."""
    order = [results[0], *sorted(results[1:], key=lambda r: -np.nan_to_num(r.accuracy))]
    names = {result.name for result in drawn}
    palette = colormaps["tab10"]
    for place, result in [(n, r) for n, r in enumerate(order) if r.name in names][:_MOST_CURVES]:
        other = {"color": palette(1 + (place - 1) % 9), "linewidth": 1.2}
        yield result, other if place else {"color": _BLUE, "linewidth": 2.2, "zorder": 3}


def _percent(share: float, _: object) -> str:
    return f"{round(100 * share, 2):g}%"


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(4.7, 3.7), layout="constrained").add_subplot(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ee")
    axes.yaxis.set_major_formatter(_percent)
    return axes


def _svg(axes: Axes) -> str:
    low, high = axes.get_ylim()
    low = max(min(low, 0.9), -0.01)
    axes.set_ylim(low, min(max(high, low + 0.1), 1 + (1 - low) * 0.03))
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    stream = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(stream, format="svg", metadata=blank)
    return stream.getvalue()[stream.getvalue().index("<svg") :]
