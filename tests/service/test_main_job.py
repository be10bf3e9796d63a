"""The stream, REST and the library give the same decisions, and the service learns as it runs."""

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from echosphere_client import RedisStream
from echosphere_client.errors import Conflict, ModelNotFound
from tests.support.decisions import assert_same, collect
from tests.support.fixtures import only_on
from tests.support.servers import wait_until


def learned_all(client, name):
    return wait_until(lambda: (facts := client.describe(name))["backlog"] == 0 and facts)


def test_measured_vehicles_get_the_same_decisions_everywhere(client, name, data_dir):
    with np.load(data_dir / "vehicles/train.npz") as file:
        train = file["profiles"], file["labels"], file["aspects"]
    with np.load(data_dir / "vehicles/test.npz") as file:
        profiles, tracks = file["profiles"], file["tracks"]
    expected = Recognizer().fit(*train).recognize(profiles, tracks=tracks)
    client.create(name)
    client.learn(name, *train)
    assert_same(client.predict(name, profiles, tracks=tracks).rows(), expected)
    assert_same(collect(client, name, client.send(name, profiles, tracks=tracks)), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_every_option_reaches_the_library(client, model, trained, radar, dtype):
    looks = radar.tracks(6, 8, snr_db=15, seed=1)
    profiles = (looks.profiles if "complex" in dtype else np.abs(looks.profiles)).astype(dtype)
    aspects = np.where(np.arange(48) % 3, looks.aspects, np.nan)
    tracks = [track if row % 7 else None for row, track in enumerate(looks.tracks)]
    given = {"snr_db": np.where(np.arange(48) % 2, 15, np.nan), "top": 7}
    given["sensors"] = ["north", None, 2, "north"] * 12
    expected = trained.recognize(profiles, aspects, tracks, **given)
    assert_same(client.predict(model, profiles, aspects, tracks, **given).rows(), expected)
    ids = client.send(model, profiles, aspects, tracks, **given)
    assert_same(collect(client, model, ids), expected)


@only_on("redis")
def test_one_echo_per_entry_straight_on_redis(module_redis, model, trained, radar):
    looks = radar.tracks(10, 20, seed=2)
    with RedisStream(module_redis.url) as stream:
        ids = [
            stream.send(model, profile, aspect, track)[0]
            for profile, aspect, track in zip(
                looks.profiles, looks.aspects, looks.tracks, strict=True
            )
        ]
        rows = collect(stream, model, ids)
    assert_same(rows, trained.recognize(looks.profiles, looks.aspects, looks.tracks))


def test_each_call_is_one_update_of_the_library(client, name, radar):
    local, probes = Recognizer(frame_degrees=30), radar.echoes(40, seed=9).profiles
    client.create(name, frame_degrees=30)
    first, second, third = (radar.echoes(150, seed=seed) for seed in (1, 2, 3))
    clutter = np.random.default_rng(0).rayleigh(size=(20, 64))
    steps = [
        ("learn", "partial_fit", (first.profiles, first.labels, first.aspects), {}),
        ("learn", "partial_fit", (second.profiles, second.labels), {}),
        ("learn_negatives", "learn_negatives", (clutter,), {}),
        ("calibrate", "calibrate", (third.profiles, third.labels), {}),
        ("unlearn", "unlearn", (), {"version": 2}),
        ("unlearn", "unlearn", (), {"label": "aircraft-01"}),
    ]
    for version, (call, method, arguments, keywords) in enumerate(steps, 1):
        getattr(local, method)(*arguments, **keywords)
        assert getattr(client, call)(name, *arguments, **keywords)["version"] == version
        answer = client.predict(name, probes, min_version=version)
        assert_same(answer.rows(), local.recognize(probes))
        assert answer.calibration == local.describe()["calibration"]
    assert client.describe(name).items() >= local.describe().items()


def test_an_empty_model_rejects_with_nulls(client, name, radar):
    client.create(name)
    profile = radar.echoes(1).profiles
    for [row] in (
        client.predict(name, profile).rows(),
        collect(client, name, client.send(name, profile)),
    ):
        assert row["rejected"] and row["label"] is row["nearest"] is row["score"] is None


def test_a_stranger_is_rejected_then_taught_on_the_stream_and_named(client, model):
    sky = Simulator(classes=4, cells=64)
    taught, fresh = (sky.echoes(n, labels="aircraft-03", seed=n) for n in (400, 100))
    assert client.predict(model, fresh.profiles).rejected.mean() > 0.5
    collect(client, model, client.send(model, taught.profiles, taught.aspects, labels="new"))
    learned_all(client, model)
    rows = collect(client, model, client.send(model, fresh.profiles))
    assert np.mean([row["label"] == "new" for row in rows]) > 0.8


def test_only_labelled_and_negative_echoes_change_the_model(client, model, radar):
    profiles = radar.echoes(4, seed=5).profiles
    collect(client, model, client.send(model, profiles))
    assert learned_all(client, model)["version"] == 1
    collect(client, model, client.send(model, profiles, labels=[None, "x", None, None]))
    collect(client, model, client.send(model, np.ones(64) + np.arange(64), negative=True))
    facts = learned_all(client, model)
    assert (facts["version"], facts["negatives"]) == (3, 1)
    assert [each["samples"] for each in facts["classes"] if each["label"] == "x"] == [1]


@pytest.mark.parametrize("labels", [[7, 8], ["=1+1", '<b>"歼-10"</b>\u2028\n\ndata: x']])
def test_labels_keep_their_type_and_text(client, name, radar, labels):
    profiles = radar.echoes(2).profiles
    client.create(name)
    client.learn(name, profiles[0], labels[0])
    client.send(name, profiles[1], labels=labels[1])
    learned_all(client, name)
    assert client.predict(name, profiles).nearest.tolist() == labels
    rows = collect(client, name, client.send(name, profiles, tracks=labels))
    assert [(row["nearest"], row["track"]) for row in rows] == [(x, str(x)) for x in labels]


def test_importing_an_earlier_export_rolls_back(client, model, trained, radar):
    probes, earlier = radar.echoes(30, seed=4).profiles, client.export_model(model)
    client.learn(model, probes, "mistake")
    assert client.import_model(model, earlier)["version"] == 3
    assert_same(client.predict(model, probes).rows(), trained.recognize(probes))


def test_a_key_makes_a_repeat_harmless_and_a_mix_up_an_error(client, model, radar):
    one, other = radar.echoes(2, seed=6).profiles
    assert client.learn(model, one, "x", key="k") == client.learn(model, one, "x", key="k")
    assert client.send(model, one, key="k") == client.send(model, one, key="k")
    with pytest.raises(Conflict):
        client.learn(model, other, "x", key="k")
    with pytest.raises(Conflict):
        client.send(model, other, key="k")
    assert learned_all(client, model)["version"] == 2
    assert sum(map(len, client.decisions(model, idle_seconds=0))) == 1


def test_making_and_deleting(client, name):
    assert client.create(name, partitions=2, seed=3) == client.create(name, seed=3)
    assert {"name": name, "version": 0, "partitions": 2, "backlog": 0} in client.models()
    for other in ({"seed": 4}, {"seed": 3, "partitions": 3}):
        with pytest.raises(Conflict):
            client.create(name, **other)
    with pytest.raises(Conflict, match="not yet 1"):
        client.predict(name, np.ones(8), min_version=1)
    client.delete(name)
    for call in (client.describe, client.delete, client.cursor):
        with pytest.raises(ModelNotFound, match=name):
            call(name)
