import time

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_client.errors import BadInput, Conflict, LimitExceeded
from tests.support.console import KNOWN, RADAR, STRANGER, fly, gauge, samples, share_named, stream
from tests.support.fixtures import only_on


def test_echoes_are_scored_as_they_were_served_and_then_learned(client, http, model, aircraft):
    seen = RADAR.echoes(200, labels=[*KNOWN, STRANGER] * 50, seed=5)
    decided = stream(client, model, seen.profiles)
    truth = seen.labels.tolist()
    truth[0] = KNOWN[1]  # so that one known echo counts as misnamed
    answer = client.label(model, truth, ids=[row["id"] for row in decided])

    pairs = [(row["label"], label) for row, label in zip(decided, truth, strict=True)]
    old = [(got, label) for got, label in pairs if label != STRANGER]
    new = [got for got, label in pairs if label == STRANGER]
    named = sum(got == label for got, label in old)
    assert answer["score"] == {
        "echoes": 200,
        "accuracy": (named + new.count(None)) / 200,
        "named": named,
        "misnamed": sum(got not in (None, label) for got, label in old),
        "rejected": sum(got is None for got, _ in old),
        "new_rejected": new.count(None),
        "new_misnamed": 50 - new.count(None),
    }
    assert answer["score"]["misnamed"] > 0 < answer["score"]["new_rejected"]
    assert client.status(model)["score"] == answer["score"]
    assert gauge(http, "running_accuracy", model) == answer["score"]["accuracy"]

    direct = aircraft.copy().partial_fit(seen.profiles, truth)
    served = Recognizer.from_bytes(client.export_model(model))
    fresh = RADAR.echoes(300, seed=6).profiles
    assert (served.predict(fresh) == direct.predict(fresh)).mean() > 0.98


def test_a_track_labelled_again_teaches_only_its_new_echoes(client, model):
    fly(client, model, STRANGER, "T1", looks=40)
    fly(client, model, KNOWN[0], "T2", looks=10)
    assert client.label(model, "drone", tracks="T1")["learned"] == 40
    assert share_named(fly(client, model, STRANGER, "T1", looks=25, seed=1), "drone") > 0.8
    again = client.label(model, "drone", tracks=["T1", "T3"])
    assert (again["learned"], again["repeated"], again["missing"]) == (25, 40, ["T3"])
    idle = client.label(model, "drone", tracks="T1")
    assert (idle["learned"], idle["version"]) == (0, again["version"])
    assert client.status(model)["score"]["echoes"] == 65


def test_undo_takes_back_samples_and_scores_and_frees_the_echoes(client, model):
    before = samples(client, model)
    fly(client, model, STRANGER, 7)
    mistake = client.label(model, KNOWN[0], tracks=7)
    assert samples(client, model) != before
    assert client.undo(model)["undone"] == mistake["version"]
    assert samples(client, model) == before
    assert client.status(model)["score"]["echoes"] == 0
    assert client.undo(model, mistake["version"])["undone"] is None
    with pytest.raises(Conflict, match="still stands"):
        client.undo(model, 1)
    assert client.undo(model)["undone"] is None
    assert client.label(model, "drone", tracks=7)["learned"] == 60
    client.unlearn(model, label="drone")
    assert [call["undone"] for call in client.status(model)["lessons"]] == [True]
    assert client.label(model, "glider", tracks=7)["learned"] == 60


def test_a_retry_gets_the_first_answer(client, model):
    fly(client, model, STRANGER, "T1", looks=5)
    first = client.label(model, "drone", tracks="T1", key="once")
    assert client.label(model, "drone", tracks="T1", key="once") == first
    assert client.describe(model)["version"] == first["version"]


