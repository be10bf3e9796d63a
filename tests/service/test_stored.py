"""Stores written by earlier releases open whole, and those of later ones are left alone."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from echosphere_client import Client, RedisStream
from echosphere_client.errors import Misconfigured
from echosphere_client.keys import Keys
from echosphere_service.config import Config
from echosphere_service.server import running
from echosphere_service.storage.interface import FORMAT
from echosphere_service.storage.sqlite.store import FILE_NAME
from tests.service.stored.make import LATE_SHAPE, SHAPES
from tests.support.decisions import collect
from tests.support.servers import RedisServer, wait_until

NEWER = f"storage format {FORMAT + 1}, and this release reads up to format {FORMAT}"


@pytest.fixture(params=range(1, FORMAT))
def folder(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / f"stored/format-{request.param}", tmp_path / "d")


@pytest.fixture
def redis(folder):
    with RedisServer(folder, appendonly="no") as server:
        yield server


def test_an_earlier_store_opens_whole(request, backend, folder):
    url = request.getfixturevalue("redis").url if backend == "redis" else None
    with (
        running(Config(port=0, data_dir=folder, redis=url)) as server,
        Client(server.url) as client,
    ):
        facts = wait_until(lambda: not (facts := client.describe("kept"))["backlog"] and facts)
        assert (facts["version"], facts["settings"]["track_idle_seconds"]) == (5, 86_400)
        samples = {each["label"]: each["samples"] for each in facts["classes"]}
        assert samples == {"jet": 4, "歼-10": 4, "late": 1}
        predicted = client.predict("kept", [*SHAPES.values(), LATE_SHAPE])
        assert predicted.nearest.tolist() == [*SHAPES, "late"]
        decided, waited = collect(client, "kept", ["decided", "waiting"])
        assert (decided["nearest"], waited["nearest"]) == ("jet", "歼-10")
        assert [letter["ids"] for letter in client.dead_letters("kept")] == [["dead"]]
        assert list(
            server.service.storage.queues.resume(server.service.replica("kept").stored, 0)[1]
        ) == ["track"]


def test_the_upgrade_fences_off_workers_of_earlier_releases(redis):
    """They commit only at the cursor that they know, and stop at a log entry of another model."""
    keys = Keys("kept")
    incarnation, version = map(int, redis.call("HMGET", keys["model"], "incarnation", "version"))
    known = redis.call("HGET", keys["model"], "cursor:0")
    with running(Config(port=0, redis=redis.url)):
        assert redis.call("HMGET", keys["model"], "cursor:0", "cursor:-1") == [b"upgraded"] * 2
        [(_, [(following, _)])] = redis.call(
            "XREAD", "STREAMS", keys["log"], f"{incarnation}-{version}"
        )
    assert known != b"upgraded" and not following.startswith(b"%d-" % incarnation)


def test_a_client_that_is_upgraded_before_the_service_is_told(redis):
    with RedisStream(redis.url) as stream, pytest.raises(Misconfigured, match="service first"):
        stream.send("kept", LATE_SHAPE)
    assert redis.call("XLEN", Keys("kept").queue(0)) == 1


def test_a_newer_sqlite_store_is_refused_by_name(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = (folder / FILE_NAME).read_bytes()
    with pytest.raises(Misconfigured, match=NEWER), running(Config(port=0, data_dir=folder)):
        pass
    assert (folder / FILE_NAME).read_bytes() == before


def test_a_newer_model_in_redis_is_refused_by_name_while_others_are_served(redis):
    redis.call("HSET", Keys("kept")["model"], "format", FORMAT + 1)
    with running(Config(port=0, redis=redis.url)) as server, Client(server.url) as client:
        with pytest.raises(Misconfigured, match=f"model 'kept' in Redis has {NEWER}"):
            client.describe("kept")
        wait_until(lambda: NEWER in client._http.get("/readyz").text)
        client.create("other")
        assert len(client.predict("other", LATE_SHAPE)) == 1
    assert redis.call("XLEN", Keys("kept").queue(0)) == 1
