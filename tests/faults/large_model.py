"""A large model is learned, snapshotted, restarted, exported and imported.

python -m tests.faults.large_model [--backend redis|sqlite] [--mebibytes N] [--megabits N]
"""

import argparse
import hashlib
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np

from echosphere_client import Client
from echosphere_service.config import Config
from echosphere_service.runtime.service import open_storage
from tests.faults.slow_link import slow_link
from tests.support.servers import RedisServer, Served, wait_until

CELLS, FRAMES, PER_FRAME = 4096, 36, 32
PATIENCE = 1800


@contextmanager
def timed(step):
    started = time.monotonic()
    yield
    print(f"{step:<12}{time.monotonic() - started:7.1f} s", flush=True)


def full_class(number):
    profiles = np.random.default_rng(number).exponential(size=(FRAMES * PER_FRAME, CELLS))
    return profiles.astype(np.float32), (np.arange(len(profiles)) + 0.5) * 360 / len(profiles)


def newest_snapshot(place, name):
    with closing(open_storage(Config(**place))) as storage:
        return storage.models.find(name).snapshots[-1]


def run(folder, backend, size, megabits=None):
    probes = np.stack([full_class(0)[0][0], np.random.default_rng(10**6).exponential(size=CELLS)])
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder / "redis")) if backend == "redis" else None

        def port_of(server):
            return (
                stack.enter_context(slow_link(server.port, megabits)) if megabits else server.port
            )

        server = stack.enter_context(
            Served(folder, redis=redis and f"redis://127.0.0.1:{port_of(redis)}")
        )
        client = stack.enter_context(
            Client(f"http://127.0.0.1:{port_of(server)}", timeout=PATIENCE)
        )
        client.create("large", frame_capacity=PER_FRAME, duplicate_radius=0)
        with timed("learn"):
            while (facts := client.describe("large"))["samples"] * 4 * CELLS < size:
                profiles, aspects = full_class(number := len(facts["classes"]))
                client.learn("large", profiles, f"class-{number}", aspects)
        expected = client.predict("large", probes).score
        with timed("export"):
            data = client.export_model("large")
        assert len(data) >= size
        server.terminate()

        # Now every update is worth a snapshot, so the next start stores the whole model.
        server.env["ECHOSPHERE_SNAPSHOT_EVERY"] = "1"
        with timed("snapshot"):
            start(server)
            wait_until(lambda: snapshotted(server, "large", facts["version"]), PATIENCE, 0.5)
        server.kill()
        snapshot = newest_snapshot(
            {"redis": redis.url} if redis else {"data_dir": server.data_dir}, "large"
        )
        assert (snapshot.version, snapshot.size) == (facts["version"], len(data))
        del server.env["ECHOSPHERE_SNAPSHOT_EVERY"]
        with timed("restart"):
            start(server)
        assert (
            hashlib.sha256(client.export_model("large")).digest() == hashlib.sha256(data).digest()
        )

        client.delete("large")
        with timed("import"):
            client.import_model("copy", data)
        peak = server.resident_bytes("VmHWM")
        server.kill()
        with timed("restart"):
            start(server)
        assert client.describe("copy")["samples"] == facts["samples"]
        np.testing.assert_allclose(client.predict("copy", probes).score, expected, atol=1e-6)
    print(f"{len(data) >> 20} MiB came through whole; the service peaked at {peak >> 20:,} MiB")


def start(server):
    """`server.start` would give up on a model that takes minutes to load."""
    server.launch()
    wait_until(lambda: not server.alive or server.ready(), PATIENCE, 0.5)
    assert server.alive, server.log.read_text()


def snapshotted(server, name, version):
    taken = (line for line in server.log_lines() if "took a snapshot" in line.values())
    return any((line["model"], line["version"]) == (name, version) for line in taken)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", choices=["redis", "sqlite"], default="redis")
    parser.add_argument("--mebibytes", type=int, default=600)
    parser.add_argument("--megabits", type=int, help="a second, to the service and to Redis")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder), arguments.backend, arguments.mebibytes << 20, arguments.megabits)


if __name__ == "__main__":
    main()