@only_on("sqlite")
def test_rest_echoes_keep_their_aspects_and_an_id_means_its_latest_echo(client, model):
    seen = RADAR.echoes(2, labels=STRANGER, aspects=[15, 95])
    client.predict(model, seen.profiles[0], aspects=15, ids=["=1+1"])
    client.predict(model, np.abs(seen.profiles[1]).astype(float) * 1e30, aspects=95, ids=["=1+1"])
    assert client.label(model, "歼-10", ids="=1+1")["learned"] == 1
    [learned] = [entry for entry in client.describe(model)["classes"] if entry["label"] == "歼-10"]
    assert np.flatnonzero(learned["aspect_coverage"]).tolist() == [9]


@pytest.mark.parametrize("call", ["send", "predict"])
def test_a_late_label_teaches_what_learn_would(client, name, call):
    seen, direct = RADAR.echoes(3), Recognizer()
    client.create(name)
    for size, rows in ((0.5, [0]), (0.25, [1, 2])):
        given = {"aspects": seen.aspects[rows], "tracks": f"T{size}", "cell_metres": size}
        getattr(client, call)(name, 37 * seen.profiles[rows], **given)
        client.label(name, "a", tracks=given["tracks"])
        direct.partial_fit(37 * seen.profiles[rows], "a", **given)
    served = Recognizer.from_bytes(client.export_model(name))
    ours, theirs = served.samples(), direct.samples()
    assert (served.cell_metres, ours.tracks.tolist()) == (0.5, theirs.tracks.tolist())
    np.testing.assert_array_equal(ours.aspects, theirs.aspects)
    np.testing.assert_allclose(ours.magnitudes, theirs.magnitudes, rtol=2e-3, atol=1e-5)


def test_an_echo_of_another_length_displaces_none_from_an_empty_model(client, http, name):
    client.create(name)
    client.send(name, RADAR.echoes(5).profiles, tracks="T")
    client.predict(name, np.arange(16.0), ids="short")
    assert http.get(f"/v1/models/{name}/live").status_code == 200
    assert client.label(name, "a", tracks="T")["learned"] == 5
    with pytest.raises(BadInput, match="row 0: the profile has 16 cells"):
        client.label(name, "a", ids="short")


@only_on("sqlite")
def test_an_echo_that_came_with_a_label_is_not_learned_twice(client, model):
    seen = RADAR.echoes(2, labels=STRANGER)
    stream(client, model, seen.profiles, ids=["a", "b"], labels=["drone", None])
    answer = client.label(model, "drone", ids=["a", "b"])
    assert (answer["learned"], answer["repeated"]) == (1, 1)


@only_on("sqlite")
def test_a_track_id_that_returns_after_expiry_is_another_target(client, name):
    client.create(name, track_idle_seconds=0.01)
    client.send(name, RADAR.echoes(5).profiles, tracks="T1")
    time.sleep(0.02)
    client.send(name, RADAR.echoes(3).profiles, tracks="T1")
    assert client.label(name, 4, tracks="T1")["learned"] == 3
    assert list(samples(client, name)) == [4]


@only_on("sqlite")
def test_bad_labels_name_their_entry_and_change_nothing(client, http, model):
    fly(client, model, STRANGER, "T1", looks=5)
    fly(client, model, KNOWN[0], "T2", looks=5)
    with pytest.raises(BadInput, match=r"row 1: .*rejected echoes are called"):
        client.label(model, ["drone", "unknown"], tracks=["T1", "T2"])
    with pytest.raises(LimitExceeded, match="row 0"):
        client.label(model, "x" * 129, tracks="T2")
    with pytest.raises(BadInput, match="row 1: tracks lists this twice"):
        client.label(model, ["a", "b"], tracks=["T1", "T1"])
    with pytest.raises(BadInput, match="1 labels for 2 ids"):
        client.label(model, ["a"], ids=["x", "y"])
    both = http.post(f"/v1/models/{model}/labels", json={"ids": [1], "tracks": [1], "labels": [1]})
    assert "give one of" in both.json()["cause"]
    assert client.label(model, "a", ids="")["missing"] == [""]
    assert client.describe(model)["version"] == 1
