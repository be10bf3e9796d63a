"""Named readers, over HTTP and as consumer groups on Redis."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, nullcontext
from functools import partial

import numpy as np
import pytest
import redis

from echosphere_client import AsyncClient, AsyncRedisStream, Client, RedisStream
from echosphere_client.errors import BacklogFull, BadInput, Forbidden, ReaderNotFound
from echosphere_client.keys import Keys
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.decisions import collect
from tests.support.fixtures import only_on
from tests.support.servers import wait_until

PROFILE = np.arange(64.0)


@pytest.fixture
def tight(place):
    """A client of a model that keeps only a few decisions."""
    config = Config(port=0, decision_bytes=1000, **place)
    with running(config) as server, Client(server.url, patience=0) as client:
        client.create("m", partitions=1)
        yield client


def send_until_refused(client, reader):
    sent = []
    with pytest.raises(BacklogFull, match=f"reader '{reader}' is too far behind"):
        for _ in range(100):
            sent += client.send("m", PROFILE)
            wait_until(lambda: not client.describe("m")["backlog"])
    return sent


def read(source, **options):
    return [
        echo for batch in source.decisions("m", idle_seconds=0, **options) for echo in batch.ids
    ]


def test_a_paused_reader_misses_nothing(tight, place):
    with RedisStream(place["redis"]) if "redis" in place else Client(tight._url) as other:
        for source in (tight, other):
            assert read(source, reader="display", after="now") == []
            for _ in range(2):
                sent = send_until_refused(tight, "display")
                [listed] = source.readers("m")
                lag = f'reader_lag_bytes{{model="m",reader="display"}} {listed["lag_bytes"]}.0'
                assert listed["lag_bytes"] >= 1000 and lag in tight._http.get("/metrics").text
                assert read(source, reader="display", after="now") == sent
            send_until_refused(tight, "display")
            source.remove_reader("m", "display")
            tight.send("m", PROFILE)
            wait_until(lambda: not tight.describe("m")["backlog"])
            with pytest.raises(ReaderNotFound):
                source.remove_reader("m", "display")
            with pytest.raises(BadInput, match="reader name"):
                source.acknowledge("m", "a/b")


def test_a_batch_comes_again_unless_the_next_was_asked_for(tight, place):
    async def stop_at_the_second(source):
        async with source, aclosing(source.decisions("m", reader="r")) as batches:
            return [(await anext(batches)).ids[0] for _ in range(2)]

    tight.acknowledge("m", "r")
    sent = send_until_refused(tight, "r")
    with closing(tight.decisions("m", reader="r")) as batches:
        assert [next(batches).ids[0] for _ in range(2)] == sent[:2]
    source = AsyncRedisStream(place["redis"]) if "redis" in place else AsyncClient(tight._url)
    assert asyncio.run(stop_at_the_second(source)) == sent[1:3]
    assert read(tight, reader="r") == sent[2:]


def test_a_reader_that_waits_has_acknowledged_everything(tight):
    tight.acknowledge("m", "r")
    send_until_refused(tight, "r")

    async def run():
        async def consume():
            async for _ in client.decisions("m", reader="r"):
                pass

        async with AsyncClient(tight._url) as client:
            consuming = asyncio.create_task(consume())
            await asyncio.to_thread(wait_until, lambda: not tight.readers("m")[0]["lag_bytes"], 10)
            consuming.cancel()
            await asyncio.wait([consuming])

    asyncio.run(run())


@only_on("redis")
def test_a_consumer_group_is_a_reader_until_it_has_acknowledged(tight, own_redis):
    key = Keys("m")["decisions"]
    own_redis.call("XGROUP", "CREATE", key, "group", "$", "MKSTREAM")
    sent = send_until_refused(tight, "group")
    [(_, entries)] = own_redis.call("XREADGROUP", "GROUP", "group", "c", "STREAMS", key, ">")
    assert len(entries) == len(sent)
    own_redis.call("XACK", key, "group", *(at for at, _ in entries[1:]))
    assert send_until_refused(tight, "group") == []
    own_redis.call("XACK", key, "group", entries[0][0])
    assert tight.readers("m")[0]["lag_bytes"] == 0 and tight.send("m", PROFILE)


def test_making_a_reader_does_not_stop_producers(tight, place):
    sent = [collect(tight, "m", tight.send("m", PROFILE))[0]["id"] for _ in range(12)]
    assert tight.acknowledge("m", "display")["lag_bytes"] >= 1000
    with redis.Redis.from_url(place["redis"]) if "redis" in place else nullcontext() as link:
        for _ in range(2 * bool(link)):  # the second time, under a name that has been used
            link.xgroup_create(key := Keys("m")["decisions"], "group", 0)
            sent.append(collect(tight, "m", tight.send("m", PROFILE))[0]["id"])
            link.xreadgroup("group", "c", {key: ">"}, noack=True)
            assert len(tight.readers("m")) == 2
            link.xgroup_destroy(key, "group")
    sent += send_until_refused(tight, "display")
    got = read(tight, reader="display")
    assert len(sent) > 12 + 2 * bool(link) and got == sent[-len(got) :] and sent[10] in got


@only_on("redis")
def test_acknowledging_keeps_a_group_in_step(module_redis, client, model):
    def group():
        [info] = module_redis.call("XINFO GROUPS", key)
        return info["last-delivered-id"].decode(), info["pending"], info["lag"]

    key, cursors = Keys(model)["decisions"], []
    for _ in range(8):
        collect(client, model, client.send(model, PROFILE))
        cursors.append(client.cursor(model))
    client.acknowledge(model, "r")
    assert group()[1:] == (0, 8)
    client.acknowledge(model, "r", cursors[0])
    assert group() == (cursors[0], 0, 7)
    module_redis.call("XREADGROUP", "GROUP", "r", "c", "COUNT", 3, "STREAMS", key, ">")
    module_redis.call("XACK", key, "r", *cursors[2:4])
    client.acknowledge(model, "r", cursors[1])
    assert group() == (cursors[3], 0, 4)
    client.acknowledge(model, "r", cursors[6])
    assert group() == (cursors[6], 0, 1)

    module_redis.call("XGROUP", "CREATE", key, "team/a", "$")
    client.remove_reader(model, "team/a")
    assert [reader["name"] for reader in client.readers(model)] == ["r"]


def test_a_reader_that_is_connected_or_active_does_not_expire(
    request, server, client, model, backend
):
    def wait(source, reader):
        with source:
            list(source.decisions(model, reader=reader, idle_seconds=1.6))
            return reader in [each["name"] for each in source.readers(model)]

    def poll(store):
        for _ in range(8):
            store.call("XREADGROUP", "GROUP", "group", "c", "STREAMS", Keys(model)["decisions"], 0)
            time.sleep(0.2)
        return "group" in [each["name"] for each in client.readers(model)]

    jobs = {"http": partial(wait, Client(server.url), "http")}
    if backend == "redis":
        store = request.getfixturevalue("module_redis")
        jobs |= {
            "direct": partial(wait, RedisStream(store.url), "direct"),
            "group": partial(poll, store),
        }

    def run(reader):
        client.acknowledge(model, reader, expire_seconds=1)
        return jobs[reader]()

    client.acknowledge(model, "silent", expire_seconds=1)
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(run, jobs))
    assert "silent" not in [each["name"] for each in client.readers(model)]


def test_the_read_key_moves_a_reader_but_cannot_make_or_remove_one(tmp_path):
    write, only_read = "write-key-0123456789", "read-key-01234567890"
    with (
        running(Config(port=0, data_dir=tmp_path, api_key=write, read_key=only_read)) as server,
        Client(server.url, api_key=write) as writer,
        Client(server.url, api_key=only_read) as client,
    ):
        writer.create("m")
        writer.acknowledge("m", "r")
        sent = writer.send("m", PROFILE)
        assert wait_until(lambda: read(client, reader="r")) == sent
        assert read(client, reader="r") == []
        for refused in (lambda: read(client, reader="new"), lambda: client.remove_reader("m", "r")):
            with pytest.raises(Forbidden):
                refused()
