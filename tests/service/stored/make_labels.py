"""Write stores with late labels in today's storage format, for later releases to open.

python -m tests.service.stored.make_labels

Run it at a release whose format number has risen, and keep the earlier folders.
"""

import numpy as np

from echosphere_client import Client
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.service.stored.make import write_stores
from tests.support.servers import wait_until

PROFILES = np.random.default_rng(0).exponential(size=(9, 2, 16)) ** 2 + 0.01
KNOWN, *_OTHERS = PROFILES
TRACKS = dict(
    zip(
        ["stands", "fixed", "undone", "redone", "sent", "resent", "lost", "free"],
        _OTHERS,
        strict=True,
    )
)
TRACKS["twin"] = TRACKS["stands"] * 1.001


def fill(**place):
    """Each track has two echoes, and a history that its name hints at."""
    with (
        running(Config(port=0, recent_bytes=1 << 16, **place)) as server,
        Client(server.url) as client,
    ):
        client.create("kept", partitions=1, track_idle_seconds=86_400)
        client.learn("kept", KNOWN, ["a", "b"])
        for track, profiles in TRACKS.items():
            label = {"sent": "streamed", "resent": "mistake"}.get(track)
            client.send("kept", profiles, tracks=track, labels=label)
            wait_until(lambda: not client.describe("kept")["backlog"])
        assert client.label("kept", "one", tracks="stands")["version"] == 4
        assert client.label("kept", "one", tracks="twin")["version"] == 5
        assert client.label("kept", "wrong", tracks="fixed")["version"] == 6
        client.label("kept", "right", tracks="fixed")
        client.label("kept", "put right", tracks="resent")
        undone, redone = (client.label("kept", name, tracks=name) for name in ("undone", "redone"))
        for call in (undone, redone):
            client.undo("kept", call["version"])
        client.rollback("kept", client.label("kept", "lost", tracks="lost")["version"] - 1)
        client.redo("kept", redone["version"])
        # Among so many, the newer echo with the id "again" is all but sure to be left out.
        client.predict("kept", KNOWN[0], ids="again")
        client.predict("kept", np.tile(KNOWN[0], (2000, 1)), ids=[*range(1999), "again"])
        assert client.label("kept", "a", ids="again")["missing"]


if __name__ == "__main__":
    write_stores("labels", fill)
