"""What producers were told, held against what a model's storage ends up with."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Promises:
    """An echo's id is `track/number`, and numbers rise within a track.

    An update teaches one echo, whose track names the update.
    """

    accepted: list[str] = field(default_factory=list)
    # Sent without a key and never answered, so each may have been accepted or not.
    doubtful: list[str] = field(default_factory=list)
    # The version that each was acknowledged with, or None for a labelled echo on the stream.
    updates: dict[str, int | None] = field(default_factory=dict)


@dataclass
class LateLabels:
    """Ids are used again and again, but each echo's track is its own."""

    meant: dict[str, str] = field(default_factory=dict)  # the label given, by that track
    missing: list[str] = field(default_factory=list)


def misdirected(late, samples):
    """`samples` holds each one's (track, label)."""
    found = [f"label reported missing: {track}" for track in late.missing]
    found += [
        f"label reached a wrong echo: {track}"
        for track, label in samples
        if late.meant.get(track) != label
    ]
    learned = Counter(track for track, _ in samples)
    return found + [
        f"label learned {learned[track]} times: {track}"
        for track in late.meant
        if learned[track] != 1
    ]


def violations(promises, decided, samples):
    """`decided` holds ids in the stream's order, and `samples` each one's (track, version)."""
    found, counts, known = [], Counter(decided), {*promises.accepted, *promises.doubtful}
    found += [f"lost: {echo}" for echo in promises.accepted if not counts[echo]]
    found += [f"doubled: {echo}" for echo, count in counts.items() if count > 1]
    found += [f"never sent: {echo}" for echo in counts if echo not in known]

    latest = {}
    for echo in counts:  # in the order of their first decisions
        track, number = echo.split("/")
        if int(number) < latest.get(track, -1):
            found.append(f"out of order: {echo}")
        latest[track] = int(number)

    applied, versions = Counter(track for track, _ in samples), dict(samples)
    for update, version in promises.updates.items():
        if applied[update] != 1:
            found.append(f"applied {applied[update]} times: {update}")
        elif version not in (None, versions[update]):
            found.append(f"acknowledged as {version} but applied as {versions[update]}: {update}")
    return found
