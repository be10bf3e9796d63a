"""Snapshots and large updates in storage, as files of small pieces.

No single write is then long enough to time out on a slow link, or to hold the stream up.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Literal

from echosphere.container import Piece
from echosphere_client.errors import ServiceError
from echosphere_service.storage.interface import Storage
from echosphere_service.storage.models import StoredModel

# Just under a size class of Redis's allocator, which would round a full mebibyte up by a quarter.
PIECE_BYTES = (1 << 20) - 64

Kind = Literal["snapshot", "update"]


class MissingPiece(Exception):
    """The file was dropped while it was being read, or storage has lost it."""


def recut(parts: Iterable[Piece]) -> Iterator[bytes]:
    """The same bytes in pieces of `PIECE_BYTES`, of which only the last may be shorter."""
    piece = bytearray()
    for part in parts:
        rest = memoryview(part).cast("B")
        while len(rest) >= (room := PIECE_BYTES - len(piece)):
            yield b"".join((piece, rest[:room]))
            piece, rest = bytearray(), rest[room:]
        piece += rest
    if piece:
        yield bytes(piece)


class Files:
    """A file's name holds its kind and version, so one that a crash left behind can be found."""

    def __init__(self, storage: Storage, model: StoredModel) -> None:
        self._storage, self._model = storage, model

    def write(self, kind: Kind, version: int, pieces: Iterable[bytes]) -> tuple[str, int]:
        """The new file's name and size."""
        file, size = f"{kind}-{version}-{secrets.token_hex(8)}", 0
        try:
            for number, piece in enumerate(pieces):
                self._storage.models.put_piece(self._model, f"{file}/{number}", piece)
                size += len(piece)
        except Exception:
            self.discard([file])
            raise
        return file, size

    def read(self, file: str, size: int) -> Iterator[bytes]:
        number = 0
        while size > 0:
            if not (piece := self._storage.models.piece(self._model, f"{file}/{number}")):
                raise MissingPiece(f"piece {number} of {file} is missing")
            number, size = number + 1, size - len(piece)
            yield piece

    def discard(self, files: list[str]) -> None:
        """What an outage leaves of them goes with a later `drop`."""
        if files:
            with suppress(ServiceError):
                self.drop(lambda file, kind, version: file in files)

    def drop(self, unwanted: Callable[[str, str, int], bool]) -> None:
        """Remove the files for whose name, kind and version `unwanted` is true."""
        names = []
        for name in self._storage.models.piece_names(self._model):
            file = name.partition("/")[0]
            kind, version, _ = file.split("-")
            if unwanted(file, kind, int(version)):
                names.append(name)
        self._storage.models.drop_pieces(self._model, names)
