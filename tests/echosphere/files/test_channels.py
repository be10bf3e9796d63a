"""Files of several channels, and of vectors."""

import numpy as np
import pytest
from scipy.io import savemat

from echosphere.errors import InputError
from echosphere.files.batch import Batch
from echosphere.files.options import ReadOptions
from echosphere.files.reader import EchoReader, read_echoes
from echosphere.files.writer import WRITTEN_SUFFIXES, write_echoes
from echosphere.profiles.simulator import Simulator

MADE = Simulator(classes=3, cells=32, channels=2).echoes(12)
CUBE, LABELS = np.abs(MADE.profiles), MADE.labels
VECTORS = np.random.default_rng(0).normal(size=(12, 20)).astype(np.float32)


@pytest.fixture
def npz(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "echoes.npz", **arrays)
        return tmp_path / "echoes.npz"

    return save


def assert_read(batch, profiles=CUBE):
    np.testing.assert_allclose(batch.profiles, profiles, rtol=1e-5, atol=1e-5, strict=True)
    assert batch.labels.tolist() == LABELS.tolist()


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
def test_what_is_written_comes_back_without_options(tmp_path, suffix):
    write_echoes(path := tmp_path / f"echoes{suffix}", Batch(MADE.profiles, LABELS))
    assert_read(read_echoes(path), MADE.profiles)
    write_echoes(path, Batch(MADE.profiles[:1]))
    np.testing.assert_array_equal(read_echoes(path).profiles, MADE.profiles[:1])


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 1, 0)])
def test_the_axes_may_be_in_any_order(tmp_path, npz, monkeypatch, order):
    monkeypatch.setattr("echosphere.files.tables.blocks._MAX_ROWS_PER_BLOCK", 5)
    arrays = {"profiles": CUBE.transpose(order).copy(), "labels": LABELS.astype(object)}
    savemat(tmp_path / "echoes.mat", arrays)
    for path in (tmp_path / "echoes.mat", npz(**arrays | {"labels": LABELS})):
        assert_read(read_echoes(path, channel_axis=order.index(1)))
        assert_read(read_echoes(path, channel_axis=order.index(1) - 3, cell_axis=order.index(2)))
        batches = list(EchoReader(path, cells=32, channels=2))
        assert len(batches) == 3
        np.testing.assert_array_equal(np.concatenate([each.profiles for each in batches]), CUBE)


def test_a_cube_is_sweeps_unless_something_says_otherwise(npz):
    assert read_echoes(npz(profiles=CUBE)).profiles.shape == (24, 32)
    assert read_echoes(npz(profiles=CUBE[:, :1]), channel_axis=1).profiles.shape == (12, 32)


def test_frames_of_sweeps_of_channels_in_two_parts(npz):
    parts = np.stack([MADE.profiles.real, MADE.profiles.imag], -1).reshape(3, 4, 2, 32, 2)
    path = npz(profiles=parts, labels=LABELS.reshape(3, 4))
    assert_read(read_echoes(path, channel_axis=2, values="iq"), MADE.profiles)
    with pytest.raises(InputError, match="add --channel-axis 2, or --channel-axis 4"):
        EchoReader(path, ReadOptions(values="iq"), channels=2).read()


def test_a_variable_for_each_channel(npz):
    spectra = np.fft.fft(MADE.profiles)
    path = npz(vv=spectra[:, 1], hh=spectra[:, 0], labels=LABELS, short=spectra[:5, 0])
    assert_read(read_echoes(path, variable="hh, vv", values="frequency"), MADE.profiles)
    with pytest.raises(InputError, match="--variable A,B if each is a channel"):
        read_echoes(path)
    with pytest.raises(InputError, match=r"alike in size and kind.*short \(5 × 32"):
        read_echoes(path, variable="hh,short")
    with pytest.raises(InputError, match="not both"):
        read_echoes(path, variable="hh,vv", channel_axis=1)


def test_a_series_of_columns_for_each_channel(table):
    names = [f"{channel}_{cell}" for cell in range(32) for channel in ("ch1", "ch10")]
    rows = zip(LABELS, *CUBE.swapaxes(1, 2).reshape(12, -1).T, strict=True)
    path = table([["label", *names], *rows])
    assert_read(read_echoes(path, variable="ch1,ch10"))
    with pytest.raises(InputError, match="start with 'ch2'"):
        read_echoes(path, variable="ch1,ch2")
    with pytest.raises(InputError, match=r"--channel-axis is for \.mat"):
        read_echoes(path, channel_axis=1)


def test_a_wrong_number_of_channels_is_named(npz, tmp_path):
    with pytest.raises(InputError, match="1 channel, and it must have 2: add --channel-axis N"):
        EchoReader(npz(profiles=CUBE[:, 0]), channels=2).read()
    with pytest.raises(InputError, match="32 channels, and at most 16"):
        read_echoes(npz(profiles=np.tile(CUBE, (1, 4, 1))), channel_axis=2, cell_axis=1)
    (folder := tmp_path / "set").mkdir()
    np.save(folder / "a.npy", CUBE)
    np.save(folder / "b.npy", CUBE[:, [0, 1, 0]])
    with pytest.raises(InputError, match=r"b\.npy: .* 3 channels, and it must have 2"):
        read_echoes(folder, channel_axis=1)


def test_a_fault_names_the_row_of_its_echo(npz):
    cube = CUBE.copy()
    cube[7, 1, 3] = -1
    with pytest.raises(InputError, match="row 7: cell 3 is -1"):
        read_echoes(npz(profiles=cube), channel_axis=1)


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
@pytest.mark.parametrize("length", [1, 2, 3, 20])
def test_vectors_of_any_length_keep_their_signs(tmp_path, suffix, length):
    write_echoes(path := tmp_path / f"vectors{suffix}", Batch(VECTORS[:, :length], LABELS))
    assert_read(read_echoes(path, values="vector"), VECTORS[:, :length])


def test_named_features_are_all_kept_and_no_name_is_a_unit_or_an_axis(table):
    names = ["rcs_db", "range", "x", "y", *(f"f{number}" for number in range(16))]
    path = table([[*names, "label"], *zip(*VECTORS.T, LABELS, strict=True)])
    assert_read(read := read_echoes(path, values="vector"), VECTORS)
    assert read.cell_metres is None


@pytest.mark.parametrize("text", ["label;size\na;0,12\nb;2,5\n", "label,size\na,n/a\nb,2\nc,3\n"])
def test_a_table_of_single_values_is_not_misread(tmp_path, text):
    (tmp_path / "sizes.csv").write_text(text)
    with pytest.raises(InputError, match="could be titles, or damaged rows"):
        read_echoes(tmp_path / "sizes.csv", values="vector")
