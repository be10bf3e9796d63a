import json

from echosphere import Recognizer
from echosphere.evaluation import compare
from echosphere.files.reader import read_echoes
from tests.support.commands import refusal, run
from tests.support.servers import Served
from tests.test_manual import follow


def test_a_file_and_a_served_model_compare_as_in_the_library(samples, tmp_path):
    some, flight = read_echoes(samples / "train.npz")[:45], samples / "flight.mat"
    weak, echoes = Recognizer().fit(some.profiles, some.labels, some.aspects), read_echoes(flight)
    weak.save(tmp_path / "weak")
    columns = echoes.profiles, echoes.labels, echoes.aspects, echoes.tracks
    expected = compare(Recognizer.load(samples / "model"), weak, *columns).decided
    with Served(tmp_path, "--load", f"live={samples / 'model'}") as server:
        command = ("compare", "live", tmp_path / "weak", flight, "--url", server.url)
        shown, figures = run(*command).out, json.loads(run(*command, "--json").out)
        assert "lvie is not a file" in refusal("compare", "lvie", *command[2:])
    assert figures["decided"] == vars(expected) | {"verdict": "worse"}
    assert "B is worse than A, beyond chance" in shown and "the served model live" in shown


def test_bad_input_names_the_file_at_fault(samples, tmp_path):
    model, flight = samples / "model", samples / "flight.mat"
    assert "flight.mat" in refusal("compare", model, flight, samples / "train.npz")
    assert "no labels" in refusal("compare", model, model, flight, "--labels", "none")


def test_the_manual_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    follow("evaluation.md")
    assert capsys.readouterr().out == "better\n"
