"""Long windows and other cell sizes through each interface, held against the library."""

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from echosphere_client import RedisStream
from echosphere_client.echoes import gather
from echosphere_client.errors import BadInput, LimitExceeded
from echosphere_client.submission import Submission
from tests.support.commands import read_decisions, refusal, run
from tests.support.decisions import assert_same, collect
from tests.support.fixtures import only_on
from tests.support.servers import wait_until

FINER = Simulator(classes=3, cells=96)


@pytest.fixture(scope="module")
def trained(radar):
    known = radar.echoes(900)
    return Recognizer(cell_metres=radar.cell_metres).fit(
        known.profiles, known.labels, known.aspects
    )


@pytest.fixture(scope="module")
def windows(radar):
    return radar.windows([2, 0, 1, 3], 600).profiles


@only_on("sqlite")
def test_a_call_gives_a_decision_for_each_target(client, http, model, trained, windows):
    found, expected = client.detect(model, windows, top=2), trained.detect(windows, top=2)
    assert found.row.tolist() == expected.row.tolist() == [0, 0, 2, 3, 3, 3]
    assert found.cell.tolist() == expected.cell.tolist()
    assert_same(found.decisions.rows(), expected.decisions)
    assert len(client.detect(model, windows[1])) == 0
    body = {"profiles": np.abs(windows).tolist(), "ids": list("abcd"), "cell_metres": 0.75}
    rows = http.post(f"/v1/models/{model}/detect", json=body).json()["decisions"]
    assert [row["window"] for row in rows] == list("aacddd")
    assert rows[2]["id"] == f"c@{expected.cell[2]}"
    assert len(client.detect(model, np.tile(windows[2], 1000))) == 1000


def test_the_stream_decides_each_target_and_a_late_label_teaches_it(
    client, model, trained, windows
):
    expected = trained.detect(windows, tracks="beam")
    client.send(model, windows, ids=list("abcd"), tracks="beam", detect=True)
    ids = [f"{'abcd'[row]}@{cell}" for row, cell in zip(expected.row, expected.cell, strict=True)]
    assert_same(collect(client, model, ids), expected.decisions)
    assert sum(map(len, client.decisions(model, idle_seconds=0))) == len(ids)
    assert client.label(model, ["glider"], ids=[ids[1]])["learned"] == 1
    (taught,) = Recognizer.from_bytes(client.export_model(model)).samples("glider").magnitudes
    np.testing.assert_allclose(taught, expected.profiles[1], rtol=1e-3)
    assert client.dead_letters(model) == []


def test_windows_with_a_track_get_its_verdict_and_its_late_label(client, model, trained, radar):
    windows = radar.windows([2, 1, 0, 1], 600, seed=2).profiles
    expected = trained.detect(windows, tracks="t7", sensors="north")
    found = client.detect(model, windows, tracks="t7", sensors="north").decisions
    assert_same(found.rows(), expected.decisions)
    assert found.tracks.tolist() == np.where(expected.strongest, "t7", None).tolist()
    client.send(model, windows, tracks="t7", sensors="north", ids=list("abcd"), detect=True)
    assert client.label(model, "glider", tracks="t7")["learned"] == 3
    taught = Recognizer.from_bytes(client.export_model(model)).samples("glider")
    by_id = taught.magnitudes[taught.ids.argsort()]
    np.testing.assert_allclose(by_id, expected.profiles[expected.strongest], rtol=1e-3)


@only_on("sqlite")
def test_detection_is_limited_by_its_work(server, client, model, radar, monkeypatch):
    comb = np.tile(np.float32([1] * 20 + [1000] * 2), (64, 3000))
    with pytest.raises(LimitExceeded, match="cells of the model's size"):
        client.detect(model, comb, cell_metres=15.9 * radar.cell_metres)
    with pytest.raises(LimitExceeded, match="more targets"):
        client.detect(model, comb)
    monkeypatch.setattr("echosphere_service.wire.deciding.MAX_ROWS", 3)
    sent = [radar.windows(counts, 600).profiles for counts in ([1, 1], [2, 2], [1, 1])]
    replica = server.service.replica(model)
    entries = [gather(each, detect=True, ids=f"send {at}").fields() for at, each in enumerate(sent)]
    replica.storage.queues.enqueue_all(
        replica.stored, [Submission([(0, each)]) for each in entries]
    )
    wait_until(lambda: not client.describe(model)["backlog"])
    decided = [name for batch in client.decisions(model, idle_seconds=0) for name in batch.windows]
    assert decided == ["send 0"] * 2 + ["send 2"] * 2
    assert ["more targets" in each["reason"] for each in client.dead_letters(model)] == [True]


