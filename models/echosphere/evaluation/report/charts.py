"""The report's charts, as SVG. No text of the user's goes into them."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from echosphere.arrays import Array, Float64s
from echosphere.evaluation.report.markup import tag
from echosphere.evaluation.summary import Rejection
from echosphere.evaluation.trial import SNR_LEVELS_DB, Result, Trial, ranks

_BLUE, _ORANGE, _GREY = "#1f5fbf", "#d9730d", "#8a93a0"
_MOST_CURVES = 7
_MOST_POINTS = 300
_ASPECT_BINS = 12


def roc_chart(trial: Trial, results: list[Result]) -> str:
    """Unknown against known echoes rejected, as each method's threshold moves."""
    axes = _axes("known echoes rejected", "unknown echoes rejected")
    drawn, left_out = _best(results, lambda result: result.auroc)
    for result, style in drawn:
        assert result.open is not None
        known, unknown, _ = roc_curve(~trial.is_known, -ranks(result.open))
        points = np.unique(np.linspace(0, len(known) - 1, _MOST_POINTS).astype(int))
        label = f"{result.name} ({result.auroc:.3f})"
        axes.plot(known[points], unknown[points], label=label, **style)
    axes.plot([0, 1], [0, 1], ":", color=_GREY)
    axes.xaxis.set_major_formatter(_percent)
    axes.set_xlim(-0.01, 1)
    return _svg(axes) + left_out


def rejection_chart(points: list[Rejection]) -> str:
    """The shares rejected against the rate asked for."""
    axes = _axes("false rejects asked", "echoes rejected")
    asked = [point.asked for point in points]
    for kind, color in (("unknown", _ORANGE), ("known", _BLUE)):
        shares = [getattr(point, kind) for point in points]
        if total := shares[0].total:
            low, got, high = np.transpose([(each.low, each.value, each.high) for each in shares])
            axes.plot(asked, got, ".-", color=color, linewidth=2.2, label=f"{total:,} {kind}")
            axes.fill_between(asked, low, high, color=color, alpha=0.15, linewidth=0)
    axes.plot([0, asked[-1]], [0, asked[-1]], ":", color=_GREY, label="as asked")
    axes.xaxis.set_major_formatter(_percent)
    axes.set_xlim(0, 1.02 * asked[-1])
    return _svg(axes)


def aspect_chart(truth: Array, aspects: Float64s, results: list[Result]) -> str:
    """Accuracy in each 30° of `aspects`, which like `truth` has the shape (echoes,)."""
    axes = _axes("aspect (degrees)", "accuracy")
    width = 360 / _ASPECT_BINS
    known = np.isfinite(aspects)
    bins = (aspects[known] // width).astype(int) % _ASPECT_BINS
    counts = np.bincount(bins, minlength=_ASPECT_BINS)
    drawn, left_out = _best(results, lambda result: result.accuracy)
    for result, style in drawn:
        assert result.closed is not None
        right = np.bincount(bins, (result.closed.nearest == truth)[known], _ASPECT_BINS)
        accuracy = right / np.where(counts, counts, np.nan)
        axes.plot(
            (np.arange(_ASPECT_BINS) + 0.5) * width, accuracy, ".", label=result.name, **style
        )
    axes.set_xticks(range(0, 361, 60))
    return _svg(axes) + left_out


def noise_chart(results: list[Result]) -> str:
    """Accuracy at each level of added noise."""

    def mean_accuracy(result: Result) -> float:
        levels = result.accuracy_by_snr
        return float(np.mean(levels)) if len(levels) == len(SNR_LEVELS_DB) else np.nan

    axes = _axes("SNR of the added noise (dB)", "accuracy")
    drawn, left_out = _best(results, mean_accuracy)
    for result, style in drawn:
        axes.plot(SNR_LEVELS_DB, result.accuracy_by_snr, ".", label=result.name, **style)
    return _svg(axes) + left_out


def _best(
    results: list[Result], merit: Callable[[Result], float]
) -> tuple[list[tuple[Result, dict[str, Any]]], str]:
    """The recognizer and the others that do best on this chart, and a caption naming the rest.

    A method keeps its colour and dashes from chart to chart.
    """
    measured = [place for place, result in enumerate(results) if np.isfinite(merit(result))]
    order = sorted(measured, key=lambda place: (place > 0, -merit(results[place])))
    drawn = []
    for place in order[:_MOST_CURVES]:
        turn, colour = divmod(place - 1, 9)
        dashes = ("-", "--", "-.")[turn % 3]
        other = {"color": colormaps["tab10"](1 + colour), "linewidth": 1.2, "linestyle": dashes}
        own = {"color": _BLUE, "linewidth": 2.2, "linestyle": "-", "zorder": 3}
        drawn.append((results[place], other if place else own))
    rest = ", ".join(results[place].name for place in order[_MOST_CURVES:])
    caption = f"Not drawn, as they do no better here overall than the rivals shown: {rest}."
    return drawn, tag("p", caption, ' class="small"') if rest else ""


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
