"""An update as it travels between processes."""

from dataclasses import dataclass
from typing import Any, Self

from echosphere.recognition.model.model_file import decode, encode
from echosphere.recognition.model.state import Change


@dataclass(frozen=True)
class Update:
    change: Change

    @property
    def version(self) -> int:
        """The version of the model once this is applied."""
        return self.change.version

    @property
    def summary(self) -> dict[str, Any]:
        """Its kind, and how many samples it stored, skipped, evicted or removed."""
        return self.change.summary

    def to_bytes(self) -> bytes:
        return encode(self.change)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(decode(data))
