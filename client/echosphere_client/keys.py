"""Model names, the Redis keys made from them, and the partition of a track."""

import re
import zlib
from dataclasses import dataclass

from echosphere_client.errors import BadInput, LimitExceeded
from echosphere_client.limits import MAX_MODEL_NAME

MODEL_NAMES = "echosphere:models"

# The queue of labelled echoes that have their decision and wait to be learned.
TRAINING = -1

# No braces, colons or slashes, so that a name cannot reach into another's keys or paths.
_NAME = re.compile(r"\w[\w.-]*")
NAME_RULE = "letters, digits and '_', with '.' and '-' allowed after the first character"


def checked_name(name: str, of: str = "model") -> str:
    if len(name) > MAX_MODEL_NAME:
        raise LimitExceeded(f"a {of} name is limited to {MAX_MODEL_NAME} characters")
    if not _NAME.fullmatch(name):
        raise BadInput(f"the {of} name {name!r} must be {NAME_RULE}")
    return name


def partition_of(track: str, partitions: int) -> int:
    return zlib.crc32(track.encode()) % partitions


def queue_part(partition: int) -> str:
    return "lessons" if partition == TRAINING else f"echoes:{partition}"


@dataclass(frozen=True)
class Keys:
    """A model's keys. They share one hash tag, and so one node of a cluster."""

    name: str

    def __getitem__(self, part: str) -> str:
        return f"echosphere:{{{self.name}}}:{part}"

    def queue(self, partition: int) -> str:
        return self[queue_part(partition)]
