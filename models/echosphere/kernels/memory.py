"""Refusing work that would exhaust memory, before it starts."""

import sys
from pathlib import Path

import psutil

from echosphere.errors import LimitError

# Requests below this are not worth a look at the system's counters.
_SMALL = 32 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_bytes() -> int:
    """What the machine, the container and the address-space limit still allow this process."""
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - used.vms)
        texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
        room += [int(text) - used.rss for text in texts if text.isdigit()]
    return max(0, min(room))


def require_memory(values: float, purpose: str, advice: str = "use fewer samples") -> None:
    """Raise LimitError unless `values` float64 numbers fit, with a fifth of the room to spare."""
    needed = 8 * values
    if needed > _SMALL and needed > 0.8 * (available := available_bytes()):
        raise LimitError(
            f"{purpose} needs {needed / 1e9:,.2f} GB of memory, too much of the "
            f"{available / 1e9:,.2f} GB available; {advice}"
        )
