import json

import numpy as np
import pytest

from echosphere import Recognizer
from echosphere.errors import InputError
from echosphere.files.options import ReadOptions
from echosphere.files.reader import EchoReader, read_echoes
from echosphere.profiles.simulator import Simulator

COMPLEX = Simulator(2, 32).echoes(12).profiles
PROFILES, RANGES = np.abs(COMPLEX) / np.abs(COMPLEX).max(), 0.15 * np.arange(32)


def test_a_reading_travels_with_the_model_and_changes_no_decision():
    profiles = np.random.default_rng(0).random((40, 32))
    model = Recognizer().fit(profiles, np.arange(40) % 2)
    before = model.recognize(profiles).score
    assert model.describe()["settings"]["reading"] is None
    reading = {"values": "frequency", "taper": "hamming", "axis": "falling", "reverse": True}
    reading |= {"negative": False}
    loaded = Recognizer.from_bytes(model.configure(reading=reading).to_bytes())
    assert json.loads(json.dumps(loaded.describe()))["settings"]["reading"] == reading
    np.testing.assert_array_equal(model.recognize(profiles).score, before)


@pytest.fixture
def later(tmp_path):
    def read(first, options, second):
        np.savez(tmp_path / "first.npz", **first)
        np.savez(tmp_path / "second.npz", **second)
        (reader := EchoReader(tmp_path / "first.npz", ReadOptions(**options))).read()
        return read_echoes(tmp_path / "second.npz", like=reader.reading).profiles

    return read


@pytest.mark.parametrize(
    ("values", "first", "second", "expected"),
    [
        ("power", PROFILES**2, PROFILES**2, PROFILES),
        ("db", 20 * np.log10(PROFILES), 20 * np.log10(PROFILES), PROFILES),
        ("db", 20 * np.log10(PROFILES) + 100, 20 * np.log10(PROFILES) + 100, 1e5 * PROFILES),
        ("db", 20 * np.log10(PROFILES), PROFILES, PROFILES),
        ("iq", COMPLEX.view("f4"), COMPLEX.view("f4"), COMPLEX),
        ("frequency", np.fft.fft(COMPLEX), np.fft.fft(COMPLEX), COMPLEX),
    ],
)
def test_values_are_read_as_the_training_files_were(later, values, first, second, expected):
    found = later({"x": first}, {"values": values}, {"x": second})
    np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


def test_range_cells_are_not_transformed_for_a_model_of_frequency_samples(later):
    with pytest.raises(InputError, match=r"unlike the training file.*--values complex"):
        later({"x": np.fft.fft(COMPLEX)}, {"values": "frequency"}, {"x": COMPLEX})


def test_cells_run_as_the_training_files_did(later):
    falling, rising = {"x": PROFILES[:, ::-1], "r": RANGES[::-1]}, {"x": PROFILES, "r": RANGES}
    for second in (falling, rising):
        np.testing.assert_array_equal(later(falling, {}, second), PROFILES)
        np.testing.assert_array_equal(later(falling, {"reverse": False}, second), falling["x"])
    with pytest.raises(InputError, match=r"--reverse.*--no-reverse"):
        later(falling, {}, {"x": PROFILES})
