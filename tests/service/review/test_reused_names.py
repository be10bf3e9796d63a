"""A label reaches the echo that it means or reports it missing, though names come back."""

import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client import Client
from echosphere_client.echoes import gather
from echosphere_client.errors import Forbidden, Unavailable
from echosphere_client.keys import Keys, partition_of
from echosphere_client.submission import Submission
from echosphere_service.config import Config
from echosphere_service.review.recent.recorder import Recorder
from echosphere_service.runtime.service import open_storage
from echosphere_service.server import running
from tests.support.decisions import collect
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


def put(server, name, partition, profiles, **columns):
    """Past the checks that HTTP makes, and onto the partition given."""
    replica, fields = server.service.replica(name), gather(profiles, **columns).fields()
    replica.storage.queues.enqueue(replica.stored, Submission([(partition, fields)]))


def test_an_id_that_one_send_uses_twice_means_its_later_row(client, empty):
    ids, profiles = list(range(40)), np.concatenate([echoes_of(1, 40), echoes_of(2, 40)])
    client.send(empty, profiles, tracks=list(range(80)), ids=2 * ids)
    assert client.label(empty, "B", ids=ids)["learned"] == 40
    assert peaks_learned(client, empty) == {2}


@pytest.fixture
def held_up(server, monkeypatch):
    """Partition 3 is not read until this is cleared."""
    queues, holding = server.service.storage.queues, [3]
    read = queues.read

    def read_others(*arguments):
        return {at: entries for at, entries in read(*arguments).items() if at not in holding}

    monkeypatch.setattr(queues, "read", read_others)
    return holding


@pytest.mark.parametrize("flood", [False, True])
def test_an_older_echo_that_is_decided_later_stays_the_older(
    server, client, held_up, empty, flood, monkeypatch
):
    storage = server.service.storage
    monkeypatch.setattr(storage, "capacity", replace(storage.capacity, recent_bytes=1 << 16))
    put(server, empty, 3, echoes_of(1, 1), ids="x")
    put(server, empty, 0, echoes_of(2, 1), ids="x")
    collect(client, empty, ["x"])
    for _ in range(3 * flood):  # the newer echo leaves the store before the older one enters it
        client.predict(empty, echoes_of(3, 200), tracks="other")
    held_up.clear()
    assert client.label(empty, "B", ids="x")["missing"] == ["x"] * flood
    assert flood or peaks_learned(client, empty) == {2}


def test_an_echo_that_is_accepted_after_the_call_is_not_meant(
    server, client, held_up, empty, monkeypatch
):
    queues = server.service.storage.queues
    waiting = queues.waiting

    def reuse_the_id(model):
        found = waiting(model)
        if held_up:
            time.sleep(0.002)
            put(server, empty, 3, echoes_of(2, 1), ids="x")
            held_up.clear()
        return found

    put(server, empty, 3, echoes_of(1, 1), ids="x")
    monkeypatch.setattr(queues, "waiting", reuse_the_id)
    assert client.label(empty, "A", ids="x")["learned"] == 1
    assert peaks_learned(client, empty) == {1}


def test_a_name_whose_newer_echo_is_a_dead_letter_is_missing(server, client, empty):
    client.configure(empty, track_idle_seconds=0.05)
    client.send(empty, echoes_of(1, 3), ids=[*"abc"], tracks=[*"ABC"])
    time.sleep(0.06)
    replica, junk = server.service.replica(empty), {b"id": b"b", b"track": b"B", b"junk": b""}
    entries = [(partition_of("A", 4), gather(np.zeros(CELLS), ids="a", tracks="A").fields())]
    entries.append((partition_of("B", 4), junk))
    replica.storage.queues.enqueue(replica.stored, Submission(entries))
    assert client.label(empty, "X", ids=[*"abc"])["missing"] == [*"ab"]
    assert client.label(empty, "X", tracks=[*"ABC"])["missing"] == [*"AB"]


@only_on("redis")
def test_plain_producers_are_ordered_to_the_millisecond(module_redis, client, empty):
    now = int(time.time() * 1000) - 100
    entries = [
        (1, 0, "x", 1),
        (0, 5, "x", 2),
        (2, 0, "y", 1),
        (2, 0, "y", 2),
        (2, 9, "z", 1),
        (3, 9, "z", 1),
    ]
    for partition, milliseconds, id, peak in entries:
        fields = "id", id, "profiles", (echoes_of(peak, 1) ** ord(id)).tobytes()
        module_redis.call("XADD", Keys(empty).queue(partition), f"{now + milliseconds}-*", *fields)
    assert client.label(empty, "B", ids=[*"xyz"])["missing"] == ["z"]
    assert peaks_learned(client, empty) == {2}


def test_the_read_key_brings_no_echo_that_a_label_could_reach(place):
    config = Config(port=0, api_key="w" * 16, read_key="r" * 16, **place)
    with (
        running(config) as server,
        Client(server.url, api_key="w" * 16) as operator,
        Client(server.url, api_key="r" * 16) as caller,
    ):
        operator.create("m")
        operator.acknowledge("m", "display")
        collect(operator, "m", operator.send("m", echoes_of(1, 2), tracks="T7", ids=[*"ab"]))
        caller.predict("m", echoes_of(2, 3), tracks="T7", ids=[*"abc"])
        assert operator.label("m", "A", tracks="T7")["learned"] == 2
        assert operator.label("m", "B", ids=[*"abc"])["missing"] == ["c"]
        assert peaks_learned(operator, "m") == {1}

        end = caller.cursor("m")
        for skip in (
            lambda: caller.acknowledge("m", "display", "now"),
            lambda: caller.acknowledge("m", "display", end),
            lambda: list(caller.decisions("m", end, reader="display", idle_seconds=0)),
        ):
            with pytest.raises(Forbidden, match="may not skip any"):
                skip()
        assert [b.ids for b in caller.decisions("m", reader="display", idle_seconds=0)] == [[*"ab"]]
        assert operator.readers("m")[0]["lag_bytes"] == 0


@only_on("sqlite")
def test_a_predict_call_does_not_cut_a_live_track_in_two(client, empty):
    client.send(empty, echoes_of(1, 5), tracks="T")
    client.predict(empty, echoes_of(2, 3), tracks="T")
    client.send(empty, echoes_of(3, 2), tracks="T")
    assert client.label(empty, "B", tracks="T")["learned"] == 7
    assert peaks_learned(client, empty) == {1, 3}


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
    monkeypatch.setattr(Recorder, "choose", lambda *_: np.arange(0))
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
        patch.setattr(server.service.storage, "commit", refuse)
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
        second.predict("m", echoes_of(2, 1), ids="x")
        assert first.label("m", "B", ids="x")["learned"] == 1
        assert peaks_learned(first, "m") == {2}
