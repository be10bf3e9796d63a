"""Named readers, over HTTP and as consumer groups on Redis."""

import asyncio
from contextlib import aclosing, closing

import numpy as np
import pytest

from echosphere_client import AsyncClient, AsyncRedisStream, Client, RedisStream
from echosphere_client.errors import BacklogFull, BadInput, Forbidden, ReaderNotFound
from echosphere_client.keys import Keys
from echosphere_service.config import Config
from echosphere_service.server import running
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
