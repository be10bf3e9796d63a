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


def fits_in_memory(values: float) -> bool:
    """Whether `values` float64 numbers fit, with a fifth of the room to spare."""
    return 8 * values <= _SMALL or 8 * values <= 0.8 * available_bytes()


def require_memory(values: float, purpose: str, advice: str = "use fewer samples") -> None:
    if not fits_in_memory(values):
        raise LimitError(
            f"{purpose} needs {8 * values / 1e9:,.2f} GB of memory, too much of the "
            f"{available_bytes() / 1e9:,.2f} GB available; {advice}"
        )
