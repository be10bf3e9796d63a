import numpy as np
import pytest

from echosphere import InputError, Recognizer
from echosphere.errors import LimitError
from echosphere.limits import MAX_CELLS, MAX_CLASSES
from tests.support.aircraft import echoes, trained


def with_row(value, dtype=float):
    profiles = np.abs(echoes(3, 2).profiles).astype(dtype)
    profiles[1] = value
    return profiles


BAD_PROFILES = [
    (with_row(np.nan), "NaN"),
    (with_row(np.inf), "infinite"),
    (with_row(1e39), "overflows"),
    (with_row(3e38 + 3e38j, np.complex64), "overflows"),
    (with_row(0), "all zero"),
    (with_row(1e-60), "too small"),
    (with_row(np.linspace(-40, 10, 128)), "negative"),
]


@pytest.mark.parametrize(("profiles", "cause"), BAD_PROFILES)
def test_a_bad_profile_is_named_and_changes_nothing(profiles, cause):
    model = trained(400)
    before = model.to_bytes()
    for call in (model.recognize, Recognizer().recognize, lambda rows: model.fit(rows, "a")):
        with pytest.raises(InputError, match=f"row 1: .*{cause}"):
            call(profiles)
    assert model.to_bytes() == before
    assert list(model.find_faults(profiles)) == [1]


def test_the_row_is_counted_across_blocks():
    profiles = np.ones((5000, 128), np.float32)
    profiles[4321, 7] = np.nan
    with pytest.raises(InputError, match="row 4321"):
        trained(400).recognize(profiles)


@pytest.mark.parametrize(
    ("profiles", "message"),
    [
        (np.ones((2, 127)), "127 cells, but the model's have 128"),
        ([[1.0] * 128, [1.0] * 5], "row 1: .* 5 cells"),
        ([["a"] * 128], "numbers"),
        (np.ones((2, 2, 128)), "shape"),
        (None, "numbers"),
    ],
)
def test_a_wrong_shape_is_explained(profiles, message):
    with pytest.raises(InputError, match=message):
        trained(400).recognize(profiles)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"labels": ["a", "unknown"]}, "row 1: .*rejected echoes"),
        ({"labels": [3, -1]}, "row 1: .*rejected echoes"),
        ({"labels": ["a", None]}, "row 1: the label is missing"),
        ({"labels": [1.0, np.nan]}, "row 1: the label is missing"),
        ({"labels": ["a", 1.5]}, "row 1: .*neither text nor an integer"),
        ({"labels": ["a", np.inf]}, "row 1: .*neither text nor an integer"),
        ({"labels": ["a", "\ud800"]}, "row 1: .*Unicode"),
        ({"labels": ["a", "b" * 129]}, "row 1: .*limit is 128"),
        ({"labels": ["a"]}, "one label each"),
        ({"labels": "a", "aspects": [0, np.inf]}, "row 1: the aspect"),
        ({"labels": "a", "aspects": ["north", 1]}, "aspect must be a number"),
        ({"labels": "a", "tracks": ["t", "t" * 129]}, "row 1: the track"),
    ],
)
def test_bad_metadata_is_explained(columns, message):
    model = Recognizer()
    with pytest.raises(InputError, match=message):
        model.partial_fit(echoes(2, 2).profiles, **columns)
    assert model.version == 0


def test_every_bad_row_is_found():
    profiles = np.abs(echoes(5, 2).profiles)
    profiles[0] = 0
    faults = trained(400).find_faults(
        profiles, aspects=[0, np.inf, 0, 0, 0], labels=["a", "a", "", "a", "a"]
    )
    assert sorted(faults) == [0, 1, 2]
    assert sorted(trained(400).find_faults(np.ones((2, 64)))) == [0, 1]


def test_limits():
    with pytest.raises(LimitError, match="cells"):
        Recognizer().fit(np.ones(MAX_CELLS + 1), "a")
    with pytest.raises(LimitError, match="classes"):
        Recognizer().fit(np.ones((MAX_CLASSES + 1, 8)), np.arange(MAX_CLASSES + 1))
    with pytest.raises(LimitError, match="top"):
        trained(400).recognize(np.ones(128), top=MAX_CLASSES + 1)


@pytest.mark.parametrize("settings", [{"frame_degrees": 0}, {"rule": "best"}, {"colour": "red"}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Recognizer(**settings)


def test_a_chosen_unknown_label_frees_the_default_one():
    model = Recognizer(unknown_label="?").fit(np.arange(1.0, 17), "unknown")
    assert model.classes_.tolist() == ["unknown"]
    with pytest.raises(InputError, match="rejected echoes"):
        model.partial_fit(np.ones(16), "?")
