import contextlib
import gc
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echosphere import Recognizer
from echosphere.container import FORMAT_VERSION, pack, unpack
from echosphere.errors import InputError, ModelFileError
from tests.support.aircraft import KNOWN, echoes, stored, trained


@pytest.fixture(scope="module")
def rich_model():
    model, extra = trained(60, frame_degrees=90, rule="dual_cloud"), echoes(24, 5)
    model.partial_fit(extra.profiles, ["=1+1", "歼-10", KNOWN[0]] * 8, tracks=["<b>", 7] * 12)
    model.learn_negatives(np.linspace(1, 2, 128))
    return model.calibrate(extra.profiles[::-1] ** 1.1, extra.labels)


def test_a_saved_model_opens_whole(rich_model, tmp_path):
    rich_model.save(tmp_path / "model")
    loaded = Recognizer.load(str(tmp_path / "model"))
    assert loaded.describe() == rich_model.describe()
    for found, expected in zip(stored(loaded), stored(rich_model), strict=True):
        np.testing.assert_array_equal(found, expected)
    asked = echoes(50, 2).profiles
    np.testing.assert_allclose(
        loaded.recognize(asked).score, rich_model.recognize(asked).score, atol=1e-4
    )


def earlier(name):
    path = Path(__file__).with_name(f"format-{name}.model")
    model, (header, arrays) = Recognizer.load(path), unpack(path.read_bytes())
    assert path.read_bytes()[8] == int(name[0])
    assert model.version == header["version"]
    for field in ("ids", "versions", "aspects", "magnitudes"):
        np.testing.assert_array_equal(getattr(stored(model), field), arrays[field])
    held = model.samples()
    nearby = model.copy().configure(rule="blend")
    assert (nearby.recognize(held.magnitudes).nearest == held.labels).all()
    assert Recognizer.from_bytes(model.to_bytes()).describe() == model.describe()
    return model


def test_a_file_of_format_1_opens_whole():
    assert earlier("1").describe()["calibration"] == "measured"


def test_files_of_format_2_open_whole():
    facts = earlier("2").describe()
    assert (facts["calibration"], facts["negatives"], facts["cell_metres"]) == ("measured", 1, 0.75)
    assert (facts["settings"]["rule"], facts["settings"]["false_reject_rate"]) == (
        "dual_cloud",
        0.1,
    )
    assert earlier("2-integers").classes_.tolist() == [0, 1, 2, "glider"]
    windows = earlier("2-windows")
    assert (windows.cells, windows.profile_cells) == (512, 96)


@pytest.mark.parametrize("size", [1, 1000])
def test_pieces_may_be_cut_anywhere(rich_model, size):
    data = rich_model.to_bytes()
    pieces = (data[start : start + size] for start in range(0, len(data), size))
    assert b"".join(Recognizer.from_pieces(pieces).pieces()) == data


def test_saving_makes_no_copy_of_the_profiles_and_loading_no_spare_one(tmp_path):
    profiles = np.random.default_rng(0).random((600, 8192), np.float32)
    model = Recognizer(duplicate_radius=0).fit(profiles, np.arange(600) % 60)
    tracemalloc.start()
    model.save(tmp_path / "model")
    saving = tracemalloc.get_traced_memory()[1]
    loaded = Recognizer.load(tmp_path / "model")
    held, loading = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(loaded.samples().ids) == 600
    assert saving < 0.1 * profiles.nbytes
    assert loading - held < 0.5 * profiles.nbytes


def test_an_empty_model_keeps_its_settings():
    assert Recognizer.from_bytes(Recognizer(cells=77).to_bytes()).cells == 77


def test_a_newer_format_is_refused_by_name(rich_model):
    newer = bytearray(rich_model.to_bytes())
    struct.pack_into("<I", newer, 8, FORMAT_VERSION + 1)
    with pytest.raises(ModelFileError, match=f"format version {FORMAT_VERSION + 1}"):
        Recognizer.from_bytes(bytes(newer))


def test_an_update_is_not_a_model(rich_model):
    with pytest.raises(ModelFileError, match="not a whole model"):
        Recognizer.from_bytes(rich_model.plan_unlearn(label="=1+1").to_bytes())


@pytest.mark.parametrize("aspects", [True, False])
def test_file_and_memory_stay_near_the_size_of_the_profiles(aspects):
    known = echoes(3000, 1)
    model = Recognizer().fit(known.profiles, known.labels, known.aspects if aspects else None)
    data, profiles = model.to_bytes(), stored(model).magnitudes.nbytes
    tracemalloc.start()
    loaded = Recognizer.from_bytes(data)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert loaded.version == 1
    assert len(data) <= 2 * profiles
    assert profiles < held <= 8 * profiles


@given(st.data())
def test_any_cut_or_changed_byte_is_noticed(rich_model, data):
    whole = bytearray(rich_model.to_bytes())
    at = data.draw(st.integers(0, len(whole) - 1))
    whole[at] ^= data.draw(st.integers(1, 255))
    for broken in (whole, whole[:at]):
        with pytest.raises(ModelFileError):
            Recognizer.from_bytes(bytes(broken))


NUMBERS = st.sampled_from([0, 1, -1, 7, 513, 2**31, 2**62, 1e-30, 1e30, np.nan, np.inf])
JSON = st.recursive(
    NUMBERS | st.none() | st.text(max_size=3), lambda inner: st.lists(inner, max_size=4)
)


@settings(max_examples=400)
@given(st.data())
def test_a_file_with_a_right_checksum_and_wrong_contents_is_refused_or_works(rich_model, data):
    header, arrays = unpack(rich_model.to_bytes())
    name = data.draw(st.sampled_from(sorted(arrays)))
    damage = data.draw(st.sampled_from(["value", "rows", "columns", "missing", "header", "part"]))
    if damage == "value":
        with np.errstate(all="ignore"):
            value = np.array(data.draw(NUMBERS)).astype(arrays[name].dtype)
        arrays[name].flat[data.draw(st.integers(0, arrays[name].size - 1))] = value
    elif damage in ("rows", "columns"):
        kept = slice(data.draw(st.integers(0, 20)))
        arrays[name] = arrays[name][kept] if damage == "rows" else arrays[name][..., kept]
    elif damage == "missing":
        del arrays[name]
    else:
        owner = header
        if damage == "part":
            owner = header[
                data.draw(
                    st.sampled_from(
                        ["settings", "ledger", "form", "spacings", "standard", "labels"]
                    )
                )
            ]
        keys = sorted(owner) if isinstance(owner, dict) else range(len(owner))
        owner[data.draw(st.sampled_from(keys))] = data.draw(JSON)
    try:
        model = Recognizer.from_bytes(pack(header, arrays))
    except ModelFileError:
        return
    asked = echoes(20, 2)
    assert np.isfinite(model.recognize(asked.profiles, asked.aspects, "t", top=3).score).all()
    with contextlib.suppress(InputError):
        model.partial_fit(asked.profiles, asked.labels, asked.aspects)
    assert Recognizer.from_bytes(model.to_bytes()).describe() == model.describe()
