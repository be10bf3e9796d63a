"""What an update means for the records of late labels.

A note is committed with its update. So no echo is scored or learned twice, and no record outlives
its samples, whichever process is asked and whenever one dies.
"""

from dataclasses import dataclass, field, fields
from time import time as now
from typing import Any, Literal, Self

import numpy as np

from echosphere.arrays import Int32s, Int64s
from echosphere.container import pack, unpack

LABEL_KINDS = ("ids", "tracks", "groups")
Kind = Literal["ids", "tracks", "groups", "undo", "redo", "unlearn", "rollback", "import"]


def _nothing() -> Any:
    return np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Note:
    kind: Kind
    version: int  # of the labels call, the update that is unlearned, or the rollback's target
    before: int = 0  # the model's versions around the updates that the note came with
    after: int = 0
    time: float = field(default_factory=now)
    labels: list[str | int] = field(default_factory=list)
    exact: bool = False  # whether an undo or a redo went back to an earlier version
    shown: dict[str, list[Any]] = field(default_factory=dict)  # only for people
    # One entry for each echo that was learned, in those of the columns that apply.
    serials: Int64s = field(default_factory=_nothing)
    label_rows: Int32s = field(default_factory=_nothing)
    outcomes: Int32s = field(default_factory=_nothing)
    versions: Int64s = field(default_factory=_nothing)

    def to_bytes(self) -> bytes:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays = {name: each for name, each in values.items() if isinstance(each, np.ndarray)}
        header = {name: each for name, each in values.items() if name not in arrays}
        return pack(header, {name: array for name, array in arrays.items() if len(array)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, arrays = unpack(data)
        if "after" not in header and header["kind"] in LABEL_KINDS:  # format 1
            header |= {"before": header["version"] - 1, "after": header["version"]}
        return cls(**header, **arrays)  # type: ignore[arg-type]
