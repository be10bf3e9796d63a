import tracemalloc

import h5py
import numpy as np
import pytest
from scipy import sparse
from scipy.io import loadmat, savemat

from echosphere.errors import InputError
from echosphere.files.batch import Batch, concatenate
from echosphere.files.options import ReadOptions
from echosphere.files.reader import EchoReader, read_echoes
from echosphere.files.writer import WRITTEN_SUFFIXES, write_echoes
from echosphere.profiles.simulator import Simulator

ECHOES = Simulator(3, 32).tracks(3, 4)
COMPLEX = ECHOES.profiles
PROFILES = np.abs(COMPLEX)
LABELS = np.array(["歼-10", "=1+1", "a"] * 4)
CODES = np.arange(12) % 3
ONE_HOT = np.eye(3)[CODES]


@pytest.fixture
def mat(tmp_path):
    def save(version="5", **variables):
        savemat(tmp_path / "echoes.mat", variables, format=version)
        return tmp_path / "echoes.mat"

    return save


@pytest.fixture
def npz(tmp_path):
    def save(**variables):
        np.savez_compressed(tmp_path / "echoes.npz", **variables)
        return tmp_path / "echoes.npz"

    return save


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
def test_what_is_written_reads_back_without_options(tmp_path, suffix):
    batch = Batch(COMPLEX, LABELS, ECHOES.aspects, ECHOES.tracks)
    write_echoes(tmp_path / f"echoes{suffix}", batch)
    np.testing.assert_equal(read_echoes(tmp_path / f"echoes{suffix}").arrays(), batch.arrays())


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (np.array(["jet", "glider", "a"] * 4), ["jet", "glider", "a"] * 4),
        (LABELS.astype(object), LABELS),
        (CODES + 1.0, CODES + 1),
        (ONE_HOT, CODES),
        (ONE_HOT.T, CODES),
        (sparse.csc_array(ONE_HOT.T), CODES),
        ("jet", ["jet"] * 12),
    ],
    ids=["characters", "cells", "doubles", "one-hot", "one-hot rows", "sparse", "one for all"],
)
def test_matlab_labels(mat, stored, expected):
    echoes = read_echoes(mat(hrrp=PROFILES.T, trainLabels=stored), profiles_in="columns")
    np.testing.assert_array_equal(echoes.profiles, PROFILES)
    np.testing.assert_array_equal(echoes.labels, expected)


@pytest.mark.parametrize("version", ["4", "5"])
def test_labels_show_which_way_the_profiles_run(mat, version):
    for stored in (PROFILES, PROFILES.T):
        echoes = read_echoes(mat(version, X=stored, Y=CODES + 0.0))
        np.testing.assert_array_equal(echoes.profiles, PROFILES)


def test_a_lone_matlab_matrix_needs_its_direction_or_a_model(mat):
    path = mat(X=PROFILES.T)
    with pytest.raises(InputError, match=r"--profiles-in rows \(32 profiles of 12 cells\)"):
        read_echoes(path)
    np.testing.assert_array_equal(next(iter(EchoReader(path, cells=32))).profiles, PROFILES)


def test_struct_fields_and_struct_arrays(mat):
    path = mat(trial={"radar": {"hrrp": PROFILES}, "th": ECHOES.aspects, "y": ECHOES.aspects})
    echoes = read_echoes(path, variable="trial.radar.hrrp", aspects="th")
    np.testing.assert_array_equal(echoes.aspects, ECHOES.aspects)
    assert echoes.labels is None

    records = np.array(list(zip(PROFILES, LABELS, strict=True)), [("hrrp", "O"), ("label", "O")])
    echoes = read_echoes(mat(looks=records))
    np.testing.assert_array_equal(echoes.profiles, PROFILES)
    np.testing.assert_array_equal(echoes.labels, LABELS)


def test_one_hot_columns_inside_the_matrix(mat):
    path = mat(aa=np.c_[ONE_HOT, PROFILES])
    with pytest.raises(InputError, match=r"one-hot labels.*--label-columns 0,1,2"):
        read_echoes(path)
    echoes = read_echoes(path, label_columns="0,1,2")
    np.testing.assert_array_equal(echoes.profiles, PROFILES)
    np.testing.assert_array_equal(echoes.labels, CODES)


def test_matlab_7_3(tmp_path):
    path = tmp_path / "large.mat"
    with h5py.File(path, "w", userblock_size=512) as file:

        def store(name, values, kind):
            file[name] = values
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        parts = np.rec.fromarrays([COMPLEX.real.T, COMPLEX.imag.T], names="real,imag")
        store("data/hrrp", parts, "single")
        texts = [np.frombuffer(label.encode("utf-16-le"), "<u2")[:, None] for label in LABELS]
        cells = [store(f"#refs#/{number}", text, "char") for number, text in enumerate(texts)]
        store("data/labels", np.array([cells], h5py.ref_dtype), "cell")
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    echoes = read_echoes(path, profiles_in="rows")
    np.testing.assert_array_equal(echoes.profiles, COMPLEX)
    np.testing.assert_array_equal(echoes.labels, LABELS)


@pytest.mark.parametrize(
    ("values", "stored", "expected"),
    [
        ("db", 20 * np.log10(PROFILES), PROFILES),
        ("power", PROFILES**2, PROFILES),
        ("signed", -PROFILES, PROFILES),
        ("iq", COMPLEX.view(np.float32), COMPLEX),
        ("frequency", np.fft.fft(COMPLEX), COMPLEX),
    ],
)
def test_values_of_each_kind(npz, values, stored, expected):
    path = npz(x=stored)
    np.testing.assert_allclose(read_echoes(path, values=values).profiles, expected, atol=1e-5)
    if values != "power":
        with pytest.raises(InputError, match=f"--values {values}"):
            read_echoes(path)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("way", ["rows", "columns"])
