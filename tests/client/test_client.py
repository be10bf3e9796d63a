import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

import echosphere_client
from echosphere_client import AsyncClient, AsyncRedisStream, Client, RedisStream, errors
from echosphere_client.keys import Keys
from tests.support.decisions import assert_same, collect
from tests.support.fixtures import only_on
from tests.support.servers import free_port

pytestmark = [only_on("redis"), pytest.mark.usefixtures("backend")]

PROFILE = np.arange(64.0)


def test_the_exported_names_load_nothing_heavy():
    exported = "AsyncClient AsyncRedisStream Client Decisions Detections RedisStream ServiceError"
    assert echosphere_client.__all__ == exported.split()
    program = "import sys; from echosphere_client import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "httpx" in loaded and not {"numba", "scipy", "sklearn", "echosphere"} & set(loaded)


def test_arrays_go_in_and_come_out(client, model, trained, radar):
    looks = radar.tracks(2, 3)
    decisions = client.predict(model, looks.profiles, tracks=looks.tracks, ids=np.arange(6), top=2)
    expected = trained.recognize(looks.profiles, tracks=looks.tracks, top=2)
    assert decisions.ids == [*"012345"] and decisions.score.dtype == np.float32
    np.testing.assert_array_equal(decisions.tracks, looks.tracks)
    np.testing.assert_array_equal(
        decisions.label, np.where(expected.rejected, None, expected.nearest)
    )
    for name in ("nearest", "rejected", "track_nearest", "track_state", "top_labels"):
        np.testing.assert_array_equal(getattr(decisions, name), getattr(expected, name))
    for name in ("score", "p_value", "aspect", "snr_db", "track_score", "top_scores"):
        np.testing.assert_allclose(getattr(decisions, name), getattr(expected, name), atol=1e-4)
    plain = client.predict(model, PROFILE)
    assert plain.tracks is plain.track_state is plain.top_labels is None


@pytest.mark.parametrize("dtype", [">f4", "f2", "u2", "i8", ">c8"])
def test_any_numeric_layout_gives_the_same_answer(client, model, trained, dtype):
    profiles = np.asfortranarray([PROFILE, PROFILE[::-1] ** 1.5 // 1], dtype)
    assert_same(client.predict(model, profiles).rows(), trained.recognize(profiles))


def test_bad_input_raises_a_typed_error_with_its_row(client, model):
    for arguments, cause, row in [
        (([PROFILE, PROFILE * np.nan],), "NaN", 1),
        (([PROFILE, PROFILE], [0, np.inf]), "aspect", 1),
        (([PROFILE, PROFILE], None, ["a", 1.5]), "text or integers", 1),
        (([PROFILE, PROFILE[1:]],), "differ in length", None),
        (([PROFILE], [1, 2]), "2 aspects for 1 profiles", None),
        (("text",), "must be numbers", None),
    ]:
        with pytest.raises(errors.BadInput, match=cause) as raised:
            client.predict(model, *arguments)
        assert raised.value.row == row
    with pytest.raises(errors.BadInput, match="model name"):
        client.describe("../other")
    nobody = Client(f"http://127.0.0.1:{free_port()}", patience=0.1)
    with nobody, pytest.raises(errors.Unavailable, match="no answer"):
        nobody.models()


def test_a_write_whose_answer_was_lost_is_not_doubled(server, model, monkeypatch):
    send, sent = httpx.Client.send, []

    def losing_every_other_answer(http, request, **keywords):
        response = send(http, request, **keywords)
        sent.append(request)
        if len(sent) % 2:
            raise httpx.ReadError("lost")
        return response

    with Client(server.url) as client:
        with monkeypatch.context() as patch:
            patch.setattr(httpx.Client, "send", losing_every_other_answer)
            assert client.learn(model, PROFILE, "x")["version"] == 2
            ids = client.send(model, PROFILE) + client.send(model, PROFILE)
        collect(client, model, ids)
        assert len(sent) == 6 and client.describe(model)["version"] == 2
        assert sum(map(len, client.decisions(model, idle_seconds=0.1))) == 2


def test_threads_share_a_producer_and_a_few_keys(module_redis, model):
    with RedisStream(module_redis.url) as stream, ThreadPoolExecutor(4) as pool:
        ids = [x for [x] in pool.map(lambda at: stream.send(model, PROFILE + at), range(200))]
        assert len(collect(stream, model, ids)) == len(set(ids)) == 200
    assert 1 <= len(module_redis.call("KEYS", Keys(model)["sent:*"])) <= 4


def test_a_producer_follows_a_model_that_is_made_again(module_redis, client, name):
    with RedisStream(f"{module_redis.url}?protocol=3&decode_responses=true") as stream:
        for partitions in (4, 1):
            client.create(name, partitions=partitions)
            collect(stream, name, stream.send(name, [PROFILE] * 8, tracks=range(8)))
            client.delete(name)


def test_the_async_clients_do_the_same(server, module_redis, model, trained, radar):
    profiles = radar.echoes(3000, seed=1).profiles  # several entries, and several chunks

    async def round_trip(source):
        async with source:
            after, rows = await source.cursor(model), {}
            ids = await source.send(model, profiles)
            async for batch in source.decisions(model, after, idle_seconds=60):
                rows |= dict(zip(batch.ids, batch.rows(), strict=True))
                if len(rows) == len(ids):
                    break
        return [rows[each] for each in ids]

    async def run():
        async with AsyncClient(server.url) as client:
            with pytest.raises(errors.ModelNotFound):
                await client.describe("absent")
            predicted = (await client.predict(model, profiles)).rows()
        sources = AsyncClient(server.url), AsyncRedisStream(module_redis.url)
        return predicted, *[await round_trip(source) for source in sources]

    for rows in asyncio.run(run()):
        assert_same(rows, trained.recognize(profiles))
