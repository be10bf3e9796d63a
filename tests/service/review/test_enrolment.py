from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from benchmarks.enrolment import both_halves
from echosphere_client import Client
from echosphere_client.errors import BadInput, Conflict, Forbidden, Unauthorized
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.console import (
    KNOWN,
    OTHER_STRANGER,
    RADAR,
    STRANGER,
    fly,
    gauge,
    samples,
    share_named,
)
from tests.support.fixtures import only_on
from tests.support.servers import wait_until


def test_a_named_group_becomes_a_class_and_can_be_undone(client, http, model):
    def paced():
        return http.get(f"/v1/models/{model}/unknowns?paced=true").json()["groups"]

    before = samples(client, model)
    fly(client, model, KNOWN[0], "known")
    fly(client, model, STRANGER, "S1")
    fly(client, model, STRANGER, "S2", looks=50, seed=1)
    fly(client, model, OTHER_STRANGER, "O1")
    larger, smaller = client.unknowns(model)["groups"]
    assert (larger["tracks"], smaller["tracks"]) == (["S1", "S2"], ["O1"])

    answer = client.enrol(model, larger["group"], "drone")
    assert answer["learned"] == larger["echoes"] == len(larger["ids"])
    assert [group["tracks"] for group in paced()] == [["O1"]]
    assert share_named(fly(client, model, STRANGER, "S3", seed=2), "drone") > 0.9
    assert client.status(model)["score"]["echoes"] == 0
    with pytest.raises(Conflict, match="named already"):
        client.enrol(model, larger["group"], "glider")

    client.undo(model, answer["version"])
    assert samples(client, model) == before
    assert share_named(fly(client, model, STRANGER, "S4", seed=3), None) > 0.7
    assert {"S1", "S2"} <= set(client.unknowns(model)["groups"][0]["tracks"])


@only_on("sqlite")
def test_echoes_that_the_model_has_since_learned_to_name_are_not_offered(client, model):
    fly(client, model, STRANGER, "S1")
    assert client.unknowns(model)["groups"]
    taught = RADAR.echoes(800, labels=STRANGER, seed=9)
    client.learn(model, taught.profiles, taught.labels, taught.aspects)
    assert client.unknowns(model)["groups"] == []


def test_a_group_of_a_deleted_model_does_not_name_its_successors_echoes(client, model, aircraft):
    fly(client, model, STRANGER, "S1")
    [group] = client.unknowns(model)["groups"]
    client.delete(model)
    client.import_model(model, aircraft.to_bytes())
    assert client.unknowns(model)["groups"] == []
    fly(client, model, OTHER_STRANGER, "S1")
    for token in (group["group"], group["group"][:-8], "", "歼"):
        with pytest.raises(BadInput, match="not a group that this model has offered"):
            client.enrol(model, token, "drone")


def test_two_workers_share_echoes_labels_and_figures(own_redis, aircraft):
    config = Config(port=0, redis=own_redis.url)
    with (
        running(config) as one,
        running(config) as two,
        Client(one.url) as first,
        Client(two.url) as second,
        ThreadPoolExecutor(2) as pool,
    ):
        first.import_model("shared", aircraft.to_bytes())
        seen = RADAR.tracks(1, 80, labels=STRANGER)
        first.predict("shared", seen.profiles[:40], tracks="S1")
        second.predict("shared", seen.profiles[40:], tracks="S1", min_version=1)
        for number in range(8):
            fly(first, "shared", KNOWN[0], f"K{number}", looks=10, seed=number)
        wait_until(lambda: second.status("shared")["drift"]["echoes"] == 160)
        [group] = first.unknowns("shared")["groups"]
        assert second.unknowns("shared")["groups"] == [group]
        assert group["echoes"] > 70

        tracks = [f"K{number}" for number in range(8)]
        answers = pool.map(lambda it: it.label("shared", KNOWN[0], tracks=tracks), (first, second))
        assert sorted(answer["learned"] for answer in answers) == [0, 80]
        version = second.enrol("shared", group["group"], "drone")["version"]
        assert first.undo("shared")["undone"] == version
        assert "drone" not in samples(second, "shared")
        for server in (one, two):
            with httpx.Client(base_url=server.url) as http:
                assert gauge(http, "drift", "shared") == 1
                assert gauge(http, "running_accuracy", "shared") > 0.8


def test_echoes_and_labels_survive_a_restart(place, aircraft):
    with running(Config(port=0, **place)) as server, Client(server.url) as client:
        client.import_model("kept", aircraft.to_bytes())
        fly(client, "kept", STRANGER, "S1")
        client.enrol("kept", client.unknowns("kept")["groups"][0]["group"], "drone")
    with running(Config(port=0, **place)) as server, Client(server.url) as client:
        assert client.undo("kept")["removed"] > 0
        assert client.label("kept", "glider", tracks="S1")["learned"] == 60


def test_reading_needs_a_key_and_teaching_the_write_key(tmp_path):
    config = Config(port=0, data_dir=tmp_path, api_key="w" * 16, read_key="r" * 16)
    with (
        running(config) as server,
        Client(server.url, api_key="w" * 16) as writer,
        Client(server.url, api_key="r" * 16) as reader,
        Client(server.url) as nobody,
    ):
        writer.create("guarded")
        for read in ("status", "unknowns"):
            assert getattr(reader, read)("guarded")["version"] == 0
            with pytest.raises(Unauthorized):
                getattr(nobody, read)("guarded")
        assert httpx.get(f"{server.url}/v1/models/guarded/live").status_code == 401
        with pytest.raises(Forbidden):
            reader.label("guarded", "a", ids="1")
        with pytest.raises(Forbidden):
            reader.undo("guarded")


@only_on("sqlite")
def test_three_vehicles_left_out_of_training(client, data_dir):
    outcome = both_halves(client)
    assert outcome.purity >= 80
    assert outcome.offered >= 50
    assert outcome.new >= 60
    assert outcome.old >= outcome.old_if_trained - 1
