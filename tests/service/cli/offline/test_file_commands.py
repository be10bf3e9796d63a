import subprocess
import sys

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere.files.batch import Batch
from echosphere.files.reader import read_echoes
from echosphere.files.writer import write_echoes
from tests.support.commands import read_decisions, refusal, run

AWKWARD = ["=1+1", "<b>x</b>", "歼-10"]


def column(rows, name):
    return [row[name] for row in rows]


def test_help_imports_nothing_heavy():
    script = "from echosphere_service.cli.app import main; main(['--help'])"
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert ran.returncode == 0 and "typer" in imported
    assert not imported & {"numba", "sklearn", "scipy", "fastapi", "matplotlib"}


def test_predict_writes_the_librarys_decisions_in_order_across_batches(
    samples, tmp_path, monkeypatch
):
    monkeypatch.setattr("echosphere.files.tables.blocks._MAX_ROWS_PER_BLOCK", 64)
    monkeypatch.setattr("echosphere_service.cli.offline.track_spool._MOST_IN_MEMORY", 10)
    out = tmp_path / "decisions.csv"
    run("predict", samples / "model", samples / "flight.mat", "--out", out, "--top", 2)
    rows, echoes = read_decisions(out), read_echoes(samples / "flight.mat")
    model = Recognizer.load(samples / "model")
    expected = model.recognize(echoes.profiles, echoes.aspects, echoes.tracks, top=2)
    assert 0 < expected.rejected.sum() < len(rows)
    assert column(rows, "row") == list(map(str, range(400)))
    assert column(rows, "label") == np.where(expected.rejected, "", expected.nearest).tolist()
    assert column(rows, "track_state") == expected.track_state.tolist()
    assert column(rows, "top_2") == expected.top_labels[:, 1].tolist()
    assert column(rows, "reason") == [reason or "" for reason in expected.reason]
    second = np.float32(column(rows, "top_2_probability"))
    np.testing.assert_allclose(second, expected.top_probabilities[:, 1], 1e-5)
    for name in ("score", "p_value", "track_score", "probability", "track_probability"):
        np.testing.assert_allclose(np.float32(column(rows, name)), getattr(expected, name), 1e-5)


def test_commands_say_when_aspects_disagree_with_the_model(samples, tmp_path):
    flight, wrong = read_echoes(samples / "flight.mat"), tmp_path / "wrong.npz"
    np.savez(
        wrong, profiles=flight.profiles, labels=flight.labels, aspects=np.radians(flight.aspects)
    )
    for path in (samples / "flight.mat", wrong):
        for command in (
            ("predict", samples / "model", path, "--out", tmp_path / "out.csv"),
            ("inspect", path, "--model", samples / "model"),
            ("evaluate", samples / "train.npz", path, "--no-peers"),
        ):
            printed = " ".join(run(*command).out.split())
            assert ("they seem to be in radians" in printed) == (path == wrong)
            assert ("aspect hints" in printed) == (path == wrong)


def test_without_out_only_the_csv_is_printed(samples):
    printed = run("predict", samples / "model", samples / "flight.mat").out.splitlines()
    assert len(printed) == 401 and printed[0].startswith("row,")


def test_an_unusable_echo_is_named_and_the_old_output_kept(samples, tmp_path, monkeypatch):
    monkeypatch.setattr("echosphere.files.tables.blocks._MAX_ROWS_PER_BLOCK", 64)
    profiles, out = read_echoes(samples / "flight.mat").profiles, tmp_path / "decisions.csv"
    profiles[200], profiles[300, 5] = 0, np.nan
    np.save(tmp_path / "bad.npy", profiles)
    out.write_text("earlier")
    command = ("predict", samples / "model", tmp_path / "bad.npy", "--out", out)
    assert "bad.npy: row 200: " in refusal(*command)
    assert out.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2

    run(*command, "--keep-going")
    rows = read_decisions(out)
    assert [n for n, row in enumerate(rows) if row["error"]] == [200, 300]
    assert [n for n, row in enumerate(rows) if not row["nearest"]] == [200, 300]


def test_labels_stay_text_in_the_csv_and_the_terminal(samples, tmp_path):
    echoes = read_echoes(samples / "train.npz")[:150]
    labels = np.resize([*AWKWARD[:2], "歼-10 [red]"], 150)
    write_echoes(tmp_path / "a.csv", Batch(echoes.profiles, labels, echoes.aspects))
    shown = run("train", tmp_path / "a.csv", "--out", tmp_path / "model").out
    assert all(label in shown for label in labels[:3])
    run("predict", tmp_path / "model", tmp_path / "a.csv", "--out", tmp_path / "out.csv")
    nearest = column(read_decisions(tmp_path / "out.csv"), "nearest")
    assert nearest[:3] == ["'=1+1", "<b>x</b>", "歼-10 [red]"]


def test_train_extends_calibrates_and_takes_settings(samples, tmp_path):
    model, flight = tmp_path / "model", samples / "flight.mat"
    settings = ("--false-reject-rate", 0.1, "--set", "frame-capacity=4")
    run("train", samples / "train.npz", "--out", model, *settings)
    run("simulate", "--out", other := tmp_path / "other.npz", "--cells", 128, "--seed", 2)
    run("train", flight, "--extend", model, "--out", model, "--calibrate", other)
    described = Recognizer.load(model).describe()
    assert len(described["classes"]) == 4 and described["calibration"] == "measured"
    assert described["settings"]["frame_capacity"] == 4
    assert described["settings"]["false_reject_rate"] == 0.1


def test_inspect_counts_and_plots(tmp_path):
    profiles = np.random.default_rng(0).random((9000, 16), np.float32)
    profiles[8500] = 0
    labels = np.resize([*AWKWARD, "$x^$\x1b[2J"], 9000)
    write_echoes(tmp_path / "a.npz", Batch(profiles, labels, np.linspace(0, 89, 9000)))
    shown = run("inspect", tmp_path / "a.npz", "--plot", tmp_path / "a.png").out
    assert "9,000 profiles × 16 cells" in shown and shown.count("2,250") == 4
    assert "in 9 of the 36" in shown and "first at row 8500" in shown and "\x1b" not in shown
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect absent.mat", "absent.mat: no such file"),
        ("inspect model", "Binary files must end in"),
        ("train bare.npy --out new", "no labels were found"),
        ("train train.npz --out train.npz", "would be overwritten"),
        ("train train.npz --out absent/new", "absent: no such folder"),
        ("train train.npz --out new --set speed=9", "with one of false_reject_rate"),
        ("train train.npz --out new --frame-degrees -1", "frame_degrees"),
        ("train train.npz --out new --extend model --set cells=9", "setting cells"),
        ("predict train.npz train.npz", "train.npz: "),
        ("predict absent train.npz", "absent: No such file"),
        ("predict model bare.npy", "has 32 cells, where 128 are expected"),
        ("simulate --out a.xls", "must end in one of"),
        ("simulate --cells 2", "cells must be from"),
        ("evaluate train.npz --method magic", "no method is called 'magic'"),
        ("evaluate train.npz --hold-out glider", "no such class"),
        ("replay train.npz --model m --url nowhere", "must look like"),
    ],
)
def test_bad_input_gets_one_line(samples, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    for name in ("model", "train.npz"):
        (tmp_path / name).write_bytes((samples / name).read_bytes())
    np.save("bare.npy", np.ones((5, 32)))
    assert message in refusal(*command.split())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bare.npy", "model", "train.npz"]
