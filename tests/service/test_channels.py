"""Channels and vectors through each interface, held against the library."""

import json
from typing import NamedTuple

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from echosphere_client import Client, RedisStream
from echosphere_client.echoes import gather
from echosphere_client.errors import BacklogFull, BadInput
from echosphere_client.submission import Submission
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.commands import read_decisions, refusal, run
from tests.support.decisions import assert_same, collect
from tests.support.fixtures import only_on
from tests.support.servers import wait_until

RADAR = Simulator(classes=3, cells=32, channels=2)
IDS = list("abcdef")


class Case(NamedTuple):
    trained: Recognizer
    known: np.ndarray
    labels: np.ndarray
    fresh: np.ndarray
    misfit: np.ndarray  # sound echoes of another shape
    cause: str  # for which those are refused


@pytest.fixture(scope="module")
def channels():
    known, fresh = RADAR.echoes(150), RADAR.echoes(6, seed=1).profiles
    trained = Recognizer().fit(known.profiles, known.labels)
    return Case(trained, known.profiles, known.labels, fresh, fresh[:, 0], "1 channel")


@pytest.fixture(scope="module")
def vectors():
    """Their classes differ by less than float16 could hold beside the first value."""
    rng, labels = np.random.default_rng(0), np.arange(156) % 3
    values = np.array([[-900, 1, 0], [-901, -1, 0], [-900, 0, -1]])[labels]
    values = (values + rng.normal(0, 0.1, values.shape)).astype(np.float32)
    values[-1] = 0
    trained = Recognizer(features="vector").fit(values[:150], labels[:150].astype(str))
    return Case(
        trained, values[:150], labels[:150].astype(str), values[150:], values[150:, :1], "3"
    )


