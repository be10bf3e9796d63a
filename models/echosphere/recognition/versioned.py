"""The part of a recognizer that holds its model: versions, copies and files."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from echosphere.arrays import Array
from echosphere.container import PIECE_BYTES, Piece
from echosphere.errors import ModelFileError
from echosphere.output import replacing
from echosphere.recognition.learning.joining import in_runs, joined_changes
from echosphere.recognition.learning.rebuilding import brought_up_to_date
from echosphere.recognition.learning.update import Update
from echosphere.recognition.model.model_file import decode, encode
from echosphere.recognition.model.state import Model, check_follows
from echosphere.recognition.settings import Settings


class Versioned:
    """Holds one immutable model at a time, so a reader needs no lock."""

    def __init__(self, **settings: Any) -> None:
        self._model = Model(Settings.checked(settings))
        self._writing = threading.RLock()

    @property
    def settings(self) -> Settings:
        return self._model.settings

    @property
    def version(self) -> int:
        """Zero when new, and one more after each update."""
        return self._model.version

    @property
    def cells(self) -> int | None:
        """Cells per echo: the setting, or else what the first echoes had."""
        return self._model.window_cells or self._model.cells

    @property
    def profile_cells(self) -> int | None:
        """Cells per stored profile. Fewer than `cells` if targets are cut out of long windows."""
        return self._model.cells

    @property
    def cell_metres(self) -> float | None:
        """The length of a cell: the setting, or else what the first echoes declared."""
        return self._model.cell_metres

    @property
    def classes_(self) -> Array:
        """The labels that it has learned, sorted."""
        return np.array(sorted(self._model.classes))

    def apply(self, update: Update) -> Self:
        """Move to the next version. A call to `recognize` sees all of the update or none."""
        with self._writing:
            check_follows(self._model, update.change)
            return self._adopt(self._model.after(brought_up_to_date(self._model, update.change)))

    def replay(self, updates: Iterable[Update]) -> Self:
        """Apply consecutive updates, much more quickly than one by one."""
        with self._writing:
            model = self._model
            for run in in_runs((update.change for update in updates), model.cells):
                check_follows(model, run[0])
                model = model.after(brought_up_to_date(model, joined_changes(run)))
            return self._adopt(model)

    def copy(self) -> Self:
        """An independent recognizer at this version. It shares the samples, so it costs nothing."""
        twin = object.__new__(type(self))
        twin._writing = threading.RLock()
        return twin._adopt(self._model)

    def pieces(self) -> Iterator[Piece]:
        """The model file in pieces of at most 4 MiB, without a copy of the profiles."""
        return encode(self._model.snapshot())

    @classmethod
    def from_pieces(cls, pieces: Iterable[Piece]) -> Self:
        """The recognizer in a model file, whose bytes may be cut anywhere."""
        whole = decode(pieces)
        if not whole.whole:
            raise ModelFileError("this is one update of a model, not a whole model")
        empty = cls()
        return empty._adopt(empty._model.after(brought_up_to_date(empty._model, whole)))

    def to_bytes(self) -> bytes:
        return b"".join(self.pieces())

    @classmethod
    def from_bytes(cls, data: Piece) -> Self:
        return cls.from_pieces([data])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. If that fails, an older file at `path` stays as it was."""
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            file.writelines(self.pieces())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model file. Unlike a pickle, it cannot run code."""
        with Path(path).open("rb") as file:
            return cls.from_pieces(iter(lambda: file.read(PIECE_BYTES), b""))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Settings.model_fields:
            raise AttributeError(f"{name} is a setting; change it with configure({name}={value!r})")
        if not name.startswith("_") and not callable(getattr(type(self), name, None)):
            raise AttributeError(f"{name} cannot be set; configure() changes settings")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes], dict[str, Any]]:
        # A bank holds addresses, which mean nothing in a copy made field by field.
        rest = {
            name: kept for name, kept in vars(self).items() if name not in ("_model", "_writing")
        }
        return type(self).from_bytes, (self.to_bytes(),), rest

    def __repr__(self) -> str:
        chosen = self.settings.model_dump(exclude_defaults=True)
        arguments = ", ".join(f"{name}={value!r}" for name, value in chosen.items())
        return f"{type(self).__name__}({arguments})"

    def _adopt(self, model: Model) -> Self:
        self._model = model
        return self

    def _update(self, plan: Callable[..., Update], *arguments: Any, **options: Any) -> Self:
        with self._writing:
            return self.apply(plan(*arguments, **options))
