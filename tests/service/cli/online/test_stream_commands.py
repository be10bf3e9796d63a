import re
import sys

import numpy as np
import pytest

from echosphere.files.reader import read_echoes
from echosphere_client import Client
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.commands import read_decisions, refusal, run
from tests.support.fixtures import only_on
from tests.support.servers import Child, wait_until


@pytest.fixture
def route(request, backend, server, client, name, samples, monkeypatch):
    """Options that reach a served copy of the model: over HTTP, or straight through Redis."""
    monkeypatch.setattr("echosphere_service.cli.online.replay._ECHOES_PER_SEND", 48)
    monkeypatch.setattr("echosphere_service.cli.online.exchange._QUIET_SECONDS", 0.1)
    client.import_model(name, (samples / "model").read_bytes())
    if backend == "redis":
        return "--model", name, "--redis", request.getfixturevalue("module_redis").url
    return "--model", name, "--url", server.url


def test_replay_writes_what_predict_writes_despite_other_traffic(
    route, samples, client, name, tmp_path
):
    flight = samples / "flight.mat"
    client.send(name, np.tile(read_echoes(flight).profiles, (10, 1)))
    run("replay", flight, *route, "--top", 2, "--out", tmp_path / "streamed.csv")
    run("predict", samples / "model", flight, "--top", 2, "--out", tmp_path / "direct.csv")
    streamed, direct = (read_decisions(tmp_path / f"{way}.csv") for way in ("streamed", "direct"))
    assert len(streamed) == 400 and streamed == direct
    assert client.describe(name)["version"] == 1


def test_an_unusable_echo_stops_replay_or_is_noted(route, samples, tmp_path):
    profiles = read_echoes(samples / "flight.mat").profiles
    profiles[100], profiles[101, 3] = 0, np.inf
    np.save(tmp_path / "bad.npy", profiles)
    command = ("replay", tmp_path / "bad.npy", *route, "--out", tmp_path / "out.csv")
    assert "bad.npy: row 100: " in refusal(*command)
    assert not (tmp_path / "out.csv").exists()

    run(*command, "--keep-going")
    rows = read_decisions(tmp_path / "out.csv")
    assert [n for n, row in enumerate(rows) if row["error"]] == [100, 101]
    assert sum(bool(row["nearest"]) for row in rows) == 398


def test_replay_teaches_only_when_asked(route, samples, client, name, tmp_path):
    run("replay", samples / "flight.mat", *route, "--out", tmp_path / "out.csv")
    untaught = client.describe(name)
    assert (untaught["backlog"], untaught["version"], len(untaught["classes"])) == (0, 1, 3)
    run("replay", samples / "flight.mat", *route, "--learn", "--out", tmp_path / "out.csv")
    wait_until(lambda: len(client.describe(name)["classes"]) == 4, seconds=60)


def test_replay_passes_times_on(route, samples, client, name, tmp_path):
    times = 1767225600.125 + np.arange(400) / 8
    np.savez(tmp_path / "t.npz", profiles=read_echoes(samples / "flight.mat").profiles, when=times)
    run("replay", tmp_path / "t.npz", *route, "--times", "when", "--out", tmp_path / "out.csv")
    assert [float(row["time"]) for row in read_decisions(tmp_path / "out.csv")] == times.tolist()
    served = [batch.time for batch in client.decisions(name, idle_seconds=0)]
    assert sorted(np.concatenate(served)) == times.tolist()


def test_replay_loses_nothing_where_few_decisions_are_kept(place, samples, tmp_path, monkeypatch):
    monkeypatch.setattr("echosphere_service.cli.online.replay._ECHOES_PER_SEND", 100)
    config = Config(port=0, decision_bytes=1000, load={"m": samples / "model"}, **place)
    with running(config) as server, Client(server.url) as client:
        way = ("--redis", place["redis"]) if "redis" in place else ("--url", server.url)
        run("replay", samples / "flight.mat", "--model", "m", *way, "--out", tmp_path / "out.csv")
        assert len(read_decisions(tmp_path / "out.csv")) == 400 and client.readers("m") == []


@only_on("sqlite")
def test_sigterm_leaves_no_draft_and_no_reader(route, samples, client, name, tmp_path):
    (folder := tmp_path / "out").mkdir()
    command = [
        sys.executable,
        "-c",
        "from echosphere_service.cli.app import main; main()",
        "replay",
    ]
    command += [samples / "flight.mat", *route, "--rate", 1, "--out", folder / "out.csv"]
    with Child(command, tmp_path / "log") as replay:
        wait_until(lambda: list(client.decisions(name, idle_seconds=0.2)))
        assert list(folder.iterdir()) and replay.terminate() == 143
    assert not list(folder.iterdir()) and client.readers(name) == []


def test_a_missing_model_is_named(route, samples):
    assert "'absent'" in refusal("replay", samples / "flight.mat", *route, "--model", "absent")


def test_replay_gives_up_when_no_worker_runs(own_redis, samples):
    with running(Config(port=0, redis=own_redis.url)) as server, Client(server.url) as client:
        client.create("idle")
    options = ("--model", "idle", "--redis", own_redis.url, "--timeout", 0)
    assert "no decision came" in refusal("replay", samples / "flight.mat", *options)


def test_the_demo_rejects_a_stranger_and_then_names_it(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ECHOSPHERE_API_KEY", "a key that the demo must not pick up")
    monkeypatch.setattr("echosphere_service.cli.online.demo_flight._LOOKS_PER_TICK", 50)
    shown = run("demo", "--seconds", 1).out
    assert re.search(r"Console: http://127\.0\.0\.1:\d+/\n", shown)
    before, after = re.findall(r"aircraft-04 +\S+ +(?:[01]\.\d+ +)?[\d,]+ +(\d+)% +(\d+)%", shown)
    assert re.search(r"aircraft-01 +aircraft-01, (0\.9|1\.0)\d\d ", shown)
    assert int(before[0]) == 0 and int(before[1]) > 60 and int(after[0]) > 80
    assert not list(tmp_path.iterdir())
