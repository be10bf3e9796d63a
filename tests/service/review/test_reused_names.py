"""A label reaches the echo that it means or reports it missing, though names come back."""

import time
from contextlib import closing

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client import Client
from echosphere_client.echoes import gather
from echosphere_client.errors import Unavailable
from echosphere_client.submission import Submission
from echosphere_service.config import Config
from echosphere_service.runtime.service import open_storage
from echosphere_service.server import running
from tests.support.fixtures import only_on

CELLS = 128


def echoes_of(peak, count):
    """Noise with one strong cell, which tells a sample's origin."""
    profiles = np.random.default_rng(peak).uniform(0.01, 0.5, (count, CELLS)).astype(np.float32)
    profiles[:, peak] = 1
    return profiles


def peaks_learned(client, name):
    samples = Recognizer.from_bytes(client.export_model(name)).samples()
    return set(samples.magnitudes.argmax(axis=1).tolist())


@pytest.fixture
def empty(client, name):
    client.create(name)
    yield name
    client.delete(name)


@pytest.mark.parametrize("call", ["send", "predict"])
def test_an_id_whose_newer_echo_was_sampled_away_is_missing(client, empty, call):
    decide, ids = getattr(client, call), list(range(3000))
    decide(empty, echoes_of(1, 3000), ids=ids)
    decide(empty, echoes_of(2, 20_000))
    decide(empty, echoes_of(3, 3000), ids=ids)
    answer = client.label(empty, "B", ids=ids)
    assert answer["missing"] and answer["learned"] + len(answer["missing"]) == 3000
    assert peaks_learned(client, empty) <= {3}


@only_on("sqlite")
def test_a_flood_of_other_ids_leaves_an_echo_to_be_labelled(client, empty):
    client.predict(empty, echoes_of(1, 100), ids=[f"mine-{n}" for n in range(100)])
    client.predict(empty, echoes_of(2, 40_000), ids=[f"other-{n}" for n in range(40_000)])
    assert client.label(empty, "A", ids=[f"mine-{n}" for n in range(100)])["learned"] == 100


@only_on("sqlite")
def test_a_track_in_two_predict_calls_is_two_targets(client, empty):
    client.predict(empty, echoes_of(1, 5), tracks="T")
    client.predict(empty, echoes_of(2, 3), tracks="T")
    assert client.label(empty, "B", tracks="T")["learned"] == 3
    assert peaks_learned(client, empty) == {2}


@only_on("sqlite")
def test_a_track_that_came_back_unkept_is_missing(server, client, empty, monkeypatch):
    client.configure(empty, track_idle_seconds=0.05)
    client.send(empty, echoes_of(1, 5), tracks="T")
    assert client.label(empty, "A", tracks="other")["missing"]  # which waits for the stream
    time.sleep(0.1)
    monkeypatch.setattr("echosphere_service.review.tap.Tap._allowed", lambda *_: 0)
    client.send(empty, echoes_of(2, 5), tracks="T")
    assert client.label(empty, "B", tracks="T")["missing"] == ["T"]


def test_a_track_that_expired_while_no_worker_ran_is_two_targets(place):
    config = Config(port=0, **place)
    with closing(open_storage(config)) as storage:
        model, _ = storage.models.create("m", b'{"track_idle_seconds": 0.05}', 1)
        for peak, count in ((1, 5), (2, 3)):
            fields = gather(echoes_of(peak, count), tracks="T").fields()
            storage.queues.enqueue(model, Submission([(0, fields)]))
            time.sleep(0.1)
    with running(config) as server, Client(server.url) as client:
        assert client.label("m", "B", tracks="T")["learned"] == 3
        assert peaks_learned(client, "m") == {2}


@only_on("sqlite")
def test_echoes_decided_in_an_outage_are_stored_after_it(server, client, empty, monkeypatch):
    def refuse(*_):
        raise Unavailable("out of reach")

    client.predict(empty, echoes_of(1, 1), ids="x")
    client.explain(empty, id="x")
    with monkeypatch.context() as patch, Client(server.url, patience=0) as hasty:
        patch.setattr(server.service.storage.journals, "append", refuse)
        client.predict(empty, echoes_of(2, 1), ids="x")
        with pytest.raises(Unavailable):
            hasty.label(empty, "B", ids="x")
    assert client.label(empty, "B", ids="x")["learned"] == 1
    assert peaks_learned(client, empty) == {2}


def test_the_newer_echo_may_be_with_another_worker(own_redis):
    config = Config(port=0, redis=own_redis.url)
    with (
        running(config) as one,
        running(config) as other,
        Client(one.url) as first,
        Client(other.url) as second,
    ):
        first.create("m")
        second.describe("m")
        first.predict("m", echoes_of(1, 1), ids="x")
        first.explain("m", id="x")
        second.predict("m", echoes_of(2, 1), ids="x")
        assert first.label("m", "B", ids="x")["learned"] == 1
        assert peaks_learned(first, "m") == {2}
