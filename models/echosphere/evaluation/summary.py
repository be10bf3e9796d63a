"""A trial's results as the words and figures that the terminal and the report both show."""

import numpy as np

from echosphere.arrays import Array, Bools
from echosphere.evaluation.trial import Result, Trial

METHOD_COLUMNS = ("method", "accuracy", "unknown AUROC", "training", "per echo")


def method_row(result: Result) -> list[str]:
    if result.closed is None:
        return [result.name, *["–"] * (len(METHOD_COLUMNS) - 1)]
    return [
        result.name,
        f"{result.accuracy:.1%}",
        "–" if np.isnan(result.auroc) else f"{result.auroc:.3f}",
        f"{result.training_seconds:,.2f} s",
        f"{result.seconds_per_echo * 1e6:,.0f} µs",
    ]


def failures(results: list[Result]) -> list[str]:
    return [f"{result.name} stopped: {result.failure}" for result in results if result.failure]


def rejections(trial: Trial, recognizer: Result) -> tuple[Array, Bools, Bools]:
    """P-values, whether each echo was rejected, and whether its class was known."""
    answers = recognizer.open or recognizer.closed
    assert answers is not None and answers.decisions is not None
    known = trial.is_known if recognizer.open else np.ones(len(trial.truth), bool)
    return answers.decisions.p_value, answers.decisions.rejected, known


def headlines(trial: Trial, recognizer: Result, rate_asked: float) -> list[tuple[str, str]]:
    """The recognizer's main figures, each with what it means."""
    _, rejected, known = rejections(trial, recognizer)
    lines = [
        (f"{recognizer.accuracy:.1%}", "of single echoes are nearest to their own class"),
        (f"{rejected[known].mean():.1%}", f"of known echoes are rejected ({rate_asked:.1%} asked)"),
    ]
    if not known.all():
        lines.append((f"{rejected[~known].mean():.1%}", "of unknown echoes are rejected"))
    tracks, decisions = trial.closed_test.tracks, recognizer.closed and recognizer.closed.decisions
    if tracks is not None and decisions and decisions.track_nearest is not None:
        last = [row for track, row in {t: r for r, t in enumerate(tracks)}.items() if track != ""]
        if last:
            right = np.mean(np.asarray(decisions.track_nearest)[last] == trial.truth[last])
            lines.append((f"{right:.1%}", f"of {len(last):,} tracks are right at their last look"))
    return lines
