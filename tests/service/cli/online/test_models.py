import json

import numpy as np

from echosphere import Recognizer
from echosphere_client.submission import Submission
from tests.support.commands import attempt, refusal, run
from tests.support.fixtures import only_on
from tests.support.servers import wait_until


@only_on("sqlite")
def test_a_models_life(server, name, radar, tmp_path):
    def models(command, *arguments):
        return run("models", command, *arguments, "--url", server.url).out

    def facts():
        return json.loads(models("describe", name, "--json"))

    files = [tmp_path / f"{seed}.npz" for seed in range(3)]
    for seed, file in enumerate(files):
        echoes = radar.echoes(90, seed=seed)
        np.savez(file, profiles=echoes.profiles, labels=echoes.labels, aspects=echoes.aspects)
    models("create", name, "--frame-degrees", 30, "--set", "seed=4")
    assert "version 1" in models("learn", name, files[0])
    models("calibrate", name, files[1])
    models("export", name, "--out", tmp_path / "model")
    assert Recognizer.load(tmp_path / "model").describe().items() <= facts().items()
    assert (facts()["calibration"], facts()["settings"]["frame_degrees"]) == ("measured", 30)
    models("learn", name, files[2], "--negative")
    assert facts()["negatives"] > 0
    models("unlearn", name, "--label", "aircraft-01")
    assert "aircraft-01" not in models("describe", name)
    models("import", name, tmp_path / "model")
    assert "aircraft-01" in models("describe", name) and facts()["negatives"] == 0
    assert name in models("list")
    models("delete", name, "--yes")
    assert "no model named" in refusal("models", "describe", name, "--url", server.url)


@only_on("sqlite")
def test_dead_letters_are_listed_and_replayed(server, model):
    replica = server.service.replica(model)
    replica.storage.queues.enqueue(
        replica.stored, Submission([(0, {b"id": b"\x1b[2J", b"junk": b""})])
    )
    wait_until(lambda: not replica.backlog())
    command = ("models", "dead-letters", model, "--url", server.url)
    listed = run(*command).out
    assert "unknown field 'junk'" in listed and "\x1b" not in listed
    assert "Replayed 1 " in run(*command, "--replay").out
    wait_until(lambda: not replica.backlog())
    assert "Discarded 1 " in run(*command, "--discard").out and "junk" not in run(*command).out


def test_serve_explains_its_options(tmp_path):
    assert "ECHOSPHERE_API_KEY" in refusal("serve", "--host", "0.0.0.0")
    assert "NAME=FILE" in attempt("serve", "--load", "model.file").err
    assert "no file" in attempt("serve", "--load", f"m={tmp_path / 'absent'}").err


@only_on("sqlite")
def test_readers_are_added_listed_and_removed(server, model):
    command = ("models", "readers", model, "--url", server.url)
    run(*command, "--add", "display")
    assert [reader["name"] for reader in json.loads(run(*command, "--json").out)] == ["display"]
    assert "display" not in run(*command, "--remove", "display").out
    assert "no reader named 'display'" in refusal(*command, "--remove", "display")


@only_on("sqlite")
def test_a_served_model_remembers_how_its_first_file_was_read(server, name, radar, tmp_path):
    echoes, file, url = radar.echoes(30), tmp_path / "a.npz", ("--url", server.url)
    np.savez(file, x=np.fft.fft(echoes.profiles), labels=echoes.labels)
    run("models", "create", name, *url)
    run("models", "learn", name, file, "--values", "frequency", *url)
    assert "taper hamming" in run("replay", file, "--model", name, *url).err
