"""A label's record lasts as long as its samples, and a wrong label can be put right."""

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client.errors import BadInput, Conflict, SimilarLabel
from tests.support.console import KNOWN, RADAR, STRANGER, fly, samples, stream
from tests.support.fixtures import only_on
from tests.support.servers import wait_until

pytestmark = only_on("sqlite")
PROBES = RADAR.echoes(100, seed=9).profiles


def learn_something(client, model):
    client.learn(model, RADAR.echoes(1, labels=KNOWN[2], seed=77).profiles, "bystander")


@pytest.mark.parametrize("later_update", [False, True])
def test_another_label_corrects_a_track_and_an_undo_brings_the_first_back(
    client, model, later_update
):
    fly(client, model, STRANGER, "T", looks=20)
    client.label(model, "wrong", tracks="T")
    right = client.label(model, "drone", tracks="T")
    assert (right["learned"], right["corrected"], right["created"]) == (20, 20, ["drone"])
    assert "wrong" not in samples(client, model)
    assert client.status(model)["score"]["echoes"] == 20
    with pytest.raises(Conflict, match="middle of one labels call"):
        client.rollback(model, right["version"] - 1)
    if later_update:
        learn_something(client, model)
    client.undo(model, right["version"])
    assert {"wrong", "drone"} & samples(client, model).keys() == {"wrong"}
    assert client.label(model, "wrong", tracks="T")["repeated"] == 20


def test_a_label_from_the_stream_is_corrected_too(client, model):
    seen = RADAR.echoes(6, labels=STRANGER)
    client.send(model, seen.profiles, tracks="T", labels="wrong")
    right = client.label(model, "drone", tracks="T")
    assert right["corrected"] == 6 and "wrong" not in samples(client, model)
    learn_something(client, model)
    client.undo(model, right["version"])
    assert {"wrong", "drone"} & samples(client, model).keys() == {"wrong"}


def test_a_label_from_the_stream_goes_with_its_class(client, model):
    stream(client, model, RADAR.echoes(6, labels=STRANGER).profiles, tracks="T", labels="drone")
    assert client.label(model, "drone", tracks="T")["repeated"] == 6
    client.unlearn(model, label="drone")
    assert client.label(model, "drone", tracks="T")["learned"] == 6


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


def test_undo_and_redo_are_exact_while_nothing_else_has_changed(client, model):
    client.configure(model, frame_capacity=4)
    scores, calls = [client.predict(model, PROBES).score], []
    for seed, track in enumerate("ST"):
        seen = RADAR.echoes(40, labels=STRANGER, seed=seed)
        stream(client, model, seen.profiles, aspects=seen.aspects, tracks=track)
        calls.append(client.label(model, KNOWN[0], tracks=track))
        scores.append(client.predict(model, PROBES).score)
    assert all(call["evicted"] for call in calls)
    for move, state in [("undo", 1), ("undo", 0), ("redo", 1), ("redo", 2), ("undo", 1)]:
        getattr(client, move)(model)
        np.testing.assert_allclose(client.predict(model, PROBES).score, scores[state], atol=1e-6)
    listed = [(c["version"], c["tracks"], c["undone"]) for c in client.status(model)["lessons"]]
    assert listed == [(calls[1]["version"], ["T"], True), (calls[0]["version"], ["S"], False)]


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


def test_the_classes_that_the_stream_creates_are_told(client, http, model):
    profiles = np.abs(RADAR.echoes(2, labels=STRANGER).profiles).tolist()
    body = {"profiles": profiles, "labels": ["drone", KNOWN[0]]}
    assert http.post(f"/v1/models/{model}/echoes", json=body).json()["created"] == ["drone"]
    wait_until(lambda: not client.describe(model)["backlog"])
    created = [(u.get("source"), u.get("created")) for u in client.history(model)["updates"]]
    assert ("stream", ["drone"]) in created
