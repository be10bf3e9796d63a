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


def checked_name(name: str) -> str:
    if len(name) > MAX_MODEL_NAME:
        raise LimitExceeded(f"a model name is limited to {MAX_MODEL_NAME} characters")
    if not _NAME.fullmatch(name):
        raise BadInput(
            f"the model name {name!r} must be letters, digits and '_', "
            "with '.' and '-' allowed after the first character"
        )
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
