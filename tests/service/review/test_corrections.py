"""A label's record lasts as long as its samples, and a wrong label can be put right."""

from dataclasses import replace

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client.errors import BadInput, Conflict, SimilarLabel
from echosphere_service.storage.streams import TAUGHT
from tests.support.console import KNOWN, RADAR, STRANGER, fly, samples, stream
from tests.support.fixtures import only_on
from tests.support.servers import wait_until

PROBES = RADAR.echoes(100, seed=9).profiles


def learn_something(client, model):
    client.learn(model, RADAR.echoes(1, labels=KNOWN[2], seed=77).profiles, "bystander")


@pytest.mark.parametrize("later_update", [False, True])
@only_on("sqlite")
def test_another_label_corrects_a_track_and_an_undo_brings_the_first_back(
    client, model, later_update
):
    fly(client, model, STRANGER, "T", looks=20)
    client.label(model, "wrong", tracks="T")
    right = client.label(model, "drone", tracks="T")
    assert (right["learned"], right["corrected"], right["created"]) == (20, 20, ["drone"])
    assert "wrong" not in samples(client, model)
    assert client.status(model)["score"]["echoes"] == 20
    assert right["version"] == 3  # one update, so no rollback can stop in the middle of it
    if later_update:
        learn_something(client, model)
    client.undo(model, right["version"])
    assert {"wrong", "drone"} & samples(client, model).keys() == {"wrong"}
    assert client.label(model, "wrong", tracks="T")["repeated"] == 20


@only_on("sqlite")
def test_a_label_from_the_stream_is_corrected_too(client, model):
    seen = RADAR.echoes(6, labels=STRANGER)
    client.send(model, seen.profiles, tracks="T", labels="wrong")
    right = client.label(model, "drone", tracks="T")
    assert right["corrected"] == 6 and "wrong" not in samples(client, model)
    learn_something(client, model)
    client.undo(model, right["version"])
    assert {"wrong", "drone"} & samples(client, model).keys() == {"wrong"}


@only_on("sqlite")
def test_a_label_from_the_stream_goes_with_its_class(client, model):
    stream(client, model, RADAR.echoes(6, labels=STRANGER).profiles, tracks="T", labels="drone")
    assert client.label(model, "drone", tracks="T")["repeated"] == 6
    client.unlearn(model, label="drone")
    assert client.label(model, "drone", tracks="T")["learned"] == 6


@only_on("sqlite")
def test_an_echo_that_came_back_in_another_model_file_is_corrected(client, model):
    fly(client, model, STRANGER, "T", looks=10)
    client.label(model, "wrong", tracks="T")
    edited = Recognizer.from_bytes(client.export_model(model)).configure(false_reject_rate=0.1)
    imported = client.import_model(model, edited.to_bytes())
    assert client.status(model)["score"]["echoes"] == 0
    with pytest.raises(BadInput):
        client.unlearn(model, version=imported["version"])
    assert client.label(model, "drone", tracks="T")["learned"] == 10
    assert "wrong" not in samples(client, model)


def sample_ids(client, model):
    return sorted(Recognizer.from_bytes(client.export_model(model)).samples().ids.tolist())


@only_on("sqlite")
def test_an_undo_brings_back_the_samples_that_its_call_evicted(client, model):
    states, scores, calls = [sample_ids(client, model)], client.predict(model, PROBES).score, []
    for seed, track in enumerate("ST"):
        seen = RADAR.echoes(200, labels=STRANGER, aspects=np.arange(200) % 20, seed=seed)
        stream(client, model, seen.profiles, aspects=seen.aspects, tracks=track)
        calls.append(client.label(model, KNOWN[0], tracks=track))
        states.append(sample_ids(client, model))
    assert all(call["evicted"] for call in calls)
    for at in (1, 0):
        client.undo(model, calls[at]["version"])
        assert sample_ids(client, model) == states[at]
    np.testing.assert_allclose(client.predict(model, PROBES).score, scores, atol=1e-4)
    assert client.redo(model)["learned"] == 200
    listed = [(c["version"], c["tracks"], c["undone"]) for c in client.status(model)["lessons"]]
    assert listed == [(calls[1]["version"], ["T"], True), (calls[0]["version"], ["S"], False)]
    client.undo(model)
    assert sample_ids(client, model) == states[0]


@pytest.mark.parametrize("first_by", ["send", "learn"])
def test_an_undo_finds_the_first_class_after_another_was_unlearned(client, model, first_by):
    profiles = RADAR.echoes(10, labels=STRANGER).profiles
    if first_by == "learn":
        client.learn(model, profiles, "S")
    client.send(model, profiles, tracks="T", labels="S")
    call = client.label(model, "Q", tracks="T")["version"]
    assert samples(client, model).get("S") == (10 if first_by == "learn" else None)
    client.unlearn(model, label=KNOWN[0])
    client.undo(model, call)
    assert samples(client, model)["S"] == 10 and "Q" not in samples(client, model)


