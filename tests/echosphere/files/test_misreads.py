"""Files that could be read in a wrong way without anything failing."""

import warnings

import h5py
import numpy as np
import pytest

from echosphere.errors import InputError
from echosphere.files.batch import Batch
from echosphere.files.options import ON_COMMAND_LINE, ReadOptions
from echosphere.files.reader import EchoReader, read_echoes
from echosphere.files.writer import write_echoes
from echosphere.profiles.simulator import Simulator

RANDOM = np.random.default_rng(1)
COMPLEX = Simulator(2, 64).echoes(40).profiles
PROFILES = np.abs(COMPLEX).astype(float).round(5)
LABELS = ["cart"] * 20 + ["pole"] * 20
HEADER = ["label", *(f"c{cell}" for cell in range(64))]
ROWS = [[label, *row] for label, row in zip(LABELS, PROFILES.tolist(), strict=True)]


def same(echoes, expected=PROFILES):
    np.testing.assert_allclose(echoes.profiles, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("count", [9, 40])
@pytest.mark.parametrize("title", [None, "sweep_{}", "V{}", "{}", "cart.{}"])
def test_profiles_in_columns_are_not_read_as_rows(table, count, title):
    header = [[title.format(n) for n in range(count)]] if title else []
    path = table([*header, *PROFILES[:count].T.tolist()])
    with pytest.raises(InputError, match="--profiles-in columns"):
        read_echoes(path)
    echoes = read_echoes(path, profiles_in="columns")
    same(echoes, PROFILES[:count])
    assert echoes.labels is None


@pytest.mark.parametrize("skipped", ["none", "-1"])
def test_numbered_titles_are_no_classes_whatever_else_is_skipped(table, skipped):
    path = table([[f"sweep_{n}" for n in range(40)], *PROFILES.T.tolist()])
    assert read_echoes(path, profiles_in="columns", skip_columns=skipped).labels is None


def test_an_array_with_profiles_in_columns(tmp_path):
    np.save(tmp_path / "a.npy", PROFILES.T)
    with pytest.raises(InputError, match="--profiles-in columns"):
        read_echoes(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "name", ["vehicles/train", "vehicles/test", "targets/train", "targets/test-pulses"]
)
def test_measured_profiles_in_rows_are_not_doubted(data_dir, tmp_path, name):
    with np.load(data_dir / f"{name}.npz") as stored:
        profiles = stored["profiles"]
    for start, count in zip(range(0, 1_000, 25), [3, 8, 16, 64, 200] * 8, strict=True):
        np.save(tmp_path / "a.npy", profiles[start : start + count])
        assert len(read_echoes(tmp_path / "a.npy")) == count


def test_a_target_that_grows_stronger_is_not_doubted(table):
    rising = PROFILES * np.geomspace(1, 30, 40)[:, None]
    same(read_echoes(table(rising.tolist())), rising)


@pytest.mark.parametrize("axis", [[], ["Range (m)"]])
def test_titles_of_columns_that_repeat_are_classes(table, axis):
    columns = np.c_[np.arange(64) * 0.25, PROFILES.T][:, 1 - len(axis) :]
    echoes = read_echoes(table([[*axis, *LABELS], *columns.tolist()]), profiles_in="columns")
    same(echoes)
    assert echoes.labels.tolist() == LABELS


def test_a_mean_beside_sweeps_is_left_out(table):
    header = ["Range (m)", *(f"pulse {n}" for n in range(40)), "Mean"]
    path = table([header, *np.c_[np.arange(64) * 0.25, PROFILES.T, PROFILES.mean(axis=0)].tolist()])
    same(read_echoes(path))
    same(read_echoes(path, profiles_in="columns", header=True))
    assert read_echoes(path, profiles_in="rows", skip_columns="0").profiles.shape == (64, 40)


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("at", [0, 64])
def test_a_clock_among_whole_numbers(table, rows, at):
    counts = (1_000 * PROFILES[:rows] / PROFILES.max()).astype(int)
    clock = 1_700_000_000_000 + RANDOM.integers(40, 60, rows).cumsum()
    path = table(np.insert(counts, at, clock, axis=1).tolist())
    with pytest.raises(InputError, match=f"--skip-columns {at}"):
        read_echoes(path)
    same(read_echoes(path, skip_columns=at), counts)


def test_uneven_seconds_and_a_counter_are_named_together(table):
    path = table(np.c_[RANDOM.random(40).cumsum(), np.arange(40), PROFILES].tolist())
    with pytest.raises(InputError, match="--skip-columns 0,1"):
        read_echoes(path)


def test_dates_are_not_classes(table):
    path = table([[f"2024-05-01 12:00:{n:02}", *row] for n, row in enumerate(PROFILES.tolist())])
    with pytest.raises(InputError, match="--skip-columns 0"):
        read_echoes(path)
    assert read_echoes(path, skip_columns="0").labels is None


@pytest.mark.parametrize("at", [20, 40])
@pytest.mark.parametrize(("title", "summary"), [("Total", np.sum), ("Mean", np.mean)])
def test_a_row_of_totals_stops_wherever_it_is(table, at, title, summary):
    path = table(
        [HEADER, *ROWS[:at], [title, *summary(PROFILES[:at], axis=0).round(4)], *ROWS[at:]]
    )
    with pytest.raises(InputError, match=f"line {at + 2} looks like totals"):
        read_echoes(path)


@pytest.mark.parametrize(("name", "count"), [("Mean", 2), ("Mean", 20), ("Sum", 20)])
def test_a_class_may_have_the_name_of_a_statistic(table, name, count):
    path = table([HEADER, *ROWS[:20], *([name, *row[1:]] for row in ROWS[20 : 20 + count])])
    assert read_echoes(path).labels.tolist() == ["cart"] * 20 + [name] * count


@pytest.mark.parametrize("places", [[0], [1], [40, 20]])
def test_means_stop_though_they_are_not_of_the_rows_above(table, places):
    rows = [*ROWS]
    for at in places:
        rows.insert(at, ["Mean", *PROFILES.mean(axis=0)])
    with pytest.raises(InputError, match=f"line {places[-1] + 2} looks like totals"):
        read_echoes(path := table([HEADER, *rows]))
    same(read_echoes(path, totals="skip"))
    assert read_echoes(path, totals="keep").labels.tolist() == [row[0] for row in rows]


def test_oversampled_cells_are_not_called_frequency_samples(tmp_path):
    hump = np.exp(-(((np.arange(128) - 40) / 15) ** 2) + 0.03j * np.arange(128))
    np.save(tmp_path / "a.npy", hump + RANDOM.normal(0, 0.01, (5, 128)))
    assert read_echoes(tmp_path / "a.npy").profiles.shape == (5, 128)


@pytest.mark.parametrize("taper", [np.ones, np.hamming, np.hanning])
def test_the_spectrum_of_a_target_near_zero_range_is_noticed(tmp_path, taper):
    profiles = np.zeros((20, 256), complex)
    profiles[:, [-4, 0, 3]] = np.exp(6.3j * RANDOM.random((20, 3)))
    np.save(tmp_path / "a.npy", np.fft.fft(profiles) * taper(256))
    with pytest.raises(InputError, match="--values frequency"):
        read_echoes(tmp_path / "a.npy")


def test_hdf5_links_are_followed(tmp_path):
    with h5py.File(tmp_path / "raw.h5", "w") as raw:
        raw["data"] = PROFILES
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["hrrp"] = h5py.ExternalLink("raw.h5", "/data")
        file["latest"] = h5py.SoftLink("/hrrp")
        file["truth/codes"] = np.arange(40) % 2
        file["truth/up"] = h5py.SoftLink("/")
        file["labels"] = h5py.SoftLink("/truth/codes")
    echoes = read_echoes(tmp_path / "a.h5")
    same(echoes)
    assert echoes.labels.tolist() == [0, 1] * 20
    (tmp_path / "raw.h5").unlink()
    with pytest.raises(InputError, match=r"link to something missing, raw\.h5"):
        read_echoes(tmp_path / "a.h5")


def test_labels_alone_are_not_a_profile(tmp_path):
    np.savez(tmp_path / "a.npz", labels=np.arange(40) % 3)
    with pytest.raises(InputError, match="no variable looks like the profiles"):
        read_echoes(tmp_path / "a.npz")


def test_an_npy_header_in_utf8(tmp_path):
    records = np.zeros(40, [("距离像", "f8", 64), ("标签", "U4")])
    records["距离像"], records["标签"] = PROFILES, LABELS
    with warnings.catch_warnings(action="ignore"):
        np.save(tmp_path / "a.npy", records)
    echoes = read_echoes(tmp_path / "a.npy", variable="距离像")
    same(echoes)
    assert echoes.labels.tolist() == LABELS


def test_no_file_of_a_folder_is_passed_over_in_silence(table, tmp_path):
    table(PROFILES[:20].tolist(), "set/cart/a.csv")
    table(PROFILES[20:].tolist(), "set/pole/a.out")
    (tmp_path / "set/pole/photo.png").write_bytes(b"\x89PNG")
    (tmp_path / "set/pole/again").symlink_to(tmp_path / "set")
    with pytest.raises(InputError, match=r"pole/a\.out.*--files"):
        read_echoes(tmp_path / "set")
    reader = EchoReader(tmp_path / "set", ReadOptions(files="a.*"))
    assert reader.read().labels.tolist() == LABELS
    assert reader.notes["passed over"] == "pole/photo.png"
    with pytest.raises(InputError, match="pole holds no data files"):
        (tmp_path / "set/pole/a.out").rename(tmp_path / "set/pole/a.fig")
        read_echoes(tmp_path / "set")


def test_python_is_told_of_keywords(table):
    ON_COMMAND_LINE.set(False)
    path = table((-PROFILES).tolist(), "a --values b.csv")
    with pytest.raises(InputError, match=r'a --values b\.csv: .*add values="db" for') as error:
        read_echoes(path)
    assert "--" not in error.value.cause
    with pytest.raises(InputError, match="profiles_in is one of"):
        read_echoes(path, profiles_in="column")


@pytest.mark.parametrize("row", [3, 3_600])
def test_one_negative_magnitude_turns_nothing_into_decibels(tmp_path, row):
    levels, phases = RANDOM.uniform(0.1, 1, (4_000, 8)), RANDOM.uniform(-3, 3, (4_000, 8))
    levels[row, 2] = -0.001
    np.savez(tmp_path / "a.npz", mag=levels, phase=phases)
    with pytest.raises(InputError, match=rf"row {row}: cell 2 .*--magnitude-unit linear"):
        read_echoes(tmp_path / "a.npz", values="complex")
    echoes = read_echoes(tmp_path / "a.npz", values="complex", magnitude_unit="linear")
    same(echoes, levels * np.exp(1j * phases))


@pytest.mark.parametrize("last", [5, 100])
def test_a_phase_that_never_wraps_needs_its_unit(table, last):
    phases = np.linspace(0, last, 64)
    path = table([["mag", "phase"], *np.c_[PROFILES[0], phases].tolist()])
    with pytest.raises(InputError, match="--phase-unit degrees"):
        read_echoes(path, values="complex")
    echoes = read_echoes(path, values="complex", phase_unit="radians")
    same(echoes, PROFILES[:1] * np.exp(1j * phases))


def test_a_sweep_from_a_low_frequency(table):
    def sweep(megahertz):
        spectrum = np.fft.fft(COMPLEX[0])
        return table([["f (MHz)", "re", "im"], *np.c_[megahertz, spectrum.real, spectrum.imag]])

    same(read_echoes(sweep(10 + 30 * np.arange(64))), COMPLEX[:1])
    with pytest.raises(InputError, match="--values frequency"):
        read_echoes(sweep(10 + np.arange(64)))


def test_totals_can_be_skipped_or_kept(table):
    path = table([HEADER, *ROWS, ["Total", *PROFILES.sum(axis=0)]])
    same(read_echoes(path, totals="skip"))
    assert read_echoes(path, totals="keep").labels.tolist() == [*LABELS, "Total"]
    path = table(zip(*ROWS, ["Total", *PROFILES.sum(axis=0)], strict=True))
    with pytest.raises(InputError, match="--totals skip"):
        read_echoes(path, profiles_in="columns")
    same(read_echoes(path, profiles_in="columns", totals="skip"))


def test_classes_that_start_like_remarks(table, tmp_path):
    assert len(read_echoes(table([HEADER, *ROWS, ["#3", *ROWS[0][1:]]]))) == 41
    write_echoes(tmp_path / "a.csv", Batch(PROFILES, np.array(["#a", "%b"] * 20)))
    assert read_echoes(tmp_path / "a.csv").labels.tolist() == ["#a", "%b"] * 20


def test_sensors(table, tmp_path):
    path = table([[*HEADER, "Sensor", "site"], *([*row, 7, "north"] for row in ROWS)])
    assert read_echoes(path).sensors.tolist() == ["7"] * 40
    assert read_echoes(path, sensors="site").sensors.tolist() == ["north"] * 40
    assert read_echoes(path, sensors="none").sensors is None
    np.savez(tmp_path / "a.npz", x=PROFILES, sensor=np.arange(40) % 2)
    assert read_echoes(tmp_path / "a.npz").sensors.tolist() == ["0", "1"] * 20


@pytest.mark.parametrize("stub", [[f"cell_{n}" for n in range(64)], range(64), np.arange(64) / 4])
@pytest.mark.parametrize("others", [{}, {"aspect": range(40)}, {"id": range(40)}])
@pytest.mark.parametrize("step", [1, -1])
def test_a_turned_table_keeps_its_header(table, stub, others, step):
    above = [["label", *LABELS], *([name, *values] for name, values in others.items())][::step]
    path = table([*above, *zip(stub, *PROFILES.tolist(), strict=True)])
    with pytest.raises(InputError):
        read_echoes(path)
    echoes = read_echoes(path, profiles_in="columns")
    same(echoes)
    assert echoes.labels.tolist() == LABELS
    assert {f"{name}s" for name in others} <= set(echoes.arrays())


def test_rows_that_are_named_as_cells_are_not_classes(table):
    path = table([f"bin {n}", *row] for n, row in enumerate(PROFILES.tolist()))
    with pytest.raises(InputError, match="--profiles-in columns"):
        read_echoes(path)
    same(read_echoes(path, profiles_in="rows"))


def test_an_untitled_axis_beside_classes(table):
    titles = ["#1", "#2", "#1"]
    echoes = read_echoes(table([titles, *PROFILES[:3].T.tolist()]), profiles_in="columns")
    assert echoes.labels.tolist() == titles
    path = table([["", *titles], *np.c_[np.arange(64) / 4, PROFILES[:3].T].tolist()])
    echoes = read_echoes(path, profiles_in="columns")
    assert echoes.labels.tolist() == titles and echoes.cell_metres.tolist() == [0.25] * 3


def test_sweeps_must_share_their_unit_but_not_their_name(table):
    parts = np.stack([abs(COMPLEX[:2].T), np.angle(COMPLEX[:2].T)], axis=-1).reshape(64, 4).tolist()
    path = table([["cart mag", "cart rad", "pole mag", "pole rad"], *parts])
    same(read_echoes(path, profiles_in="columns"), COMPLEX[:2])
    with pytest.raises(InputError, match="not all in one unit"):
        header = ["cart mag", "cart rad", "pole mag", "pole deg"]
        read_echoes(table([header, *parts]), profiles_in="columns")
    path = table([["sweep 1 (dB)", "sweep 2"], *PROFILES[:2].T.tolist()])
    with pytest.raises(InputError, match="--values magnitude"):
        read_echoes(path)
    same(read_echoes(path, values="magnitude"), PROFILES[:2])


def test_frequencies_that_were_rounded(table):
    spectrum, gigahertz = np.fft.fft(COMPLEX[0]), (9 + 0.0137 * np.arange(64)).round(2)
    path = table([["f (GHz)", "re", "im"], *np.c_[gigahertz, spectrum.real, spectrum.imag]])
    with pytest.raises(InputError, match="--even-steps"):
        read_echoes(path)
    same(echoes := read_echoes(path, even_steps=True), COMPLEX[:1])
    np.testing.assert_allclose(echoes.cell_metres, 0.171, rtol=0.01)


def test_a_closing_line_of_several_words(table):
    same(read_echoes(table([HEADER, *ROWS, ["END OF DATA"]])))


def test_the_title_of_a_second_file_can_be_named(table):
    labels = [f"class {n}" for n in range(40)]
    path, second = table(PROFILES.tolist()), table(zip(["vehicle", *labels]), "y.csv")
    with pytest.raises(InputError, match="--labels FILE:TITLE"):
        read_echoes(path, labels=second)
    assert read_echoes(path, labels=f"{second}:vehicle").labels.tolist() == labels
