"""The options for reading files, as the commands offer them."""

from dataclasses import fields

import numpy as np
import pytest
from typer.main import get_command

from echosphere import Recognizer
from echosphere.files.options import ReadOptions
from echosphere.files.reader import read_echoes
from echosphere_service.cli.app import app
from tests.support.commands import read_decisions, refusal, run


@pytest.fixture
def apart(samples, tmp_path):
    """Profiles and labels in two files."""
    echoes = read_echoes(samples / "train.npz")[:120]
    np.save(tmp_path / "x.npy", echoes.profiles.reshape(30, 4, -1))
    (tmp_path / "y.csv").write_text("\n".join(echoes.labels))
    return tmp_path / "x.npy", tmp_path / "y.csv"


def test_every_command_that_reads_echoes_offers_every_option():
    top = get_command(app).commands
    commands = [*top.values(), *top["models"].commands.values()]
    offered = [{parameter.name for parameter in command.params} for command in commands]
    reading = [names for names in offered if "profiles_in" in names]
    assert len(reading) >= 7
    assert all({field.name for field in fields(ReadOptions)} <= names for names in reading)


def test_a_cube_with_a_second_file_from_inspection_to_decisions(apart, tmp_path):
    x, y = apart
    shown = run("inspect", x, "--labels", y, "--cell-metres", 0.25).out
    assert "120 profiles × 128 cells" in shown and "0.25 m" in shown
    run("train", x, "--labels", y, "--out", tmp_path / "model")
    assert set(Recognizer.load(tmp_path / "model").classes_) == set(y.read_text().split())
    run("predict", tmp_path / "model", x, "--labels", y, "--out", tmp_path / "out.csv")
    assert [
        row["true_label"] for row in read_decisions(tmp_path / "out.csv")
    ] == y.read_text().split()


def test_a_second_file_labels_one_file_only_and_is_not_overwritten(apart, tmp_path):
    x, y = apart
    np.save(other := tmp_path / "other.npy", np.load(x)[::-1])
    message = refusal("train", x, "--labels", y, "--calibrate", other, "--out", tmp_path / "model")
    assert "other.npy: no labels" in message
    assert "overwritten" in refusal("train", x, "--labels", y, "--out", y)


def test_inspect_draws_recordings_of_any_lengths(tmp_path):
    for cells in (9_000, 64):
        np.savez(tmp_path / f"{cells}.npz", x=np.ones((3, cells)), cell_metres=10 / cells)
    assert "6 profiles" in run("inspect", tmp_path, "--plot", tmp_path / "a.png").out


def test_a_folder_of_unlabelled_files_names_the_flag(apart, tmp_path):
    apart[1].unlink()
    assert "--class-per file" in refusal("train", tmp_path, "--out", tmp_path / "a.model")
    assert "--cell-axis 7" in refusal("inspect", apart[0], "--cell-axis", 7)


def test_a_new_model_has_a_taper_and_an_older_one_goes_on_without(samples, tmp_path):
    echoes, path = read_echoes(samples / "train.npz")[:120], tmp_path / "spectra.npz"
    np.savez(path, x=np.fft.fft(echoes.profiles), labels=echoes.labels)
    run("train", path, "--values", "frequency", "--out", tmp_path / "new")
    assert Recognizer.load(tmp_path / "new").settings.reading.taper == "hamming"
    assert "taper hamming" in run("predict", tmp_path / "new", path).err
    assert "differs" in run("predict", tmp_path / "new", path, "--taper", "none").err
    Recognizer(cell_metres=0.15).fit(echoes.profiles, echoes.labels).save(tmp_path / "old")
    assert "taper none" in run("predict", tmp_path / "old", path, "--values", "frequency").err
    both = tmp_path / "old", tmp_path / "new"
    assert "--taper" in refusal("compare", *both, path, "--values", "frequency")
    np.savez(path, x=echoes.profiles, range=-0.15 * np.arange(128))
    assert "--no-reverse" in run("predict", tmp_path / "old", path).err
