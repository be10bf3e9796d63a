"""`echosphere predict --detect`: a row of the decisions file for each target found."""

from dataclasses import replace

import numpy as np

from echosphere.errors import InputError
from echosphere.files.batch import Batch
from echosphere.recognition.recognizer import Recognizer
from echosphere_service.cli.decision_file import Sheet


def sheet_of_targets(
    model: Recognizer,
    windows: Batch,
    first_row: int,
    memory: dict[str, bytes],
    top: int,
    keep_going: bool,
) -> Sheet:
    """An unusable window raises or, if we are to keep going, gets one row with its cause."""
    faults = model.find_faults(
        windows.profiles,
        windows.aspects,
        windows.tracks,
        sensors=windows.sensors,
        cell_metres=windows.cell_metres,
        detect=True,
    )
    if faults and not keep_going:
        raise InputError(f"{faults[min(faults)]}. Add --keep-going to pass over it", min(faults))
    usable = np.delete(np.arange(len(windows)), list(faults))
    good = windows[usable] if faults else windows
    found = None
    if len(usable):
        found = model.detect(
            good.profiles,
            good.aspects,
            good.tracks,
            sensors=good.sensors,
            cell_metres=good.cell_metres,
            top=top,
            track_memory=memory,
        )
    own = usable[:0] if found is None else usable[found.row]
    rows = np.sort(np.concatenate([own, np.array(list(faults), np.int64)]))
    bare = replace(windows, profiles=windows.profiles[:, :0])
    sheet = Sheet(bare[rows], first_row, top)
    sheet.rows, sheet.read = first_row + rows, len(windows)
    cell, length = np.full((2, len(rows)), None, object)
    sheet.columns = {"cell": cell, "length": length, **sheet.columns}
    if found is not None:
        places = np.flatnonzero(np.isin(rows, own))
        cell[places], length[places] = found.cell.tolist(), found.length.tolist()
        if sheet.echoes.tracks is not None:
            tracks = sheet.echoes.tracks.astype(object)
            tracks[places[~found.strongest]] = None
            sheet.echoes = replace(sheet.echoes, tracks=tracks)
        sheet.fill(places, found.decisions)
    for row, cause in faults.items():
        sheet.fail(int(rows.searchsorted(row)), cause)
    return sheet
