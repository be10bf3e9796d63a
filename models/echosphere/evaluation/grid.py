"""The length and cell size that both sides of a trial are brought to."""

from dataclasses import replace
from typing import NamedTuple

from echosphere.files.batch import Batch
from echosphere.profiles.checks import by_channel, magnitudes
from echosphere.profiles.resampling import fit_window
from echosphere.recognition.intake import rows_of
from echosphere.recognition.model.state import Model
from echosphere.recognition.settings import Settings
from echosphere.recognition.windows import cut_for_learning


class Grid(NamedTuple):
    """What the training echoes fix for the test echoes."""

    settings: Settings  # with their length and cell size
    window_cells: int | None = None  # if they were cut out of long windows
    channels: int | None = None


def conformed(echoes: Batch, grid: Grid) -> tuple[Batch, Grid]:
    """The echoes resampled and cut as a recognizer would learn them, so every method gets the same.

    Also returns the grid that they are on, for conforming a test set.
    """
    settings, window, _ = grid
    profiles, size = echoes.profiles, settings.cell_metres
    if echoes.cell_metres is None and settings.cells and profiles.shape[-1] == window:
        profiles = fit_window(magnitudes(profiles), settings.cells)
    else:
        labels = None if echoes.labels is None or settings.cells else echoes.labels.tolist()
        rows = rows_of(model := Model(settings), profiles, echoes.cell_metres)
        found = cut_for_learning(model, rows, echoes.cell_metres, False, labels)
        size, window = found.cell_metres, window or found.window_cells
        if echoes.cell_metres is not None or found.window_cells:
            profiles = found.magnitudes
    settings = settings.model_copy(update={"cells": profiles.shape[-1], "cell_metres": size})
    return replace(echoes, profiles=profiles, cell_metres=None), Grid(
        settings, window, by_channel(profiles).shape[1]
    )
