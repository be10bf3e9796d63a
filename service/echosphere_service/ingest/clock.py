"""The time by which the tracks of a partition go idle."""

from typing import NamedTuple, Self

# Machines' clocks may differ by this much without any having stepped.
_SKEW_SECONDS = 1.0


class TrackClock(NamedTuple):
    """Track time is an entry's own time plus `offset`, so a backlog keeps its echoes' spacing.

    Entry times never fall. Once storage's clock has stepped back, as after a wrong step forward,
    they stand still until it has caught up. The offset grows meanwhile by the time that passes.
    """

    offset: float = 0.0
    # The latest entry's time, while that is in the future, and when it was read.
    ahead: float = 0.0
    read_at: float = 0.0

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(float, text.split()))

    def __str__(self) -> str:
        return " ".join(map(str, self)) if any(self) else ""

    def advanced(self, first: float, last: float, now: float) -> "TrackClock":
        """The clock for a read of entries with times from `first` to `last`."""
        offset = self.offset
        if self.ahead and (last == self.ahead or now >= self.ahead):
            offset += max(0, (now - self.read_at) - (first - self.ahead))
        return TrackClock(offset, last, now) if last > now + _SKEW_SECONDS else TrackClock(offset)