@pytest.mark.parametrize("take_back", ["undo", "unlearn"])
def test_a_sample_stays_for_the_near_copy_that_it_stands_for(client, model, take_back):
    [profile] = RADAR.echoes(1, labels=STRANGER).profiles
    client.send(model, [profile, 1.001 * profile], tracks=["T1", "T2"])
    calls = [client.label(model, "X", tracks=track) for track in ("T1", "T2")]
    assert [call["stored"] for call in calls] == [1, 0]
    getattr(client, take_back)(model, version=calls[0]["version"])
    assert samples(client, model)["X"] == 1
    assert client.label(model, "X", tracks="T2")["repeated"] == 1
    getattr(client, take_back)(model, version=calls[1]["version"])
    assert "X" not in samples(client, model)


@pytest.mark.parametrize("between", ["unlearn", "rollback"])
def test_a_stream_label_that_is_repeated_is_stored_once(client, model, between):
    client.configure(model, duplicate_radius=0)  # or a second copy would only be skipped
    client.send(model, RADAR.echoes(6, labels=STRANGER).profiles, tracks="T", labels="S")
    version = client.label(model, "S", tracks="T")["version"]
    learn_something(client, model)
    client.unlearn(model, label="bystander") if between == "unlearn" else client.rollback(
        model, version
    )
    assert client.label(model, "S", tracks="T")["repeated"] == samples(client, model)["S"] == 6


@only_on("sqlite")
def test_an_undo_outlasts_a_busy_stream_and_loses_no_sample_to_it(
    server, client, model, monkeypatch
):
    storage, profiles = server.service.storage, RADAR.echoes(3, labels=STRANGER).profiles
    monkeypatch.setattr(storage, "capacity", replace(storage.capacity, recent_bytes=1 << 16))
    client.send(model, profiles, ids=[*"abc"], labels=["S", None, None])
    call = client.label(model, "Q", ids=[*"abc"])["version"]
    client.send(model, profiles[1], labels="Q")  # a near copy, which holds the sample of b
    busy = RADAR.echoes(500, labels=KNOWN[0], seed=3)
    for _ in range(2):
        stream(client, model, busy.profiles, aspects=busy.aspects, labels=KNOWN[0])
    wait_until(lambda: not client.describe(model)["backlog"])
    assert storage.journals.read(server.service.replica(model).stored, TAUGHT, None, 1)[
        0
    ].previous.offset
    client.undo(model, call)
    assert {name: samples(client, model)[name] for name in "QS"} == {"Q": 1, "S": 1}
    client.redo(model, call)
    assert (samples(client, model)["Q"], "S" in samples(client, model)) == (3, False)


@only_on("sqlite")
def test_a_label_whose_sample_has_left_the_shelf_does_not_stand(server, client, model, monkeypatch):
    storage, profiles = server.service.storage, RADAR.echoes(3, labels=STRANGER).profiles
    client.predict(model, profiles, ids=[*"abc"])
    client.label(model, "X", ids=[*"ab"])
    correction, undone = client.label(model, "Y", ids="a"), client.label(model, "Z", ids="c")
    client.undo(model)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "capacity", replace(storage.capacity, recent_bytes=1))
        client.label(model, "W", ids="b")
    with pytest.raises(Conflict, match="no longer kept"):
        client.redo(model, undone["version"])
    client.undo(model, correction["version"])
    assert samples(client, model).keys() - {*KNOWN} == {"W"}
    assert client.label(model, "X", ids="a")["learned"] == 1


def test_undo_and_redo_without_a_version_are_safe_to_repeat(client, model):
    client.predict(model, RADAR.echoes(2, labels=STRANGER).profiles, ids=["a", "b"])
    first, last = (client.label(model, id, ids=id)["version"] for id in "ab")
    assert [client.undo(model)["undone"] for _ in range(2)] == [last, None]
    client.undo(model, first)
    assert [client.redo(model)["redone"] for _ in range(2)] == [first, None]
    assert samples(client, model).keys() - {*KNOWN} == {"a"}


@only_on("sqlite")
def test_a_near_namesake_is_refused_in_every_call_unless_insisted_on(client, model):
    profiles = RADAR.echoes(3, labels=STRANGER).profiles
    assert client.learn(model, profiles[0], "2S1")["created"] == ["2S1"]
    client.predict(model, profiles[1], ids="x")
    for call in (
        lambda: client.learn(model, profiles[1], "2s1"),
        lambda: client.label(model, "2s1", ids="x"),
        lambda: client.send(model, profiles[1], labels="2s1"),
    ):
        with pytest.raises(SimilarLabel, match=r"row 0: .*'2S1'") as refusal:
            call()
        assert refusal.value.known == "2S1"
    assert client.label(model, "2s1", ids="x", insist=True)["created"] == ["2s1"]
    assert client.learn(model, profiles[2], "2 S1", insist=True)["created"] == ["2 S1"]


@only_on("sqlite")
def test_the_classes_that_the_stream_creates_are_told(client, http, model):
    profiles = np.abs(RADAR.echoes(2, labels=STRANGER).profiles).tolist()
    body = {"profiles": profiles, "labels": ["drone", KNOWN[0]]}
    assert http.post(f"/v1/models/{model}/echoes", json=body).json()["created"] == ["drone"]
    wait_until(lambda: not client.describe(model)["backlog"])
    created = [(u.get("source"), u.get("created")) for u in client.history(model)["updates"]]
    assert ("stream", ["drone"]) in created