def test_a_declared_cell_size_is_resampled_in_calls_and_on_the_stream(client, model, trained):
    profiles, size = FINER.echoes(6).profiles, FINER.cell_metres
    expected = trained.recognize(profiles, cell_metres=size)
    assert_same(client.predict(model, profiles, cell_metres=size).rows(), expected)
    assert_same(collect(client, model, client.send(model, profiles, cell_metres=size)), expected)
    why = client.explain(model, profiles[0], cell_metres=size)
    assert why["score"] == pytest.approx(expected.score[0], abs=1e-3)
    assert client.learn(model, profiles, "new", cell_metres=size)["stored"] == 6
    for call in (client.predict, client.send):
        with pytest.raises(BadInput, match="cell_metres"):
            call(model, profiles)
        with pytest.raises(BadInput, match=r"row 1: .*cell size"):
            call(model, profiles[:2], cell_metres=[size, -1])


@only_on("sqlite")
def test_a_model_taught_long_windows_takes_them_in_every_call(client, name, radar):
    known, new = radar.windows([1] * 300, 600), radar.windows([1] * 3, 600, seed=1).profiles
    client.create(name)
    client.learn(name, known.profiles, known.labels)
    expected = Recognizer.from_bytes(client.export_model(name)).recognize(new)
    assert client.describe(name)["profile_cells"] <= 200
    assert_same(client.predict(name, new).rows(), expected)
    assert_same(collect(client, name, ids := client.send(name, new)), expected)
    assert client.explain(name, id=ids[0])["nearest"] == expected.nearest[0]
    assert client.label(name, ["glider"], ids=ids[:1])["learned"] == 1


@only_on("redis")
def test_labelled_windows_sent_to_redis_start_a_model(client, module_redis, name, radar):
    scene = radar.windows([1] * 30, 600)
    client.create(name, cells=64)
    with RedisStream(module_redis.url) as stream:
        stream.send(name, scene.profiles, labels=scene.labels, cell_metres=0.75, detect=True)
    facts = wait_until(lambda: not (facts := client.describe(name))["backlog"] and facts)
    assert (facts["cells"], facts["cell_metres"], len(facts["classes"])) == (64, 0.75, 3)
    assert client.dead_letters(name) == []


def test_the_commands_train_on_windows_and_detect(tmp_path, monkeypatch, radar, windows):
    monkeypatch.chdir(tmp_path)
    known, broken = (
        radar.windows([1] * 300, 600, seed=1),
        np.vstack([windows[:2] * np.nan, windows]),
    )
    np.savez("known.npz", profiles=known.profiles, labels=known.labels)
    np.savez("scene.npz", profiles=broken)
    np.savez("empty.npz", profiles=windows[[1, 1]])
    np.savez("finer.npz", profiles=FINER.echoes(6).profiles)
    run("train", "known.npz", "--detect", "--set", "cells=64", "--cell-metres", 0.75, "--out", "m")
    assert "row 0" in refusal("predict", "m", "scene.npz", "--detect")
    run("predict", "m", "scene.npz", "--detect", "--keep-going", "--out", "found.csv")
    rows, expected = read_decisions("found.csv"), Recognizer.load("m").detect(windows)
    assert [int(row["row"]) for row in rows] == [0, 1, *(expected.row + 2)]
    assert [bool(row["error"]) for row in rows] == [True] * 2 + [False] * 6
    assert [int(row["cell"]) for row in rows[2:]] == expected.cell.tolist()
    assert [row["nearest"] for row in rows[2:]] == expected.decisions.nearest.tolist()
    run("predict", "m", "empty.npz", "--detect", "--out", "none.csv")
    assert read_decisions("none.csv") == []
    assert "--cell-metres" in refusal("predict", "m", "finer.npz")
    run("predict", "m", "finer.npz", "--cell-metres", 0.5, "--out", "finer.csv")
    expected = Recognizer.load("m").recognize(FINER.echoes(6).profiles, cell_metres=0.5)
    assert [row["nearest"] for row in read_decisions("finer.csv")] == expected.nearest.tolist()


def test_evaluate_cuts_long_windows_as_train_does(tmp_path, radar):
    for seed, (name, count) in enumerate({"train.npz": 600, "test.npz": 60}.items()):
        scene = radar.windows([1] * count, 600, seed=seed)
        np.savez(tmp_path / name, profiles=scene.profiles, labels=scene.labels)
    run("train", tmp_path / "train.npz", "--out", tmp_path / "m")
    accuracy = Recognizer.load(tmp_path / "m").score(scene.profiles, scene.labels)
    files = tmp_path / "train.npz", tmp_path / "test.npz"
    shown = run("evaluate", *files, "--no-peers", "--hold-out", "none").out
    assert f"[{round(60 * accuracy)} of 60" in shown
