"""Decisions as server-sent events."""

import asyncio
import json
import socket
from contextlib import ExitStack

import numpy as np
import pytest

from echosphere_client import AsyncClient, Client, RedisStream
from echosphere_client.errors import CursorExpired, ModelNotFound
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.decisions import collect
from tests.support.fixtures import only_on
from tests.support.servers import Served, wait_until

PROFILE = np.arange(64.0)


def decide(client, model, *ids):
    for echo in ids:
        after = client.cursor(model)
        collect(client, model, client.send(model, PROFILE, ids=echo, times=7), after)


def events(http, model, query="", **headers):
    text = http.get(f"/v1/models/{model}/decisions?idle_seconds=0{query}", headers=headers).text
    blocks = [dict(line.split(": ", 1) for line in b.split("\n")) for b in text.split("\n\n")[:-1]]
    return [
        (block["id"], json.loads(block["data"])) for block in blocks if {"id", "data"} <= {*block}
    ]


def test_events_are_shaped_like_predict_and_resume(client, http, model):
    decide(client, model, "a", "b", "c")
    first, *rest = events(http, model)
    predicted = {"profiles": [PROFILE.tolist()], "ids": ["a"], "times": [7]}
    answer = http.post(f"/v1/models/{model}/predict", json=predicted).json()
    assert first[1] == answer | {"decisions": [pytest.approx(answer["decisions"][0], abs=1e-4)]}
    assert events(http, model, f"&after={first[0]}") == rest and len(rest) == 2
    assert events(http, model, "&after=now", **{"Last-Event-ID": first[0]}) == rest
    assert events(http, model, "&after=now") == []
    assert events(http, model, "&limit=1") == [first]
    ending = http.get(f"/v1/models/{model}/decisions?idle_seconds=0").text.split("\n\n")[-2]
    assert ending == f'event: idle\ndata: {{"cursor": "{rest[-1][0]}"}}'


def test_a_reader_is_told_when_its_cursor_is_gone(place):
    config = Config(port=0, decision_bytes=500, **place)
    with running(config) as server, Client(server.url) as client:
        client.create("m")
        start = client.cursor("m")
        decide(client, "m", *"abcdefgh")
        with RedisStream(place["redis"]) if "redis" in place else Client(server.url) as reader:
            with pytest.raises(CursorExpired, match="no longer kept"):
                next(reader.decisions("m", start))
            assert [*reader.decisions("m", idle_seconds=0)][-1].ids == ["h"]
            live = reader.decisions("m", reader.cursor("m"))
            decide(client, "m", "i")
            end = next(live).cursor
            client.delete("m")
            with pytest.raises(ModelNotFound):
                next(live)
            client.create("m")
            with pytest.raises(CursorExpired, match="deleted"):
                next(reader.decisions("m", end))


@only_on("redis")
def test_many_listeners_share_one_reader(server, module_redis, client, model):
    decide(client, model, "first")

    async def listen():
        clients = [AsyncClient(server.url) for _ in range(3)]
        streams = [each.decisions(model) for each in clients for _ in range(40)]
        for stream in streams:
            assert (await anext(stream)).ids == ["first"]
        await clients[0].send(model, PROFILE, ids="second")
        assert [(await anext(stream)).ids for stream in streams] == [["second"]] * 120
        blocked = module_redis.call("INFO", "clients")["blocked_clients"]
        for closing in (*(s.aclose() for s in streams), *(each.close() for each in clients)):
            await closing
        return blocked

    assert asyncio.run(listen()) < 20


def test_event_streams_are_limited(tmp_path):
    config = Config(port=0, data_dir=tmp_path, max_event_streams=1)
    with running(config) as server, Client(server.url) as client:
        client.create("m")
        with client._http.stream("GET", "/v1/models/m/decisions"):
            assert "limited to 1 event streams" in client._http.get("/v1/models/m/decisions").text
        assert list(client.decisions("m", idle_seconds=0)) == []


@only_on("sqlite")
def test_listeners_that_never_read_hold_little_memory(backend, tmp_path):
    with Served(tmp_path) as server, Client(server.url) as client, ExitStack() as sockets:
        client.create("m")
        for _ in range(3):
            client.send("m", np.tile(PROFILE[:8], (50_000, 1)))
        wait_until(lambda: not client.describe("m")["backlog"])
        before = server.resident_bytes()
        for _ in range(20):
            listener = sockets.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            listener.sendall(b"GET /v1/models/m/decisions HTTP/1.1\r\nHost: localhost\r\n\r\n")
            listener.recv(1)
        assert sum(map(len, client.decisions("m", idle_seconds=0))) == 150_000
        assert server.resident_bytes() - before < 100 << 20
