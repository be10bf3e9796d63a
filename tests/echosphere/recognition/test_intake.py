"""Echoes of another cell size, and long windows."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

from benchmarks import harbour, long_windows
from benchmarks.data import DATA
from benchmarks.protocols import targets
from echosphere import InputError, Recognizer
from echosphere.errors import LimitError
from echosphere.profiles.resampling import resample
from echosphere.profiles.simulator import Simulator
from echosphere.recognition.learning.update import Update
from tests.support.aircraft import KNOWN, RADAR, echoes, trained
from tests.test_manual import follow

SIZE = RADAR.cell_metres
FOUR = Simulator(classes=4, cells=128)


def sized():
    return trained().configure(cell_metres=SIZE)


@pytest.mark.parametrize("cells", [50, 100, 333])
def test_resampling_follows_a_smooth_profile(cells):
    def profile(count):
        return (2 + np.cos(6 * np.pi * np.arange(count) / count))[None].astype(np.float32)

    np.testing.assert_allclose(resample(profile(128), cells), profile(cells), rtol=0.02)


@pytest.mark.parametrize(("cells", "kept"), [(192, 192), (256, 224), (112, 112)])
def test_another_radars_echoes_are_recognised_when_their_cell_size_is_declared(cells, kept):
    other = Simulator(classes=4, cells=cells)
    new, start = other.echoes(200, seed=3), (cells - kept) // 2
    profiles = new.profiles[:, start : start + kept]
    assert sized().score(profiles, new.labels, cell_metres=other.cell_metres) > 0.9
    with pytest.raises(InputError, match="give its cell_metres"):
        sized().recognize(profiles)
    with pytest.raises(InputError, match="set cell_metres on the model"):
        trained().recognize(profiles, cell_metres=other.cell_metres)


def test_each_echo_may_have_its_own_cell_size():
    model, profiles, sizes = sized(), echoes(4, 2).profiles, [SIZE * 0.9, np.nan, SIZE, SIZE * 1.1]
    together = model.recognize(profiles, cell_metres=sizes).score
    alone = [
        model.recognize(p, cell_metres=s).score[0] for p, s in zip(profiles, sizes, strict=True)
    ]
    np.testing.assert_array_equal(together, alone)
    same = together == model.recognize(profiles).score
    assert same.tolist() == [False, True, True, False]


@pytest.mark.parametrize("size", [0, -1, np.inf, SIZE * 1000, SIZE / 1000])
def test_an_impossible_cell_size_is_refused_with_its_row(size):
    profiles, sizes = echoes(2, 2).profiles, [SIZE, size]
    with pytest.raises(InputError, match="row 1"):
        sized().recognize(profiles, cell_metres=sizes)
    assert list(sized().find_faults(profiles, cell_metres=sizes)) == [1]


def test_the_first_echoes_give_a_model_its_cell_size():
    known, finer = echoes(40, 1), Simulator(4, 256).echoes(8)
    model = Recognizer().fit(known.profiles, known.labels, cell_metres=SIZE)
    model = Recognizer.from_bytes(model.to_bytes())
    model.partial_fit(finer.profiles, finer.labels, cell_metres=SIZE / 2)
    assert (model.cells, model.cell_metres) == (128, SIZE)
    with pytest.raises(InputError, match="setting cell_metres"):
        model.configure(cell_metres=1)
    assert model.fit(finer.profiles, finer.labels).cell_metres is None
    assert Recognizer(cell_metres=SIZE).fit(finer.profiles, "a", cell_metres=SIZE / 2).cells == 128


def test_windows_of_another_cell_size_give_cells_of_their_own():
    scene = Simulator(4, 256).windows([2, 0, 1, 3] * 5, 3000)
    found = sized().detect(scene.profiles, cell_metres=SIZE / 2, top=2)
    assert found.row.tolist() == scene.row.tolist()
    assert np.abs(found.cell - scene.cell).max() < 96
    assert np.mean(found.decisions.nearest == scene.labels) > 0.9


def test_empty_windows_give_nothing_and_broken_ones_are_refused():
    windows = np.zeros((3, 512))
    assert trained().detect(windows).decisions.nearest.tolist() == []
    assert trained().find_faults(windows, detect=True) == {}
    windows[2, 7] = np.nan
    with pytest.raises(InputError, match=r"row 2: .* NaN"):
        trained().detect(windows)


@pytest.mark.parametrize("cells", [None, 128])
def test_training_takes_long_windows_with_one_target_each(cells):
    known, new = FOUR.windows([1] * 1200, 1024), FOUR.windows([2] * 50, 1024, seed=1)
    model = Recognizer(cells=cells).fit(known.profiles, known.labels, detect=True)
    found = model.detect(new.profiles)
    assert 96 <= model.cells <= 256
    assert found.row.tolist() == new.row.tolist()
    assert np.mean(found.decisions.nearest == new.labels) > 0.9
    with pytest.raises(InputError, match="row 1: no target"):
        model.partial_fit(FOUR.windows([1, 0], 1024).profiles, KNOWN[0], detect=True)


def test_long_windows_are_noticed_and_cut_without_being_asked():
    known, new = FOUR.windows([1] * 1200, 1024), FOUR.windows([1] * 100, 1024, seed=1)
    model = Recognizer.from_bytes(Recognizer().fit(known.profiles, known.labels).to_bytes())
    assert model.cells == model.describe()["cells"] == 1024 > 3 * model.profile_cells
    assert model.score(new.profiles, new.labels) > 0.9
    assert model.find_faults(new.profiles) == {}
    assert model.partial_fit(new.profiles[0], "other").cells == 1024
    assert len(model.detect(FOUR.windows([3], 1024).profiles)) == 3
    with pytest.raises(InputError, match="500 cells, but the model's have 1024"):
        model.recognize(new.profiles[:, :500])
    assert Recognizer(cells=1024).fit(new.profiles, new.labels).profile_cells == 1024
    filled = Simulator(2, 1024).echoes(40)
    assert Recognizer().fit(filled.profiles, filled.labels).profile_cells == 1024


def test_detection_takes_far_less_memory_than_its_windows():
    model, windows = sized(), np.tile(FOUR.windows([1] * 10, 4096).profiles, (150, 1))
    model.detect(windows[:1], cell_metres=SIZE * 1.05)
    tracemalloc.start()
    found = model.detect(windows, cell_metres=SIZE * 1.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == len(windows)
    assert peak < windows.nbytes / 4


@pytest.mark.skipif(not DATA.is_dir(), reason="the measured data is absent")
def test_measured_vehicles_lose_under_three_points_to_detection_or_resampling():
    train, test = targets("train"), targets("test")
    model = Recognizer(cell_metres=0.2).fit(train.profiles, train.labels, train.aspects)
    figures = long_windows.detection(model, np.inf, None)
    assert figures["found"] >= 0.98
    assert max(figures["false"], figures["false when empty"]) < 1 / 50
    assert figures["accuracy"] >= figures["alone"] - 0.03
    for ratio in (0.5, 0.8, 1.1):
        other = long_windows.interpolated(test.profiles, ratio)
        assert model.score(other, test.labels, cell_metres=0.2 * ratio) >= figures["alone"] - 0.03


def test_the_manuals_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("long-windows.md")


def test_a_declared_cell_size_is_never_compared_with_an_unknown_one():
    model, new = trained(400), echoes(4, 2)
    for call in (model.recognize, model.detect, partial(model.partial_fit, labels=new.labels)):
        with pytest.raises(InputError, match=r"row 1: .* 0\.2 m, but the model's cell size is not"):
            call(new.profiles, cell_metres=[np.nan, 0.2, 0.2, 0.2])
    assert sorted(model.find_faults(new.profiles, cell_metres=0.2)) == [0, 1, 2, 3]
    assert len(model.configure(cell_metres=0.2).recognize(new.profiles, cell_metres=0.2)) == 4


@pytest.mark.parametrize("detect", [False, True])
def test_profiles_grow_for_longer_targets_in_one_update_that_can_be_rolled_back(detect):
    boats, ships = (harbour.windows(kinds, 60, 1) for kinds in (harbour.BOATS, harbour.SHIPS))
    model = Recognizer().fit(boats.profiles, boats.labels, detect=detect)
    model.calibrate(*harbour.windows(harbour.BOATS, 30, 3).taught, detect=detect)
    before, cut = model.copy(), model.detect(boats.profiles).profiles
    update = model.plan_learn(ships.profiles, ships.labels, detect=detect)
    model.apply(Update.from_bytes(update.to_bytes()))
    assert before.profile_cells < 128 < 300 < model.profile_cells
    assert (model.version, model.describe()["calibration"]) == (3, "measured")
    assert update.summary["created"] == sorted(harbour.SHIPS)
    assert set(model.samples().ids) == {*before.samples().ids, *update.stand_in_ids}
    assert model.score(cut, boats.labels) == 1  # profiles of the earlier length still do
    new = harbour.windows(harbour.SHIPS, 40, 2)
    assert model.detect(new.profiles).decisions.nearest.tolist() == new.labels.tolist()
    assert model.restore(before).profile_cells == before.profile_cells
    with pytest.raises(InputError, match="setting cells fixes"):
        Recognizer(cells=96).fit(ships.profiles, ships.labels, detect=True)


def test_two_boats_within_a_ships_length_stay_two():
    known = harbour.windows(harbour.BOATS | harbour.SHIPS, 210, 1)
    model = Recognizer().fit(known.profiles, known.labels, detect=True)
    one = harbour.windows(harbour.BOATS, 12, 2).profiles
    found = model.detect(np.maximum(one, np.roll(one, 250, axis=1)))
    assert np.bincount(found.row).tolist() == [2] * 12


def test_a_windows_track_is_that_of_its_strongest_target():
    model, flight, memory = trained(), RADAR.tracks(1, 8, labels=KNOWN[2]), {}
    windows = FOUR.windows([0] * 8, 1024).profiles
    unit = flight.profiles / np.abs(flight.profiles).max(axis=1, keepdims=True)
    windows[:, 600:728] += 8 * unit
    windows[:, 100:228] += 3 * echoes(1, 2).profiles / np.abs(echoes(1, 2).profiles).max()
    for half in np.split(windows, 2):
        found = model.detect(half, tracks="t", sensors="north", track_memory=memory)
    assert found.strongest.tolist() == [False, True] * 4
    assert found.decisions.track_state.tolist() == [None, "recognized"] * 4
    whole = model.detect(windows, tracks="t").decisions
    assert whole.track_nearest[-1] == KNOWN[2]
    assert whole.track_score[-1] == found.decisions.track_score[-1]
    with pytest.raises(LimitError, match="more targets"):
        model.detect(windows, most_targets=15)
