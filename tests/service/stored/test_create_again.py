"""A program that makes its model at every start goes on working."""

import shutil
from pathlib import Path

import pytest

from echosphere_client import Client
from echosphere_client.errors import Conflict
from echosphere_service.config import Config
from echosphere_service.server import running


def test_the_first_create_can_be_repeated_after_an_upgrade_and_after_tuning(tmp_path):
    shutil.copy(Path(__file__).parent / "format-1" / "echosphere.sqlite", tmp_path)
    first = {"partitions": 1, "duplicate_radius": 0, "track_idle_seconds": 86_400}
    with running(Config(port=0, data_dir=tmp_path)) as server, Client(server.url) as client:
        assert client.create("kept", **first)["settings"]["frame_capacity"] == 32
        client.configure("kept", false_reject_rate=0.01)
        assert client.create("kept", **first)["settings"]["false_reject_rate"] == 0.01
        with pytest.raises(Conflict, match=r"\(false_reject_rate=0\.01\)"):
            client.create("kept", false_reject_rate=0.05, **first)
