"""Consecutive updates as few changes, so that replaying a log builds each frame once."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from echosphere.recognition.model.frame import Placement
from echosphere.recognition.model.state import Change

# The samples of a run are held until it ends, and many of them may have been evicted by then.
_RUN_BYTES = 64 << 20


def in_runs(changes: Iterable[Change], shape: tuple[int, ...] | None) -> Iterator[list[Change]]:
    """Changes that can be joined, for a model whose profiles have this `shape` at first."""
    run: list[Change] = []
    size = 0
    for change in changes:
        shapes = {part.magnitudes.shape[1:] for part in change.samples}
        alone = change.whole or change.outdated or bool(shapes - {shape})
        # A gap in the versions starts a run, where it is then noticed.
        if run and (alone or size > _RUN_BYTES or change.version != run[-1].version + 1):
            yield run
            run, size = [], 0
        if alone:
            shape = max(shapes, default=None)
            yield [change]
        else:
            run.append(change)
            size += sum(part.magnitudes.nbytes for part in change.samples)
    if run:
        yield run


def joined_changes(run: list[Change]) -> Change:
    """One change with the effect of a run. It has no summary."""
    if len(run) == 1:
        return run[0]
    frames = Placement()
    for change in run:
        frames |= change.frames
    latest: dict[str, Any] = {
        name: next((value for c in reversed(run) if (value := getattr(c, name)) is not None), None)
        for name in ("geometry", "calibration", "probes", "cell_names", "settings")
    }
    # Of two samples with one id, the first is used.
    parts = [part for change in reversed(run) for part in change.samples]
    return replace(run[-1], summary={}, samples=parts, frames=frames, removed=None, **latest)
