"""Write a small SQLite store and Redis dump in today's storage format, for later releases to open.

python -m tests.service.stored.make

Run it at a release whose format number has risen, and keep the earlier folders.
"""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from echosphere_client import Client
from echosphere_client.echoes import gather
from echosphere_client.keys import TRAINING
from echosphere_client.submission import Submission
from echosphere_service.config import Config
from echosphere_service.runtime.service import open_storage
from echosphere_service.server import running
from echosphere_service.storage.interface import FORMAT
from echosphere_service.storage.sqlite.store import FILE_NAME
from tests.support.servers import RedisServer, wait_until

SHAPES = {"jet": [1, 2, 30, 10, 6, 3, 1, 1], "歼-10": [1, 20, 2, 1, 2, 21, 2, 1]}
LATE_SHAPE = [9, 9, 9, 9, 1, 1, 1, 1]


def fill(**place):
    """A snapshot with a log behind it, decisions, a dead letter, a track, and work that waits."""
    with running(Config(port=0, snapshot_every=3, **place)) as server, Client(server.url) as client:
        client.create("kept", partitions=1, duplicate_radius=0, track_idle_seconds=86_400)
        replica = server.service.replica("kept")
        for look in range(4):
            profiles = np.array(list(SHAPES.values())) + look / 2
            client.learn("kept", profiles, list(SHAPES), aspects=90 * look)
            wait_until(
                lambda: replica.recognizer.version < 3 or replica.record().snapshots[-1].version
            )
        client.send("kept", SHAPES["jet"], tracks="track", ids="decided")
        replica.storage.queues.enqueue(
            replica.stored, Submission([(0, gather([0] * 8, ids="dead").fields())])
        )
        wait_until(lambda: not replica.backlog())
    with closing(open_storage(Config(**place))) as storage:
        waiting = gather(SHAPES["歼-10"], tracks="track", ids="waiting").fields()
        lesson = gather(LATE_SHAPE, labels="late", ids="lesson").fields()
        storage.queues.enqueue(
            storage.models.find("kept"), Submission([(0, waiting), (TRAINING, lesson)])
        )


def write_stores(prefix, fill):
    kept = Path(__file__).parent / f"{prefix}-{FORMAT}"
    kept.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as redis:
        fill(data_dir=Path(folder))
        fill(redis=redis.url)
        redis.call("SAVE")
        for name in (FILE_NAME, "dump.rdb"):
            shutil.copy(Path(folder) / name, kept)


if __name__ == "__main__":
    write_stores("format", fill)
