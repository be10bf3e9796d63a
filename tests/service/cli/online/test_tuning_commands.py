import json

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere_service.cli.decision_tally import Tally
from tests.support.commands import refusal, run
from tests.support.fixtures import only_on


@pytest.fixture
def file(radar, tmp_path):
    """Ten echoes of each known class, and ten whose label is a near namesake's."""
    echoes = radar.echoes(40, labels=[*radar.names, radar.names[0]] * 10, seed=2)
    labels = [*radar.names, radar.names[0].upper()] * 10
    np.savez(tmp_path / "e.npz", profiles=echoes.profiles, labels=labels, aspects=echoes.aspects)
    return tmp_path / "e.npz"


@only_on("sqlite")
def test_tuning_history_and_rollback(server, model, file, tmp_path):
    def models(command, *arguments, how=run):
        return how("models", command, model, *arguments, "--url", server.url)

    assert "now" in next(line for line in models("trade").out.splitlines() if "0.05 " in line)
    assert "false_reject_rate 0.05 -> 0.2" in models("set", "false-reject-rate=0.2").out
    assert "NAME=VALUE" in models("set", "colour=red", how=refusal)
    assert "known 'aircraft-00'" in models("learn", file, how=refusal)
    assert "AIRCRAFT-00" in models("learn", file, "--insist").out
    assert "version 4" in models("rollback", "--to", 1).out
    listed = models("history").out
    assert all(kind in listed for kind in ("import", "configure", "learn", "rollback", "0 to 4"))
    assert json.loads(models("history", "--limit", 1, "--json").out)["updates"][0]["to"] == 1
    assert "too few echoes" in models("set", "false_reject_rate=0.0001").out
    assert "too few echoes" not in models("set", "false_reject_rate=0.1").out
    models("export", "--version", 2, "--out", tmp_path / "m")
    assert Recognizer.load(tmp_path / "m").settings.false_reject_rate == 0.2


@only_on("sqlite")
def test_explain_takes_a_file_a_served_model_or_an_id(server, client, model, trained, file):
    trained.save(saved := file.with_suffix(".model"))
    local = json.loads(run("explain", saved, file, "--row", 5, "--json").out)
    served = json.loads(run("explain", model, file, "--row", 5, "--json", "--url", server.url).out)
    assert served["samples"][0]["id"] == local["samples"][0]["id"]
    client.predict(model, np.load(file)["profiles"][5], ids="five")
    shown = run("explain", model, "--id", "five", "--url", server.url).out
    assert all(part in shown for part in (local["nearest"], "threshold", "at the time", "echo_db"))
    assert "rows 0 to 39" in refusal("explain", saved, file, "--row", 40)
    assert "either a file" in refusal("explain", saved)


@only_on("sqlite")
def test_predict_and_replay_say_the_same_of_known_and_unknown(server, model, trained, file):
    trained.save(saved := file.with_suffix(".model"))
    direct = run("predict", saved, file).err.split("decisions")[-1]
    assert "30 echoes: " in direct and "10 echoes of AIRCRAFT-00: " in direct
    assert direct in run("replay", file, "--model", model, "--url", server.url).err


@pytest.mark.parametrize("classes", [[1, 2], None])
def test_a_rejected_stranger_is_no_error(classes):
    tally = Tally(classes)
    nearest, truth = np.array([1, 1, 2, 2, 1, 1, 2]), np.array(["1", "1", "2", "1", "9", "9", ""])
    tally.add(nearest, np.array([0, 1, 0, 0, 1, 1, 0], bool), truth)
    assert tally.facts() == {
        "named": "2 3, 1 1",
        "rejected": "3 (42.9%)",
        "accuracy": "75.0% of known echoes are nearest to their own label",
        "known": "4 echoes: 50.0% named rightly, 25.0% rejected, 25.0% misnamed",
        "unknown": "2 echoes of 9: 100.0% rejected, 0.0% misnamed",
    }
