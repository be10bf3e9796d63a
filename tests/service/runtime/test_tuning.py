"""Tuning, explaining and rolling back a model that is in use."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client import AsyncClient, Client
from echosphere_client.errors import BadInput, Conflict
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.decisions import collect
from tests.support.fixtures import only_on


def test_two_workers_stream_on_through_tuning_and_a_rollback(own_redis, radar, trained):
    config, probes = Config(port=0, redis=own_redis.url), radar.echoes(400, seed=3).profiles
    with ExitStack() as stack:
        servers = [stack.enter_context(running(config)) for _ in range(2)]
        clients = [stack.enter_context(Client(server.url)) for server in servers]
        first, second = clients
        first.import_model("m", trained.to_bytes())
        sent, done = [], threading.Event()

        def produce():
            while not done.wait(0.02):
                tracks = [f"T{row % 8}" for row in range(16)]
                sent.extend(clients[len(sent) // 16 % 2].send("m", probes[:16], tracks=tracks))

        def decided(answer):
            one, other = (c.predict("m", probes, min_version=answer["version"]) for c in clients)
            np.testing.assert_allclose(one.score, other.score, atol=1e-6)
            return other

        producer = stack.enter_context(ThreadPoolExecutor(1)).submit(produce)
        stack.callback(done.set)
        before = decided({"version": 1})
        strict = decided(first.configure("m", false_reject_rate=0.2))
        assert strict.rejected.sum() > before.rejected.sum()
        assert strict.rejected[before.rejected].all()
        good = second.configure("m", false_reject_rate=0.05)
        assert good["changed"] == {"false_reject_rate": [0.2, 0.05]}
        np.testing.assert_array_equal(decided(good).rejected, before.rejected)

        wrong = radar.echoes(1000, seed=4)
        labels = np.roll(radar.names, 1)[np.searchsorted(radar.names, wrong.labels)]
        for turn, rows in enumerate(np.split(np.arange(1000), 20)):
            answer = clients[turn % 2].learn(
                "m", wrong.profiles[rows], labels[rows], wrong.aspects[rows]
            )
        assert (decided(answer).nearest != before.nearest).any()
        after = decided(first.rollback("m", good["version"]))
        np.testing.assert_allclose(after.score, before.score, rtol=0, atol=1e-6)
        np.testing.assert_array_equal(after.p_value, before.p_value)

        done.set()
        producer.result()
        assert len({row["version"] for row in collect(second, "m", sent)}) > 1
        assert not second.dead_letters("m")
        kinds = [update["kind"] for update in second.history("m")["updates"]]
        assert kinds == ["rollback", *["learn"] * 20, "configure", "configure", "import"]


def test_history_is_paged_and_a_rollback_can_be_rolled_back(client, model, radar, monkeypatch):
    monkeypatch.setattr("echosphere_service.replication.history._STEP_BYTES", 300)
    for seed in range(12):
        client.learn(model, radar.echoes(1, seed=seed).profiles, f"class-{seed}")
    page = client.history(model, limit=5, before=9)
    assert (page["version"], page["oldest"]) == (13, 0)
    assert [(u["version"], u["created"]) for u in page["updates"]] == [
        (version, [f"class-{version - 2}"]) for version in range(8, 3, -1)
    ]
    assert [update["version"] for update in client.history(model)["updates"]] == [*range(13, 0, -1)]
    assert len(Recognizer.from_bytes(client.export_model(model, 1)).classes_) == 3
    first = client.rollback(model, 0, key="once")
    assert client.rollback(model, 0, key="once") == first and first["version"] == 14
    assert client.describe(model)["classes"] == []
    client.rollback(model, 13)
    assert len(client.describe(model)["classes"]) == 15
    with pytest.raises(Conflict, match="versions 0 to 15, not 16"):
        client.rollback(model, 16)


@only_on("sqlite")
def test_the_trade_and_an_explanation_are_the_librarys(server, client, model, radar, trained):
    echo = radar.echoes(1, seed=5)
    profile, aspect = echo.profiles[0], float(echo.aspects[0])
    assert client.trade(model, [0.01, 0.2])["trade"] == trained.rejection_trade([0.01, 0.2])
    found, expected = client.explain(model, profile, aspect), trained.explain(profile, aspect)
    assert found["served"] is None and found["score"] == pytest.approx(expected["score"], abs=1e-5)
    assert [each["id"] for each in found["samples"]] == [each["id"] for each in expected["samples"]]

    async def by_id():
        async with AsyncClient(server.url) as other:
            await other.send(model, profile, aspect, ids="7")
            await other.configure(model, false_reject_rate=0.05)
            return await other.explain(model, id=7)

    recent = asyncio.run(by_id())
    assert recent["nearest"] == recent["served"]["nearest"] == found["nearest"]
    assert recent["score"] == pytest.approx(found["score"], rel=0.01, abs=0.01)


@only_on("sqlite")
def test_bad_calls_name_their_cause_and_change_nothing(client, model):
    for settings, cause in [
        ({"false_reject_rate": 2}, "false_reject_rate"),
        ({"colour": "red"}, "colour"),
        ({"cells": 32}, "cells"),
    ]:
        with pytest.raises(BadInput, match=cause):
            client.configure(model, **settings)
    with pytest.raises(BadInput):
        client.trade(model, [7])
    with pytest.raises(BadInput, match="cells"):
        client.explain(model, np.arange(9.0))
    with pytest.raises(BadInput, match="either a profile or the id"):
        client.explain(model)
    with pytest.raises(Conflict, match="no such echo"):
        client.explain(model, id="never sent")
    with pytest.raises(BadInput, match="model file"):
        client.import_model(model, client.export_model(model)[:-1])
    assert client.describe(model)["version"] == 1
