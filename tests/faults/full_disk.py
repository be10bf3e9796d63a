"""A small disk fills up, the service is stopped, and after its next start a model is deleted.

python -m tests.faults.full_disk FOLDER, where FOLDER is an empty file system of about 12 MB
"""

import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from echosphere_client import Client
from echosphere_client.errors import StorageFull
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.decisions import collect

PROFILES = np.random.default_rng(0).random((200, 256), np.float32)


def fill_up(folder):
    with suppress(OSError), (folder / "another program's").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def main(folder):
    config = Config(port=0, data_dir=folder / "data")
    with running(config) as server, Client(server.url, patience=0) as client:
        client.create("other")
        client.create("m")
        with suppress(StorageFull):
            while True:
                client.send("m", PROFILES)
        assert "is full" in client._http.get("/readyz").json()["cause"]
    fill_up(folder)
    with running(config) as server, Client(server.url, patience=0) as client:
        assert "is full" in client._http.get("/readyz").json()["cause"]
        client.delete("m")
        collect(client, "other", client.send("other", PROFILES))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