@pytest.fixture(scope="module", params=["channels", "vectors"])
def case(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def trained(case):
    return case.trained


def as_json(profiles):
    parts = {"imaginary": profiles.imag.tolist()} if np.iscomplexobj(profiles) else {}
    return {"profiles": profiles.real.tolist(), **parts}


def as_stored(profiles):
    return np.abs(profiles) if np.iscomplexobj(profiles) else profiles


def exported(client, name):
    return Recognizer.from_bytes(client.export_model(name))


def enqueue(server, name, *entries):
    """As a producer does that nothing checks."""
    replica = server.service.replica(name)
    replica.storage.queues.enqueue(replica.stored, Submission([(0, each) for each in entries]))


def test_rest_learns_and_decides_as_the_library_does(client, http, name, case):
    client.create(name, features=case.trained.settings.features)
    client.learn(name, case.known, case.labels)
    expected = case.trained.recognize(case.fresh, top=2)
    assert_same(client.predict(name, case.fresh, top=2).rows(), expected)
    answer = http.post(f"/v1/models/{name}/predict", json=as_json(case.fresh) | {"top": 2})
    assert_same(answer.json()["decisions"], expected)
    for call in (client.predict, client.send):
        with pytest.raises(BadInput, match=case.cause) as refused:
            call(name, case.misfit)
        assert "cell_metres" not in str(refused.value)
    client.delete(name)


def test_the_stream_decides_and_every_kind_of_label_teaches(request, backend, client, model, case):
    if backend == "redis":
        with RedisStream(request.getfixturevalue("module_redis").url) as stream:
            stream.send(model, case.fresh, tracks="t", ids=IDS)
    else:
        client.send(model, case.fresh, tracks="t", ids=IDS)
    assert_same(collect(client, model, IDS), case.trained.recognize(case.fresh, tracks=["t"] * 6))
    call = client.label(model, ["late"], ids=["b"])["version"]
    client.undo(model)
    client.redo(model, call)
    client.send(model, case.fresh[-1:], labels="early")
    wait_until(lambda: len(client.describe(model)["classes"]) == 5)
    served, exact = exported(client, model), np.isrealobj(case.fresh)
    np.testing.assert_allclose(
        served.samples("late").magnitudes, as_stored(case.fresh[1:2]), rtol=0 if exact else 1e-3
    )
    np.testing.assert_array_equal(served.samples("early").magnitudes, as_stored(case.fresh[-1:]))


def test_another_shape_is_a_dead_letter_that_can_be_replayed(server, client, model, case):
    misfit = gather(case.misfit[:2], ids=["x", "y"]).fields()
    listed = {b"json": json.dumps(as_json(case.fresh[1:2]) | {"ids": ["b"]}).encode()}
    enqueue(server, model, gather(case.fresh[:1], ids="a").fields(), misfit, listed)
    assert_same(collect(client, model, ["a", "b"]), case.trained.recognize(case.fresh[:2]))
    [letter] = client.dead_letters(model)
    assert letter["ids"] == ["x", "y"] and case.cause in letter["reason"]
    other = Recognizer(features=case.trained.settings.features).fit(case.misfit, list("pqpqpq"))
    client.import_model(model, other.to_bytes())
    client.replay_dead_letters(model)
    assert_same(collect(client, model, ["x", "y"]), other.recognize(case.misfit[:2]))


@only_on("sqlite")
def test_explain_takes_an_echo_or_its_id(client, model, case):
    expected = case.trained.explain(case.fresh[0])
    found = client.explain(model, case.fresh[0])
    np.testing.assert_allclose(found["stored"], expected["stored"], atol=1e-4)
    client.predict(model, case.fresh, ids=IDS)
    recent = client.explain(model, id="a")
    np.testing.assert_allclose(recent["profile"], expected["profile"], atol=1e-3)
    assert found["nearest"] == recent["nearest"] == expected["nearest"]


@only_on("sqlite")
def test_a_stranger_is_offered_as_a_group_and_can_be_named(client, model, case):
    # Known echoes, but for their signs or for the ratio of their channels.
    strangers = case.known[:30:3] * (-1 if case.known.ndim == 2 else np.array([[1], [30]]))
    client.predict(model, strangers, tracks="stranger")
    [group] = client.unknowns(model)["groups"]
    assert group["tracks"] == ["stranger"]
    client.enrol(model, group["group"], "new")
    assert set(client.predict(model, strangers).nearest) == {"new"}


@only_on("sqlite")
def test_the_commands_read_a_file_as_its_model_needs(server, client, name, case, tmp_path):
    known, fresh, model = (tmp_path / each for each in ("known.npz", "fresh.npy", "a.model"))
    np.savez(known, profiles=case.known, labels=case.labels)
    np.save(fresh, case.fresh)
    is_cube, url = case.known.ndim == 3, ("--url", server.url)
    axis = ("--channel-axis", 1) if is_cube else ()
    settings = () if is_cube else ("--set", "features=vector")
    assert "--set features=vector" in refusal("train", known, "--out", model, "--values", "vector")
    run("train", known, "--out", model, *axis, *settings)
    run("models", "create", name, *settings, *url)
    run("models", "learn", name, known, *axis, *url)
    run("predict", model, fresh, "--out", tmp_path / "direct.csv")
    run("replay", fresh, "--model", name, "--out", tmp_path / "streamed.csv", *url)
    expected = case.trained.recognize(case.fresh)
    for written in ("direct.csv", "streamed.csv"):
        scores = [float(row["score"]) for row in read_decisions(tmp_path / written)]
        np.testing.assert_allclose(scores, expected.score, rtol=1e-4, atol=1e-3)
    for source in ((model,), (name, *url)):
        assert expected.nearest[1] in run("explain", *source, fresh, "--row", 1).out.split(",")[0]
    shown = run("inspect", fresh, "--model", model, "--plot", tmp_path / "plot.svg").out
    assert ("× 2 channels × 32 cells" if is_cube else "as they are") in shown
    assert "unusable" not in shown and ("dB" in (tmp_path / "plot.svg").read_text()) == is_cube
    np.save(fresh, np.tile(case.misfit, 1 if is_cube else 2))
    assert ("--channel-axis" if is_cube else "3 are expected") in refusal("predict", model, fresh)
    client.delete(name)


@only_on("sqlite")
@pytest.mark.parametrize("case", ["channels"], indirect=True)
def test_long_windows_with_channels(client, model, trained):
    windows = RADAR.windows([2, 0, 1], 300).profiles
    found, expected = client.detect(model, windows), trained.detect(windows)
    assert found.row.tolist() == expected.row.tolist() == [0, 0, 2]
    assert_same(found.decisions.rows(), expected.decisions)


@only_on("sqlite")
@pytest.mark.parametrize("case", ["channels"], indirect=True)
def test_a_malformed_body_names_its_fault(http, model):
    def refused(query="", **body):
        answer = http.post(f"/v1/models/{model}/predict?{query}", **body)
        assert answer.status_code in (413, 422)
        return answer.json()["detail"]

    cells = [1.0] * 32
    for second, cause in [
        ([cells, cells[1:]], "all of the same length"),
        ([], "one or more channels"),
        ([cells] * 3, "3x32 cells, not 2x32"),
        (cells, "every row is a list of such lists"),
    ]:
        detail = refused(json={"profiles": [[cells, cells], second]})
        assert detail.startswith("row 1: ") and cause in detail
    assert "for raw values" in refused("channels=2", json={"profiles": [cells * 2]})
    raw = {"content": bytes(256), "headers": {"Content-Type": "application/octet-stream"}}
    assert "1 or more" in refused("channels=0", **raw)
    assert "limited to 16" in refused("channels=32", **raw)
    assert "whole rows of 3 channels" in refused("channels=3", **raw)


def test_full_dead_letters_refuse_only_another_number_of_channels(own_redis, channels):
    config = Config(port=0, redis=own_redis.url, dead_letter_bytes=1000)
    with (
        running(config) as server,
        Client(server.url) as client,
        RedisStream(own_redis.url, patience=0) as stream,
    ):
        client.import_model("m", channels.trained.to_bytes())
        stream.send("m", channels.misfit)
        wait_until(lambda: client.dead_letters("m"))
        with pytest.raises(BacklogFull, match="3x32 cells"):
            stream.send("m", channels.fresh[:, [0, 1, 0]])
        assert len(collect(client, "m", stream.send("m", channels.fresh))) == 6
