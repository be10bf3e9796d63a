"""The shared small inputs, each shaped like a real file that was once misread."""

import numpy as np
import pytest

from echosphere.errors import InputError
from echosphere.files.reader import read_echoes


@pytest.fixture
def case(data_dir):
    if not (data_dir / "cases").is_dir():
        pytest.skip("the shared data has no cases folder")
    return lambda name, **options: read_echoes(data_dir / "cases" / name, **options)


COLUMNS = {"profiles_in": "columns"}
SIX_EACH = ["cart"] * 6 + ["pole"] * 6


@pytest.mark.parametrize(
    ("name", "options", "shape", "labels"),
    [
        ("columns-read-as-rows/set", COLUMNS, (18, 64), ["cart"] * 9 + ["pole"] * 9),
        ("column-names-become-classes/cart.csv", COLUMNS, (4, 32), None),
        ("column-names-become-classes/set", COLUMNS, (8, 32), ["cart"] * 4 + ["pole"] * 4),
        ("folder-drops-class/set", {}, (18, 32), SIX_EACH + ["sign"] * 6),
        ("integer-timestamp-as-cell/set", {"skip_columns": "0"}, (24, 32), sorted(SIX_EACH * 2)),
        ("smooth-iq-called-frequency/iq.npy", {}, (6, 96), None),
        ("cube-frames-sweeps-cells/rec.h5", {}, (24, 32), None),
        ("smooth-iq-cells/frames.h5", {}, (48, 37), None),
        ("file-per-class/set", {"class_per": "file"}, (12, 32), SIX_EACH),
        ("file-per-class/both.mat", {"class_per": "variable"}, (12, 32), SIX_EACH),
    ],
)
def test_shape_and_labels(case, name, options, shape, labels):
    echoes = case(name, **options)
    assert echoes.profiles.shape == shape
    np.testing.assert_equal(echoes.labels, labels)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("columns-read-as-rows/set", "--profiles-in columns"),
        ("integer-timestamp-as-cell/set", "column 0 .*--skip-columns 0"),
        ("mixed-record-log/log.csv", "differ in kind.*arrays"),
        ("stacked-iq-log/capture.log", "differ in kind.*arrays"),
        ("columns-variants/empty-cell.csv", "line 2, column 0: it is empty"),
        ("file-per-class/both.mat", "--class-per variable"),
        ("mat7-string-labels/trial.mat", "labels cannot be read.*MATLAB object"),
        ("mat73-cell-of-strings/trial.mat", "labels cannot be read.*MATLAB object"),
        ("mat73-cell-of-strings/struct.mat", "labels cannot be read.*MATLAB object"),
    ],
)
def test_what_stops(case, name, message):
    with pytest.raises(InputError, match=message):
        case(name)


@pytest.mark.parametrize("values", [None, "frequency"])
@pytest.mark.parametrize(
    "name",
    [
        "vna-real-imag-columns/sweep.csv",
        "vna-real-imag-columns/sweep_pna.csv",
        "touchstone/sweep.s2p",
    ],
)
def test_sweeps(case, name, values):
    echoes, expected = case(name, values=values), np.zeros((1, 64))
    expected[0, [10, 20]] = 1, 0.5
    np.testing.assert_allclose(np.abs(echoes.profiles), expected, atol=1e-5)
    np.testing.assert_allclose(echoes.cell_metres, 299_792_458 / 2 / (4e9 * 64 / 63))


@pytest.mark.parametrize("suffix", ["csv", "npy"])
def test_labels_in_a_second_file(case, data_dir, suffix):
    labels = data_dir / f"cases/labels-in-second-file/y.{suffix}"
    echoes = case(f"labels-in-second-file/X.{suffix}", labels=labels)
    assert echoes.profiles.shape == (12, 32)
    assert "".join(echoes.labels.astype(str)) == "000000111111"


def test_forms_of_touchstone(case, data_dir):
    for path in (data_dir / "cases/touchstone-forms").iterdir():
        echoes = case(path)
        if path.stem == "narrow_10MHz":
            np.testing.assert_allclose(echoes.cell_metres, 299_792_458 / (2 * 201 * 30e6))
        else:
            assert abs(echoes.profiles).argmax() == (5 if path.stem == "y" else 10), path.name


@pytest.mark.parametrize("name", ["column-order", "extra-column", "units-row"])
def test_classes_in_columns(case, name):
    echoes = case(f"columns-variants/{name}.csv", **COLUMNS)
    assert echoes.profiles.shape == (6, 16)
    assert sorted(echoes.labels) == sorted(["cart", "pole", "road sign"] * 2)
    np.testing.assert_allclose(echoes.cell_metres, 0.15)


def test_remarks_spellings_and_counts(case, data_dir):
    labels = case("commented-rows/rows.csv").labels
    assert len(labels) == 38 and set(labels) == {"cart", "pole"}
    assert case("sheet-decimal-comma/book.xlsx").profiles[4, 0] == np.float32(0.123)
    excel, whole = (data_dir / f"cases/exponent-labels/y_{kind}.csv" for kind in ("excel", "int"))
    np.testing.assert_equal(
        *(case("exponent-labels/X.csv", labels=y).labels for y in (excel, whole))
    )
    folder = data_dir / "cases/second-file-labels-orientation"
    echoes = case(folder / "X.csv", labels=folder / "y.csv", values="signed")
    assert echoes.profiles.shape == (60, 192)