def test_a_long_npy_file_in_either_order(tmp_path, order, way):
    profiles = np.random.default_rng(0).random((20_000, 8)).astype(">f4")
    np.save(tmp_path / "a.npy", np.array(profiles if way == "rows" else profiles.T, order=order))
    batches = list(EchoReader(tmp_path / "a.npy", ReadOptions(profiles_in=way)))
    assert len(batches) > 1
    np.testing.assert_array_equal(concatenate(batches).profiles, profiles)


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
def test_a_large_file_is_read_in_bounded_memory(tmp_path, suffix):
    profiles = np.broadcast_to(PROFILES[0], (300_000, 32))
    write_echoes(tmp_path / f"a{suffix}", Batch(profiles, np.arange(300_000) % 5))
    tracemalloc.start()
    count = sum(len(batch) for batch in EchoReader(tmp_path / f"a{suffix}"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300_000 and peak < profiles.nbytes / 4


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"a": PROFILES, "b": PROFILES}, r"--variable NAME.*a \(12 × 32, real\), b \(12"),
        ({"x": PROFILES, "labels": CODES[:9]}, "does not match the 12 profiles"),
        ({"x": PROFILES, "y": CODES, "target": CODES}, "could be y or target: add --labels"),
        ({"x": PROFILES, "labels": ONE_HOT * 2}, "row 0: one-hot"),
        ({"x": PROFILES.reshape(3, 32, 4)}, "--cell-axis 1 for 32 cells"),
        ({"x": PROFILES[:0]}, "holds no profiles"),
        ({"x": PROFILES.astype(object)}, "pickled"),
        ({"x": np.ones((2, 1_100_000), "u1")}, "1,100,000 cells"),
    ],
)
def test_an_ambiguous_archive_says_what_to_add(npz, variables, message):
    with pytest.raises(InputError, match=message):
        read_echoes(npz(**variables))


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".h5"])
def test_a_file_cut_short_is_called_damaged(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_echoes(path, Batch(PROFILES, LABELS))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match=f"a{suffix}: it is damaged"):
        read_echoes(path)


def test_a_folder_per_class(tmp_path):
    for name in ("jet", "歼-10"):
        (tmp_path / name).mkdir()
    np.save(tmp_path / "jet/pass10.npy", PROFILES[5])
    np.savetxt(tmp_path / "jet/pass2.csv", PROFILES[:5], delimiter=",")
    np.savez(tmp_path / "歼-10/a.npz", profiles=PROFILES[6:], aspects=ECHOES.aspects[6:])
    (tmp_path / "jet/._pass2.csv").write_bytes(b"\x00\x05")
    (tmp_path / "README.txt").write_text("Two classes")
    echoes = read_echoes(tmp_path)
    np.testing.assert_array_equal(echoes.profiles, PROFILES)
    assert echoes.labels.tolist() == ["jet"] * 6 + ["歼-10"] * 6
    np.testing.assert_array_equal(echoes.aspects, np.r_[[np.nan] * 6, ECHOES.aspects[6:]])
    assert len(set(echoes.recordings)) == 3

    np.savez(tmp_path / "jet/z.npz", profiles=PROFILES, labels=LABELS)
    with pytest.raises(InputError, match="differ from the name of its folder"):
        read_echoes(tmp_path)
    assert set(read_echoes(tmp_path, labels="none").labels) == {"jet", "歼-10"}


def test_the_sides_of_a_data_set_are_not_its_classes(tmp_path):
    for side in ("train", "test"):
        (tmp_path / side / "jet").mkdir(parents=True)
        np.save(tmp_path / side / "jet/a.npy", PROFILES)
    with pytest.raises(InputError, match="give one of its folders"):
        read_echoes(tmp_path)
    assert read_echoes(tmp_path, class_per="folder").labels.tolist() == ["jet"] * 24


def test_files_from_the_field(data_dir):
    folder = data_dir / "files"
    simulated = read_echoes(folder / "Simulated_HRR_profiles.csv").profiles
    assert simulated.shape == (32, 256) and simulated[0, 0] == np.complex64(-2.0415 + 2.6169j)

    umbc, stored = read_echoes(folder / "umbc_data.npz"), np.load(folder / "umbc_data.npz")
    with stored:
        np.testing.assert_allclose(umbc.profiles, stored["out_x"], rtol=1e-6)
        np.testing.assert_array_equal(umbc.labels, stored["out_y"])

    mig = folder / "mig25.mat"
    with pytest.raises(InputError, match="--profiles-in"):
        read_echoes(mig)
    gotcha = folder / "data_3dsar_pass1_az001_HH.mat"
    data = loadmat(gotcha, simplify_cells=True)["data"]
    for path, spectra in ((mig, loadmat(mig)["X"]), (gotcha, data["fp"])):
        with pytest.raises(InputError, match="--values frequency"):
            read_echoes(path, profiles_in="columns")
        profiles = read_echoes(path, profiles_in="columns", values="frequency").profiles
        np.testing.assert_allclose(profiles, np.fft.ifft(spectra, axis=0).T, rtol=1e-5)
    echoes = read_echoes(gotcha, aspects="data.th", values="frequency")
    np.testing.assert_array_equal(echoes.aspects, data["th"])
    np.testing.assert_allclose(echoes.cell_metres, 0.24, rtol=0.01)  # a band of 624 MHz
