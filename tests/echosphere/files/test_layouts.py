"""Ways in which people keep profiles, labels and axes, beyond one matrix in one file."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from echosphere.errors import InputError
from echosphere.files.batch import Batch, concatenate
from echosphere.files.options import ReadOptions
from echosphere.files.reader import EchoReader, read_echoes
from echosphere.files.writer import WRITTEN_SUFFIXES, write_echoes
from echosphere.profiles.simulator import Simulator

COMPLEX = Simulator(2, 32).echoes(12).profiles.astype(complex)
PROFILES = np.abs(COMPLEX)
SPECTRA = np.fft.fft(COMPLEX)
LABELS = ["small cart"] * 6 + ["target"] * 6
CODES = [0] * 6 + [1] * 6
ASPECTS = np.arange(12) * 2.5
HERTZ = 9e9 + 1e7 * np.arange(32)
METRES = 299_792_458 / (2 * 32e7)
RANGES = 100 + 0.15 * np.arange(32)


def same(echoes, expected=PROFILES):
    np.testing.assert_allclose(echoes.profiles, expected, atol=1e-5 * PROFILES.max())


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[name] for name in LABELS], LABELS),
        ([[name] for name in LABELS[::-1]], LABELS[::-1]),
        ([LABELS], LABELS),
        ([["Label"], *([name] for name in LABELS)], LABELS),
        ([["vehicle"], *([name] for name in LABELS)], LABELS),
        ([["", "0"], *enumerate(LABELS)], LABELS),
        ([["az", "class"], *zip(ASPECTS, LABELS, strict=True)], LABELS),
        ([[f"{code:.18e}"] for code in CODES], CODES),
        (np.eye(2)[CODES].tolist(), CODES),
        ([["small cart", "target"], *np.eye(2)[CODES].tolist()], LABELS),
    ],
)
def test_labels_in_a_second_file(table, rows, expected):
    echoes = read_echoes(table(PROFILES.tolist()), labels=table(rows, "y.csv"))
    assert echoes.labels.astype(str).tolist() == list(map(str, expected))


def test_a_second_file_shows_the_direction_and_may_hold_several_things(tmp_path):
    savemat(tmp_path / "x.mat", {"X": PROFILES.T})
    savemat(tmp_path / "truth.mat", {"Y": np.eye(2)[CODES].T, "th_rad": np.radians(ASPECTS)})
    truth = tmp_path / "truth.mat"
    echoes = read_echoes(tmp_path / "x.mat", labels=truth, aspects=f"{truth}:th_rad")
    same(echoes)
    assert echoes.labels.tolist() == CODES
    np.testing.assert_allclose(echoes.aspects, ASPECTS)


@pytest.mark.parametrize("count", [8_999, 9_001])
def test_no_echo_is_handed_out_if_the_labels_do_not_match(table, tmp_path, count):
    np.save(tmp_path / "x.npy", np.tile(PROFILES, (750, 1)))
    options = ReadOptions(labels=table([[n % 2] for n in range(count)], "y.csv"))
    with pytest.raises(InputError, match=rf"y\.csv: it has {count:,} labels for 9,000 profiles"):
        next(iter(EchoReader(tmp_path / "x.npy", options)))


def test_a_second_file_is_matched_by_id_or_by_file_name(table, tmp_path):
    header = ["id", *(f"c{cell}" for cell in range(32))]
    path = table([header, *([n, *row] for n, row in enumerate(PROFILES.tolist()))])
    truth = table([["id", "label"], *reversed([*enumerate(LABELS)])], "y.csv")
    assert read_echoes(path, labels=truth).labels.tolist() == LABELS

    table(PROFILES[:6].tolist(), "set/a.csv")
    table(PROFILES[6:].tolist(), "set/b.csv")
    truth = table([["file", "label"], ["b.csv", "target"], ["a", "small cart"]], "set/y.csv")
    assert read_echoes(tmp_path / "set", labels=truth).labels.tolist() == LABELS
    table(PROFILES[6:].tolist(), "set/c.csv")
    with pytest.raises(InputError, match=r"no row for c\.csv"):
        read_echoes(tmp_path / "set", labels=truth)


def test_a_file_for_each_class(table, tmp_path):
    for number, name in enumerate(["an-26_1", "an-26_2", "yak-42_1"]):
        table(PROFILES[4 * number : 4 * number + 4].tolist(), f"{name}.csv")
    assert read_echoes(tmp_path).labels is None
    assert len(set(read_echoes(tmp_path, class_per="file").labels)) == 3
    assert (
        read_echoes(tmp_path, class_per="prefix").labels.tolist() == ["an-26"] * 8 + ["yak-42"] * 4
    )


def test_a_variable_for_each_class(tmp_path):
    many = np.tile(PROFILES, (2, 1))
    flat = {"T72": many[:10].T, "T72_az": ASPECTS[:10], "BMP2": many[10:].T, "r": RANGES}
    savemat(tmp_path / "a.mat", flat)
    echoes = read_echoes(tmp_path / "a.mat", class_per="variable")
    same(echoes, many)
    assert echoes.labels.tolist() == ["T72"] * 10 + ["BMP2"] * 14
    np.testing.assert_array_equal(echoes.aspects, np.r_[ASPECTS[:10], [np.nan] * 14])

    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, rows in (("cart", slice(6)), ("pole", slice(6, 12))):
            file[f"trial/{name}/hrrp"], file[f"trial/{name}/azimuth"] = (
                PROFILES[rows],
                ASPECTS[rows],
            )
    echoes = read_echoes(tmp_path / "a.h5", class_per="variable")
    assert echoes.labels.tolist() == ["cart"] * 6 + ["pole"] * 6
    np.testing.assert_array_equal(echoes.aspects, ASPECTS)


@pytest.mark.parametrize("labels", [np.array([0, 0, 1]), np.eye(2)[[0, 0, 1]]])
def test_a_cube_with_labels_for_each_frame(tmp_path, labels):
    np.savez(tmp_path / "a.npz", x=PROFILES.reshape(3, 4, 32), y=labels, az=ASPECTS.reshape(3, 4))
    np.save(tmp_path / "y.npy", labels)
    for options in ({}, {"labels": tmp_path / "y.npy"}):
        echoes = read_echoes(tmp_path / "a.npz", **options)
        same(echoes)
        assert echoes.labels.tolist() == [0] * 8 + [1] * 4
        np.testing.assert_array_equal(echoes.aspects, ASPECTS)


def test_a_matlab_cube_with_its_cells_first(tmp_path):
    savemat(tmp_path / "a.mat", {"x": PROFILES.reshape(3, 4, 32).T, "az": ASPECTS.reshape(3, 4).T})
    with pytest.raises(InputError, match="--cell-axis 0 for 32 cells"):
        read_echoes(tmp_path / "a.mat")
    echoes = read_echoes(tmp_path / "a.mat", cell_axis=0)
    same(echoes)
    np.testing.assert_array_equal(echoes.aspects, ASPECTS)


@pytest.mark.parametrize("axis", [1, 2])
def test_a_long_cube_is_read_in_blocks_that_cut_its_frames(tmp_path, axis):
    cube = np.random.default_rng(0).random((3_001, 7, 8), "f4")
    np.save(tmp_path / "a.npy", np.moveaxis(cube, 2, axis))
    batches = list(EchoReader(tmp_path / "a.npy", ReadOptions(cell_axis=axis)))
    assert len(batches) == 3
    np.testing.assert_array_equal(concatenate(batches).profiles, cube.reshape(-1, 8))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_an_axis_of_real_and_imaginary_parts(tmp_path, axis):
    np.save(tmp_path / "a.npy", np.stack([SPECTRA.real, SPECTRA.imag], axis))
    with pytest.raises(InputError, match="--values iq"):
        read_echoes(tmp_path / "a.npy")
    same(read_echoes(tmp_path / "a.npy", values="iq-frequency"), COMPLEX)


@pytest.mark.parametrize("names", [("I", "Q"), ("hrrp_re", "hrrp_im"), ("realPart", "imagPart")])
def test_parts_in_two_variables(tmp_path, names):
    np.savez(tmp_path / "a.npz", **dict(zip(names, (COMPLEX.real, COMPLEX.imag), strict=True)))
    same(read_echoes(tmp_path / "a.npz"), COMPLEX)


@pytest.mark.parametrize(
    "names", [("re{}", "im{}"), ("I_{}", "Q_{}"), ("c{}.real", "c{}.imag"), ("Re", "Im")]
)
def test_parts_in_columns_of_each_row(table, names):
    header = [name.format(cell) for cell in range(32) for name in names]
    path = table([header, *SPECTRA.view(float).tolist()])
    same(read_echoes(path, values="frequency"), COMPLEX)
    same(read_echoes(path, values="iq"), SPECTRA.astype("c8"))


SWEEP = SPECTRA[0]
DECIBELS, DEGREES = 20 * np.log10(abs(SWEEP)), np.angle(SWEEP, deg=True)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        (["Freq(Hz)", "S21(REAL)", "S21(IMAG)"], [HERTZ, SWEEP.real, SWEEP.imag]),
        (["Freq(Hz)", "S21(DB)", "S21(DEG)"], [HERTZ, DECIBELS, DEGREES]),
        (["freq[Hz]", "re:Trc1_S21", "im:Trc1_S21"], [HERTZ, SWEEP.real, SWEEP.imag]),
        (["f_GHz", "Imag", "Real"], [HERTZ / 1e9, SWEEP.imag, SWEEP.real]),
        (["Frequency (MHz)", "Magnitude (V)", "Phase"], [HERTZ / 1e6, abs(SWEEP), np.angle(SWEEP)]),
        (["Frequency", "S11 Log Mag(dB)", "S11 Phase(°)"], [HERTZ, DECIBELS, DEGREES]),
        (["Frequency", "I", "Q"], [HERTZ[::-1], SWEEP.real[::-1], SWEEP.imag[::-1]]),
        (["Frequency", "S21"], [HERTZ, SWEEP]),
    ],
)
def test_a_network_analysers_export(table, header, columns):
    rows = zip(*(column.tolist() for column in columns), strict=True)
    path = table([["! Trace 1"], ["Points", 32], ["BEGIN"], header, *rows, ["END"]])
    for options in ({}, {"values": "frequency", "profiles_in": "columns"}):
        echoes = read_echoes(path, **options)
        same(echoes, COMPLEX[:1])
        np.testing.assert_allclose(echoes.cell_metres, [METRES])


def test_sweeps_that_need_a_word(table):
    both = np.c_[HERTZ, SPECTRA[:2].T.copy().view(float)].tolist()
    path = table([["Freq", "S11 re", "S11 im", "S21 re", "S21 im"], *both])
    with pytest.raises(InputError, match=r"--variable NAME.*S11.*S21"):
        read_echoes(path)
    same(read_echoes(path, variable="s21"), COMPLEX[1:2])

    path = table([row[:3] for row in both])
    with pytest.raises(InputError, match="--values iq-frequency"):
        read_echoes(path)
    same(read_echoes(path, values="iq-frequency"), COMPLEX[:1])

    with pytest.raises(InputError, match="no phase"):
        read_echoes(table([["Freq", "S21"], *np.c_[HERTZ, abs(SWEEP)].tolist()]))
    logarithmic = np.c_[np.geomspace(1e9, 9e9, 32), SWEEP.real, SWEEP.imag].tolist()
    with pytest.raises(InputError, match="does not step evenly"):
        read_echoes(table([["Freq", "re", "im"], *logarithmic]))


@pytest.mark.parametrize(
    ("header", "metres"),
    [
        (["label", *RANGES.round(2)], 0.15),
        (["label", *(f"{100 * r:.0f} cm" for r in RANGES)], 0.15),
        (["label", *(f"range_{r:.2f}" for r in RANGES)], 0.15),
        (["label", *range(32)], None),
        (["label", *(f"m{cell}" for cell in range(32))], None),
        (["label", *(f"bin {2 * cell}" for cell in range(32))], None),
    ],
)
def test_cell_size_from_a_header(table, header, metres):
    echoes = read_echoes(table([header, *(["a", *row] for row in PROFILES.tolist())]))
    same(echoes)
    assert echoes.cell_metres == (metres and pytest.approx([metres] * 12))


@pytest.mark.parametrize(
    ("above", "axis", "metres"),
    [
        ([["Range (m)", "Amplitude"]], RANGES, 0.15),
        ([["Distance", "Level"], ["mm", "V"]], 1_000 * RANGES, 0.15),
        ([["Time (ns)", "Amplitude"]], np.arange(32.0), 0.149896229),
        ([["bin", "Amplitude"]], np.arange(32), None),
        ([], RANGES, None),
    ],
)
def test_one_profile_beside_its_axis(table, above, axis, metres):
    echoes = read_echoes(table([*above, *np.c_[axis, PROFILES[0]].tolist()]))
    same(echoes, PROFILES[:1])
    assert echoes.cell_metres == (metres and pytest.approx([metres]))


@pytest.mark.parametrize(
    ("others", "values", "metres"),
    [
        ({"range_axis": RANGES}, None, 0.15),
        ({"rangeKm": RANGES / 1_000}, None, 0.15),
        ({"cell_size": 0.15}, None, 0.15),
        ({"cell_metres": 0.2, "range": RANGES}, None, 0.2),
        ({"freq": HERTZ, "range": RANGES}, "frequency", METRES),
        ({"df": 1e7}, "frequency", METRES),
        ({"range": np.arange(32)}, None, None),
        ({"range": 5_000 - 2.5 * np.arange(12)}, None, None),
        ({"range_resolution": 0.3, "freq": HERTZ}, None, None),
    ],
)
def test_cell_size_from_a_variable(tmp_path, others, values, metres):
    np.savez(tmp_path / "a.npz", x=SPECTRA if values else PROFILES, **others)
    echoes = read_echoes(tmp_path / "a.npz", values=values)
    assert echoes.cell_metres == (metres and pytest.approx([metres] * 12))
    assert read_echoes(tmp_path / "a.npz", values=values, cell_metres=2).cell_metres[0] == 2


def test_cell_size_from_hdf5_attributes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"], file["range"] = PROFILES, 100 * RANGES
        file["range"].attrs["units"] = "cm"
    np.testing.assert_allclose(read_echoes(tmp_path / "a.h5").cell_metres, 0.15)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"], file.attrs["cell_metres"] = PROFILES, 0.3
    np.testing.assert_allclose(read_echoes(tmp_path / "a.h5").cell_metres, 0.3)


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
def test_cell_size_is_written_and_lets_another_length_through(tmp_path, suffix):
    path, batch = tmp_path / f"a{suffix}", Batch(PROFILES, np.array(LABELS))
    write_echoes(path, batch)
    with pytest.raises(InputError, match="--cell-metres"):
        EchoReader(path, cells=64).read()
    same(EchoReader(path, cells=64, windows=True).read())
    write_echoes(path, Batch(PROFILES, batch.labels, cell_metres=np.full(12, 0.25)))
    assert EchoReader(path, cells=64).read().cell_metres.tolist() == [0.25] * 12


def test_recordings_of_different_lengths_keep_their_ranges(tmp_path):
    for cells, metres in ((64, 0.2), (96, 0.1)):
        ranges = metres * np.arange(cells)
        np.savez(tmp_path / f"{cells}.npz", x=np.exp(-((ranges - 6) ** 2)), range=ranges)
    echoes = read_echoes(tmp_path)
    np.testing.assert_allclose(echoes.profiles.argmax(axis=1) * echoes.cell_metres, 6, atol=0.07)


def test_times_are_read_on_request(tmp_path):
    np.savez(tmp_path / "a.npz", x=PROFILES, t=1.7e9 + ASPECTS)
    assert read_echoes(tmp_path / "a.npz").times is None
    np.testing.assert_array_equal(read_echoes(tmp_path / "a.npz", times="t").times, 1.7e9 + ASPECTS)


@pytest.mark.parametrize("order", ["C", "F"])
def test_sweeps_below_one_another(table, order):
    grids = np.broadcast_arrays(HERTZ, ASPECTS[:, None], SPECTRA.real, SPECTRA.imag)
    rows = np.stack([grid.ravel(order) for grid in grids], axis=1).tolist()
    echoes = read_echoes(table([["Freq", "Azimuth", "Re", "Im"], *rows]))
    same(echoes, COMPLEX)
    np.testing.assert_array_equal(echoes.aspects, ASPECTS)


def test_a_last_sweep_cut_short(table):
    rows = np.c_[np.tile(RANGES, 12), PROFILES.ravel()][:-3].tolist()
    with pytest.raises(InputError, match="not for sweeps of equal length"):
        read_echoes(table([["Range", "Amplitude"], *rows]))


def test_two_columns_of_one_name_are_parts_on_request(table):
    path = table([["Frequency", "Trace", "Trace"], *np.c_[HERTZ, SWEEP.real, SWEEP.imag].tolist()])
    for options in ({}, {"profiles_in": "columns", "values": "frequency"}):
        with pytest.raises(InputError, match="--values iq"):
            read_echoes(path, **options)
    same(read_echoes(path, values="iq"), COMPLEX[:1])


def test_a_data_set_for_each_frame(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for number, profile in enumerate(PROFILES):
            file[f"frame_{number}"] = profile
    same(read_echoes(tmp_path / "a.h5"))


def test_decibels_by_name(tmp_path):
    np.savez(tmp_path / "a.npz", hrrp_dB=20 * np.log10(PROFILES) + 120)
    np.testing.assert_allclose(read_echoes(tmp_path / "a.npz").profiles, 1e6 * PROFILES, rtol=1e-5)


def test_long_windows(table, tmp_path):
    windows = np.random.default_rng(0).rayleigh(size=(3, 70_000)).round(3)
    np.save(tmp_path / "a.npy", windows)
    for path in (tmp_path / "a.npy", table(windows.tolist())):
        np.testing.assert_array_equal(read_echoes(path).profiles, windows.astype("f4"))


def test_a_second_file_shows_that_a_table_has_its_profiles_in_columns(table):
    echoes = read_echoes(table(PROFILES.T.tolist()), labels=table([[n] for n in LABELS], "y.csv"))
    same(echoes)
    assert echoes.labels.tolist() == LABELS


def test_two_titled_columns_of_complex_samples_are_two_classes(table):
    path = table([["cart", "pole"], *SPECTRA[:2].T.tolist()])
    echoes = read_echoes(path, profiles_in="columns", values="frequency")
    same(echoes, COMPLEX[:2])
    assert echoes.labels.tolist() == ["cart", "pole"]


def test_only_a_columns_own_name_gives_its_unit(table):
    levels = 20 * np.log10(PROFILES[:2].T / PROFILES.max())
    path = table([["Range (m)", "S11 (dB)", "S21 (dB)"], *np.c_[RANGES, levels].tolist()])
    found = read_echoes(path, variable="S21").profiles
    np.testing.assert_allclose(found, PROFILES[1:2] / PROFILES.max(), rtol=1e-5)
    same(read_echoes(table([["Gain 20 dB"], *PROFILES[:1].T.tolist()])), PROFILES[:1])
