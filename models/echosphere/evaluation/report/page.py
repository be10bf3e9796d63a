"""One HTML file that needs nothing else: no scripts, no fonts, no network."""

from collections.abc import Iterator, Mapping
from html import escape
from importlib.metadata import version
from importlib.resources import files

import numpy as np

from echosphere.evaluation import summary
from echosphere.evaluation.advice import Advice
from echosphere.evaluation.background import Background
from echosphere.evaluation.report import charts, confusion
from echosphere.evaluation.report.markup import section, table, table_of_rows, tag
from echosphere.evaluation.trial import Result, Trial
from echosphere.evaluation.uncertainty import share_of

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def report(
    trial: Trial,
    results: list[Result],
    background: Background,
    facts: Mapping[str, str],
    advice: Advice | None = None,
) -> str:
    """The whole page, as text.

    Parameters
    ----------
    trial : Trial
    results : list of Result
        From `trial.run` with `noise=True` except for vectors. The recognizer's comes first.
    background : Background
        From `check_background`.
    facts : mapping of str to str
        What was tried, for the top of the page.
    advice : Advice, optional
        From `advise`.
    """
    style = files(__package__).joinpath("report.css").read_text("utf-8")
    recognizer = results[0]
    assert recognizer.closed is not None and recognizer.closed.model is not None
    settings = recognizer.closed.model.settings.model_dump().items()
    made_with = {
        "version": f"echosphere {version('echosphere')}",
        "seed": f"{trial.seed}, for the split and the added noise",
        "settings": ", ".join(f"{name}={value}" for name, value in settings),
    }
    models = summary.headlines(trial, recognizer).items()
    counts = confusion.confusion_counts(trial.classes, trial.truth, recognizer.closed.nearest)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Recognition report</title><style>{style}</style></head>
