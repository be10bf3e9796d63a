"""Workbooks, Touchstone files and MATLAB objects, each written by a library of its own."""

import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import skrf
import xlsxwriter

from echosphere.errors import InputError
from echosphere.files.reader import read_echoes
from echosphere.profiles.simulator import Simulator

with warnings.catch_warnings(action="ignore"):  # it sets an option that pandas has deprecated
    from matio import save_to_mat

COMPLEX = Simulator(2, 32).echoes(12).profiles.astype(complex)
PROFILES = np.abs(COMPLEX)
LABELS = ['歼-10, "A"'] * 6 + ["007"] * 6
ASPECTS = np.arange(12) * 2.5
CELLS = [f"hrrp_{cell + 1}" for cell in range(32)]


def same(echoes, expected=PROFILES):
    np.testing.assert_allclose(echoes.profiles, expected, atol=1e-5 * PROFILES.max())


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
                if name == "merged":
                    sheet.merge_range(1, 0, 12, 0, "cart")
        return tmp_path / "a.xlsx"

    return save


@pytest.mark.parametrize("labels", [LABELS, [3] * 6 + [10] * 6])
@pytest.mark.parametrize("margin", [[], [None, None]])
def test_a_sheet_is_read_as_a_table_is(workbook, labels, margin):
    rows = [["Class", "Azimuth\n(deg)", *CELLS], *zip(labels, ASPECTS, *PROFILES.T, strict=True)]
    rows = [[*margin, *row] for row in (["Trial", 7], [], *rows)]
    echoes = read_echoes(workbook(about=[["Radar", "X band"], ["Gain", 20]], data=rows, empty=[]))
    same(echoes)
    assert echoes.labels.tolist() == list(map(str, labels))
    np.testing.assert_array_equal(echoes.aspects, ASPECTS)


def test_a_sheet_for_each_class(workbook):
    path = workbook(cart=PROFILES[:6], pole=PROFILES[6:])
    with pytest.raises(InputError, match="cart, pole: add --sheet NAME, or --class-per sheet"):
        read_echoes(path)
    same(read_echoes(path, sheet="Pole"), PROFILES[6:])
    assert read_echoes(path, class_per="sheet").labels.tolist() == ["cart"] * 6 + ["pole"] * 6


def test_sweeps_on_a_sheet_that_does_not_start_at_its_corner(workbook):
    rows = [["Range (m)", "Sweep 1", "Sweep 2"], *np.c_[0.5 * np.arange(32), PROFILES[:2].T]]
    echoes = read_echoes(workbook(data=[[None, *row] for row in ([], *rows)]))
    same(echoes, PROFILES[:2])
    assert echoes.cell_metres.tolist() == [0.5, 0.5]


def test_opendocument(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    rows = "".join(f"<table:table-row>{''.join(map(cell, p))}</table:table-row>" for p in PROFILES)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="data">{rows}</table:table>')
    same(read_echoes(tmp_path / "a.ods"))


def test_a_merged_label_holds_for_its_rows(workbook):
    path = workbook(merged=[["label", *CELLS], *([None, *row] for row in PROFILES)])
    assert read_echoes(path).labels.tolist() == ["cart"] * 12


@pytest.mark.parametrize("form", ["ri", "ma", "db"])
@pytest.mark.parametrize("ports", [1, 2, 3])
def test_touchstone(tmp_path, form, ports):
    scattering = np.fft.fft(COMPLEX[: ports**2]).T.reshape(32, ports, ports)
    network = skrf.Network(frequency=skrf.Frequency(9, 9.31, 32, "GHz"), s=scattering)
    network.write_touchstone(tmp_path / "a", form=form)
    path = tmp_path / f"a.s{ports}p"
    same(read_echoes(path, variable="S11"), COMPLEX[:1])
    if ports == 3:
        with pytest.raises(InputError, match="--variable NAME"):
            read_echoes(path)
        return
    echoes = read_echoes(path)
    same(echoes, COMPLEX[[0 if ports == 1 else 2]])
    np.testing.assert_allclose(echoes.cell_metres, 299_792_458 / (2 * 32e7))


def struct(**fields):
    values = np.empty((1, 1), [(name, object) for name in fields])
    for name, value in fields.items():
        values[0, 0][name] = value
    return values


STRINGS = np.array(LABELS, np.dtypes.StringDType()).reshape(-1, 1)
CELL_OF_STRINGS = np.empty((12, 1), object)
CELL_OF_STRINGS[:, 0] = [STRINGS[n : n + 1] for n in range(12)]


def as_table(labels):
    return pd.DataFrame(
        {"Label": labels, "Azimuth": ASPECTS} | dict(zip(CELLS, PROFILES.T, strict=True))
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize(
    "variables",
    [
        {"X": PROFILES.T, "labels": STRINGS, "site": STRINGS[:1]},
        {"X": PROFILES.T, "labels": pd.Categorical(LABELS)},
        {"X": PROFILES, "labels": CELL_OF_STRINGS},
        {"trial": struct(hrrp=PROFILES, label=pd.Categorical(LABELS), site=STRINGS[:1])},
        {"T": as_table(pd.Categorical(LABELS))},
        {"T": as_table(pd.array(LABELS, "string"))},
        {"trial": struct(T=as_table(pd.Categorical(LABELS)))},
    ],
    ids=["string", "categorical", "cell", "struct", "table", "table of strings", "inner table"],
)
def test_matlab_objects(tmp_path, version, variables):
    save_to_mat(tmp_path / "a.mat", variables, version=version)
    echoes = read_echoes(tmp_path / "a.mat")
    same(echoes)
    assert echoes.labels.tolist() == LABELS


def test_a_missing_extra_is_named_only_where_it_is_needed(tmp_path, monkeypatch):
    save_to_mat(tmp_path / "a.mat", {"X": PROFILES, "labels": STRINGS}, version="v7")
    monkeypatch.setitem(sys.modules, "matio", None)
    with pytest.raises(InputError, match=r"labels cannot be read.*echosphere\[matlab\]"):
        read_echoes(tmp_path / "a.mat", profiles_in="rows")
    same(read_echoes(tmp_path / "a.mat", profiles_in="rows", labels="none"))
