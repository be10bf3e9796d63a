"""A trial's results as the words and figures that the terminal and the report both show."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from echosphere.arrays import Bools
from echosphere.errors import InputError
from echosphere.evaluation.advice import CHOICES, Advice
from echosphere.evaluation.background import Background
from echosphere.evaluation.comparison import change_of, last_looks
from echosphere.evaluation.contenders import Answers, recognized
from echosphere.evaluation.trial import Result, Trial, ranks
from echosphere.evaluation.uncertainty import Share, auroc_gap, share_of

METHOD_COLUMNS = ("method", "accuracy", "unknown AUROC", "training", "per echo")
GAP_COLUMNS = ("method", "accuracy gap", "which is", "AUROC gap", "95% interval")
GAP_NOTE = (
    "A gap is the method's figure less the recognizer's. "
    "Its accuracy is better or worse only if a paired test rules out chance."
)
CHOICE_COLUMNS = ("level", "position", "accuracy", "which is")
_RATES_CHARTED = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3)

# A share, and what it is the share of.
Headline = tuple[Share, str]


def ranked(results: list[Result]) -> list[Result]:
    """The most accurate first, and those that failed last."""
    return sorted(results, key=lambda result: -np.nan_to_num(result.accuracy, nan=-1))


def method_row(result: Result) -> list[str]:
    """The cells under `METHOD_COLUMNS`."""
    if result.closed is None:
        return [result.name, *["–"] * (len(METHOD_COLUMNS) - 1)]
    return [
        result.name,
        f"{result.accuracy:.1%}",
        "–" if np.isnan(result.auroc) else f"{result.auroc:.3f}",
        f"{result.training_seconds:,.2f} s",
        f"{result.seconds_per_echo * 1e6:,.0f} µs",
    ]


def gap_rows(trial: Trial, results: list[Result]) -> list[list[str]]:
    """The cells under `GAP_COLUMNS` for each method after the first, which is the recognizer."""
    own, rows = results[0], []
    for other in ranked(results[1:]):
        if own.closed is None or other.closed is None:
            continue
        hits = own.closed.nearest == trial.truth, other.closed.nearest == trial.truth
        change = change_of(other.name, *hits, trial.closed_groups)
        points = f"{100 * (change.b - change.a):+.1f} points"
        rows.append([other.name, points, change.verdict, *_auroc_gap(trial, own.open, other.open)])
    return rows


def _auroc_gap(trial: Trial, own: Answers | None, other: Answers | None) -> tuple[str, str]:
    if own is None or other is None:
        return "–", "–"
    gap, reach = auroc_gap(ranks(own), ranks(other), trial.is_known, trial.groups)
    return f"{gap:+.3f}", "–" if np.isnan(reach) else f"{gap - reach:+.3f} to {gap + reach:+.3f}"


def choice_rows(advice: Advice) -> list[list[str]]:
    """The cells under `CHOICE_COLUMNS`."""
    cells = {each: [f"{change.b:.1%}", change.verdict] for each, change in advice.changes.items()}
    cells[advice.current] = [f"{next(iter(advice.changes.values())).a:.1%}", "in use"]
    return [[*choice, *cells[choice]] for choice in CHOICES if choice in cells]


def failures(results: list[Result]) -> list[str]:
    """One line for each method that could not take the data."""
    return [f"{result.name} stopped: {result.failure}" for result in results if result.failure]


def rejected_in(answers: Answers | None) -> Bools:
    """Which echoes the recognizer rejected, (echoes,)."""
    assert answers is not None and answers.decisions is not None
    return answers.decisions.rejected


def headlines(trial: Trial, recognizer: Result) -> dict[str, list[Headline]]:
    """The recognizer's main figures, under a title for each model that was trained."""
    closed, groups = recognizer.closed, trial.closed_groups
    assert closed is not None and closed.model is not None
    asked = (
        f"of known echoes are rejected ({100 * closed.model.settings.false_reject_rate:g}% asked)"
    )
    right = share_of(closed.nearest == trial.truth, groups)
    lines = [(right, "of single echoes are nearest to their own class")]
    if (
        trial.closed_test.tracks is not None
        and (last := last_looks(trial.closed_test.tracks)).any()
    ):
        named = np.asarray(recognized(closed.model, trial.closed_test, True).track_nearest)
        ends = share_of(named[last] == trial.truth[last])
        lines.append((ends, f"of {ends.total:,} tracks are right at their last look"))
    lines.append((share_of(rejected_in(closed), groups), asked))
    count = len(trial.classes)
    models = {f"Trained on {f'all {count:,} classes' if count > 1 else 'the one class'}": lines}
    if recognizer.open:
        known, unknown = _by_kind(trial, rejected_in(recognizer.open))
        if trial.left_out:
            title = f"Trained again on {count - len(trial.left_out):,}, without the unknown classes"
            lines = models[title] = [(known, asked)]
        lines.append((unknown, "of unknown echoes are rejected"))
    return models


def _by_kind(trial: Trial, rejected: Bools) -> tuple[Share, Share]:
    known, groups = trial.is_known, trial.groups
    return share_of(rejected[known], groups[known]), share_of(rejected[~known], groups[~known])


def unknown_rejections(trial: Trial, recognizer: Result) -> dict[str, Share]:
    """The share rejected of each unknown class."""
    rows = {label: trial.test.labels == label for label in trial.unknown if recognizer.open}
    return {
        label: share_of(rejected_in(recognizer.open)[own], trial.groups[own])
        for label, own in rows.items()
    }


@dataclass(frozen=True)
class Rejection:
    """The shares of `known` and of `unknown` echoes rejected when a rate is `asked` for."""

    asked: float
    known: Share
    unknown: Share


def rejection_by_rate(trial: Trial, recognizer: Result) -> list[Rejection]:
    """What the model that lacks the unknown classes really rejects, at each rate that it accepts.

    Each rate is tried, since p-values do not tell what happens at one too strict for the data.
    """
    answers = recognizer.open or recognizer.closed
    assert answers is not None and answers.model is not None
    points = []
    for rate in sorted({*_RATES_CHARTED, answers.model.settings.false_reject_rate}):
        with suppress(InputError):
            model = answers.model.copy().configure(false_reject_rate=rate)
            points.append(Rejection(rate, *_by_kind(trial, recognized(model, trial.test).rejected)))
    return points


def background_verdict(found: Background) -> tuple[bool, str, list[Headline]]:
    """Whether the background gives the classes away, that in words, and the figures behind it."""
    if found.pattern is None or found.level is None:
        return False, f"Not checked: {found.obstacle}.", []
    outside = f"the {found.cells} cells more than {found.reach} from the target's centre"
    figures = [
        (leak.accuracy, f"are named rightly from {evidence} (chance {leak.chance:.0%})")
        for leak, evidence in ((found.pattern, outside), (found.level, "those cells' level alone"))
    ]
    if found.pattern.gives_classes_away:
        words = (
            "The background gives the classes away, so expect less than these accuracies on new "
            "ground. Record each class in several places, or test on another site."
        )
    elif found.level.gives_classes_away:
        words = (
            "The background's level gives the classes away: they were recorded at different SNRs. "
            "Record each class at several ranges, or test at another."
        )
    else:
        return False, "The background shows no sign of giving the classes away.", figures
    return True, words, figures
