"""One HTML file that needs nothing else: no scripts, no fonts, no network."""

from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files

import numpy as np

from echosphere.evaluation import charts
from echosphere.evaluation.summary import METHOD_COLUMNS, failures, headlines, method_row
from echosphere.evaluation.trial import Result, Trial

_MOST_CLASSES_SHOWN = 40
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def report(trial: Trial, results: list[Result], rate_asked: float, facts: Mapping[str, str]) -> str:
    """`results` starts with the recognizer's. `facts` says what was tried, and how."""
    style = files(__package__).joinpath("report.css").read_text("utf-8")
    tiles = headlines(trial, results[0], rate_asked)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Recognition report</title><style>{style}</style></head>
<body><main><h1>Recognition report</h1>
<dl>{"".join(_tag("dt", name) + _tag("dd", fact) for name, fact in facts.items())}</dl>
<ul class="tiles">{"".join(f"<li>{_tag('b', v)} {escape(text)}</li>" for v, text in tiles)}</ul>
{_methods(results)}
<div class="charts">{"".join(_charts(trial, results, rate_asked))}</div>
{_confusion(trial, results[0])}
</main></body></html>
"""


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(text)}</{name}>"


def _section(title: str, note: str, body: str) -> str:
    return f"<section>{_tag('h2', title)}{_tag('p', note)}{body}</section>"


def _methods(results: list[Result]) -> str:
    head = "".join(_tag("th", column) for column in METHOD_COLUMNS)
    rows = ""
    for result in results:
        name, *figures = method_row(result)
        cells = "".join(_tag("td", figure) for figure in figures)
        rows += f"<tr><th>{escape(result.title)} {_tag('code', name)}</th>{cells}</tr>"
    return _section(
        "Methods",
        "All get the same echoes, and none is told a test echo's aspect. Accuracy counts the "
        "nearest class, whether or not the echo is rejected. AUROC is the chance that a known "
        "echo scores above an unknown one. Times include preprocessing and tuning.",
        f'<div class="scroll"><table class="methods"><thead><tr>{head}</tr></thead>'
        f"<tbody>{rows}</tbody></table></div>"
        + "".join(_tag("p", failure) for failure in failures(results)),
    )


def _charts(trial: Trial, results: list[Result], rate_asked: float) -> Iterable[str]:
    recognizer = results[0]
    yield _section(
        "ROC with held-out classes",
        "Each method was trained without the unknown classes. Higher and further left is better."
        if recognizer.open
        else "No class was unknown. Name some with --hold-out to see this chart.",
        charts.roc_chart(trial, results) if recognizer.open else "",
    )
    yield _section(
        "Rejection asked against rejection got",
        "Known classes should follow the dotted line. If they stray, calibrate on a separate "
        "recording.",
        charts.rejection_chart(trial, recognizer, rate_asked),
    )
    assert recognizer.closed is not None and recognizer.closed.decisions is not None
    aspects, note = trial.closed_test.aspects, "By the aspects in the test set, in 30° steps."
    if aspects is None or not np.isfinite(aspects).any():
        aspects = recognizer.closed.decisions.aspect.astype(np.float64)
        note = "The test set has no aspects, so these are the recognizer's estimates, in 30° steps."
    has_aspects = np.isfinite(aspects).any()
    yield _section(
        "Accuracy by aspect",
        note
        if has_aspects
        else "No aspects were read. Name them with --aspects to see this chart.",
        charts.aspect_chart(trial.truth, aspects, results) if has_aspects else "",
    )
    yield _section(
        "Accuracy by SNR",
        "White noise was added to the test echoes, on top of their own. No method was told its "
        "level.",
        charts.noise_chart(results),
    )


def _confusion(trial: Trial, recognizer: Result) -> str:
    assert recognizer.closed is not None and recognizer.closed.decisions is not None
    nearest, rejected = recognizer.closed.nearest.astype(str), recognizer.closed.decisions.rejected
    classes = np.array(trial.classes)
    both = np.searchsorted(classes, [trial.truth, nearest])
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(both), 1)
    wrong = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-wrong, kind="stable")[:_MOST_CLASSES_SHOWN])

    head = "".join(f"<th>{_tag('span', classes[column])}</th>" for column in shown)
    rows = ""
    for row in shown:
        total = counts[row].sum()
        cells = "".join(_cell(counts[row, column], total, row == column) for column in shown)
        shares = (counts[row, row], rejected[both[0] == row].sum())
        ends = "".join(_tag("td", f"{n / total:.1%}" if total else "–") for n in shares)
        rows += f"<tr>{_tag('th', classes[row])}{cells}{ends}</tr>"
    cut = f" These are the {len(shown)} most confused classes." * (len(shown) < len(classes))
    return _section(
        "Confusion matrix",
        "The recognizer, trained on every class. Each row is a true class, and each column the "
        f"nearest one.{cut}",
        f'<div class="scroll"><table class="confusion"><thead><tr><td></td>{head}'
        f"<th>right</th><th>rejected</th></tr></thead><tbody>{rows}</tbody></table></div>",
    )


def _cell(count: int, total: int, is_right: bool) -> str:
    if not count:
        return '<td class="zero">·</td>'
    # The square root keeps a handful of errors visible beside a full diagonal.
    shade = f"{'31 95 191' if is_right else '217 72 15'} / {0.45 * (count / total) ** 0.5:.2f}"
    return _tag("td", f"{count:,}", f' style="background: rgb({shade})"')