<body><main><h1>Recognition report</h1>
{_facts(facts)}
{"".join(f"<section>{tag('h2', title)}{_tiles(lines)}</section>" for title, lines in models)}
<p class="small">Under each figure are its count and its 95% interval. The intervals allow for the
echoes of one track, or one stretch of a recording, being alike.</p>
{_background(background)}
{_methods(results)}
{_gaps(trial, results)}
{_choices(advice) if advice else ""}
{_charts(trial, results)}
{_unknown_classes(trial, recognizer)}
{_known_classes(trial, recognizer)}
{confusion.confused_pairs(trial.classes, counts)}
{confusion.confusion_matrix(trial.classes, counts)}
<section><h2>Made with</h2>{_facts(made_with)}</section>
</main></body></html>
"""


def _facts(facts: Mapping[str, str]) -> str:
    return f"<dl>{''.join(tag('dt', name) + tag('dd', fact) for name, fact in facts.items())}</dl>"


def _tiles(lines: list[summary.Headline]) -> str:
    tiles = (
        f"<li>{tag('b', str(share))} {escape(meaning)} <small>{share.count:,} of {share.total:,} "
        f"{tag('span', share.interval)}</small></li>"
        for share, meaning in lines
    )
    return f'<ul class="tiles">{"".join(tiles)}</ul>'


def _background(found: Background) -> str:
    leaks, words, figures = summary.background_verdict(found)
    verdict = tag("p", words, ' class="warning"' * leaks)
    return f"<section><h2>Without the target</h2>{verdict}{_tiles(figures)}</section>"


def _choices(advice: Advice) -> str:
    body = table(summary.CHOICE_COLUMNS, summary.choice_rows(advice), "list pairs")
    return section("Level and position", str(advice), body)


def _methods(results: list[Result]) -> str:
    ranked = summary.ranked(results)
    rows = [summary.method_row(result) for result in ranked]
    # By what is printed, so that methods which tie there are both bold.
    best = [max(_figure(row[column]) for row in rows) for column in (1, 2)]
    lines = []
    for result, (name, *figures) in zip(ranked, rows, strict=True):
        cells = "".join(
            tag("td", figure, ' class="best"' * (place < 2 and 0 <= _figure(figure) == best[place]))
            for place, figure in enumerate(figures)
        )
        own = ' class="own"' * (result is results[0])
        title = f"{tag('span', result.title)} {tag('code', name)}"
        lines.append(f"<tr{own}><th>{title}</th>{cells}</tr>")
    return section(
        "Methods",
        "The best figures are bold. All methods get the same single echoes, without their aspects. "
        "Accuracy counts the nearest class, whether or not the echo is rejected. "
        "AUROC is the chance that a known echo scores above an unknown one. "
        "Times include preprocessing and tuning.",
        table_of_rows(summary.METHOD_COLUMNS, lines, "methods")
        + "".join(tag("p", failure) for failure in summary.failures(results)),
    )


def _gaps(trial: Trial, results: list[Result]) -> str:
    rows = summary.gap_rows(trial, results)
    body = table(summary.GAP_COLUMNS, rows, "list")
    return section("Against the recognizer", summary.GAP_NOTE, body) if rows else ""


def _figure(cell: str) -> float:
    return -1.0 if cell == "–" else float(cell.removesuffix("%"))


def _charts(trial: Trial, results: list[Result]) -> str:
    """A chart that cannot be drawn takes no place in the grid, only a line under it."""
    parts = list(_each_chart(trial, results))
    drawn = "".join(section(title, note, chart) for title, note, chart in parts if chart)
    missing = (f"{title}: not drawn. {note}" for title, note, chart in parts if not chart)
    lines = "".join(tag("p", line, ' class="small"') for line in missing)
    return f'<div class="charts">{drawn}</div>{lines}'


def _each_chart(trial: Trial, results: list[Result]) -> Iterator[tuple[str, str, str]]:
    """Its title, its note and its SVG, which is empty if there is nothing to draw."""
    recognizer = results[0]
    yield (
        "ROC with unknown classes",
        "Each method was trained without the unknown classes. Higher and further left is better."
        if recognizer.open
        else "No class was unknown. Hold one out to see this chart.",
        charts.roc_chart(trial, results) if recognizer.open else "",
    )
    yield (
        "Rejection asked against rejection got",
        f"The recognizer{' without the unknown classes' * bool(trial.left_out)}, set to each rate "
        "in turn, with 95% intervals. If known classes stray from the dotted line, calibrate on "
        "a separate recording. Few training echoes cannot support a low rate.",
        charts.rejection_chart(summary.rejection_by_rate(trial, recognizer)),
    )
    assert recognizer.closed is not None and recognizer.closed.decisions is not None
    aspects, note = trial.closed_test.aspects, "By the aspects in the test set, in 30° steps."
    if aspects is None or not np.isfinite(aspects).any():
        aspects = recognizer.closed.decisions.aspect.astype(np.float64)
        note = "The test set has no aspects, so these are the recognizer's estimates, in 30° steps."
    has_aspects = np.isfinite(aspects).any()
    yield (
        "Accuracy by aspect",
        note if has_aspects else "No aspects were read from either set.",
        charts.aspect_chart(trial.truth, aspects, results) if has_aspects else "",
    )
    has_noise = bool(recognizer.accuracy_by_snr)
    yield (
        "Accuracy by SNR",
        "White noise was added to the test echoes, on top of their own. No method was told its "
        "level."
        if has_noise
        else "Receiver noise cannot be added to vectors.",
        charts.noise_chart(results) if has_noise else "",
    )


def _unknown_classes(trial: Trial, recognizer: Result) -> str:
    rows = [
        (label, f"{share.total:,}", str(share), share.interval)
        for label, share in summary.unknown_rejections(trial, recognizer).items()
    ]
    head, note = ("class", "echoes", "rejected", "interval"), "The recognizer trained without them."
    return section("Unknown classes", note, table(head, rows, "list")) if rows else ""


def _known_classes(trial: Trial, recognizer: Result) -> str:
    assert recognizer.closed is not None
    hits = recognizer.closed.nearest == trial.truth, summary.rejected_in(recognizer.closed)
    rows = []
    for label in trial.classes:
        own = trial.truth == label
        shares = [share_of(each[own], trial.closed_groups[own]) for each in hits]
        cells = (cell for share in shares for cell in (str(share), share.interval))
        rows.append((label, f"{own.sum():,}", *cells))
    head = "class", "echoes", "right", "interval", "rejected", "interval"
    note = "The recognizer trained on every class, here and below."
    return section("Each class", note, table(head, rows, "list classes"))
