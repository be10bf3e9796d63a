import csv
import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echosphere.errors import InputError
from echosphere.files.csv_writer import CsvWriter
from echosphere.files.reader import EchoReader, read_echoes
from echosphere.files.spreadsheet import are_safe, csv_field, unguard
from echosphere.files.tables.numbers import Spelling

PROFILES = np.random.default_rng(0).uniform(0.1, 900, (12, 16)).round(4)
LABELS = ["=1+1", "<b>x</b>", "歼-10", "007", "F 16, two-seat", "Mig-i"] * 2
ASPECTS = np.arange(12) * 29.5
CELLS = [f"cell_{cell}" for cell in range(16)]
HEADER = ["label", "aspect", *CELLS]
ROWS = [[n, a, *p] for n, a, p in zip(LABELS, ASPECTS.tolist(), PROFILES.tolist(), strict=True)]
TABLE = [HEADER, *ROWS]


def written(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **({"lineterminator": "\n"} | dialect)).writerows(rows)
    return stream.getvalue()


def with_commas(rows):
    return [[str(v).replace(".", ",") if isinstance(v, float) else v for v in row] for row in rows]


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "echoes.csv").write_bytes(text.encode(saved_as))
        return read_echoes(tmp_path / "echoes.csv", **options)

    return read


SAME_AS_CLEAN = {
    "clean": written(TABLE),
    "semicolons": written(TABLE, delimiter=";"),
    "tabs": written(TABLE, delimiter="\t"),
    "bars": written(TABLE, delimiter="|"),
    "spaces": written(TABLE, delimiter=" "),
    "decimal comma": written(with_commas(TABLE), delimiter=";"),
    "quoted decimal comma": written(with_commas(TABLE)),
    "all quoted": written(TABLE, quoting=csv.QUOTE_ALL),
    "byte-order mark and CRLF": "\ufeff" + written(TABLE, lineterminator="\r\n"),
    "letter case": written([[" LABEL", "Azimuth (deg)", *map(str.upper, CELLS)], *ROWS]),
    "empty rows": written([[], HEADER, [], *ROWS[:5], [""] * 18, *ROWS[5:], [], []]),
    "title": written([["Trial 7", 2024, 3], ["Exported", *[""] * 17], [], *TABLE]),
    "Excel's separator line": "sep=;\n" + written(TABLE, delimiter=";"),
    "trailing separators": written([[*row, ""] for row in TABLE]),
    "row of units": written([HEADER, ["", "deg", *["V"] * 16], *ROWS]),
    "repeated header": written([*TABLE[:6], HEADER, *TABLE[6:]]),
    "commented header": "# " + written(TABLE),
    "remarks": written(TABLE[:4]) + '# gain,"3\n#' + written(ROWS[3:4]) + written(TABLE[4:]),
    "numbered cells": written([["label", "aspect", *range(16)], *ROWS]),
    "range axis": written([["class", "az", *(np.arange(16) * 0.3).round(1)], *ROWS]),
    "index": written([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "labels last": written([[*row[2:], row[1], row[0]] for row in TABLE]),
    "labels amid cells": written([[*row[2:9], *row[:2], *row[9:]] for row in TABLE]),
    "columns sorted by name": written(zip(*sorted(zip(*TABLE, strict=True)), strict=True)),
    "cells named with hyphens": written(TABLE).replace("cell_", "cell-"),
    "no-break space": written(TABLE).replace("F 16", "F\xa016"),
    "remarks of two lines": written([[*HEADER, "note"], *([*r, 'a "b"\nc'] for r in ROWS)]),
    "another column": written([[*HEADER, "elevation"], *([*row, 17.5] for row in ROWS)]),
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_a_table_as_people_save_it_reads_like_the_clean_one(read, variant):
    echoes = read(SAME_AS_CLEAN[variant])
    np.testing.assert_array_equal(echoes.profiles, PROFILES.astype(np.float32))
    assert echoes.labels.tolist() == LABELS
    np.testing.assert_array_equal(echoes.aspects, ASPECTS)


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   "])
@pytest.mark.parametrize("number", ["%.4f", "%.18e", "%+12.4f"])
def test_a_bare_matrix(read, separator, number):
    stream = io.StringIO()
    np.savetxt(stream, PROFILES, number, separator)
    echoes = read(stream.getvalue())
    np.testing.assert_array_equal(echoes.profiles, PROFILES.astype(np.float32))
    assert echoes.labels is None


def test_profiles_in_columns_keep_their_labels(read):
    echoes = read("A title\n" + written(zip(*TABLE, strict=True)), profiles_in="columns")
    np.testing.assert_array_equal(echoes.profiles, PROFILES.astype(np.float32))
    assert echoes.labels.tolist() == LABELS


@pytest.mark.parametrize("form", ["{0}{1:+}i", "({0}{1:+}j)", "{0} + {1}i", "{0}{1:+}I"])
def test_complex_values(read, form):
    parts = np.stack([PROFILES, 400 - PROFILES[::-1]], axis=-1).tolist()
    echoes = read(written([[form.format(*z) for z in row] for row in parts]), values="complex")
    np.testing.assert_allclose(echoes.profiles, PROFILES + 1j * (400 - PROFILES[::-1]), rtol=1e-6)


def test_two_series_of_columns_need_to_be_declared(read):
    names = [f"{part}{cell}" for part in "ab" for cell in range(8)]
    text = written([names, *PROFILES.tolist()])
    with pytest.raises(InputError, match="--values iq"):
        read(text)
    np.testing.assert_allclose(
        read(text, values="iq").profiles, PROFILES[:, :8] + 1j * PROFILES[:, 8:], rtol=1e-6
    )


def test_numeric_labels_without_a_header_are_not_taken_for_a_cell(read):
    stream = io.StringIO()
    np.savetxt(stream, np.c_[PROFILES, np.arange(12) % 3], delimiter=",")
    with pytest.raises(InputError, match="--label-columns 16"):
        read(stream.getvalue())
    assert read(stream.getvalue(), label_columns="-1").labels.tolist() == ["0", "1", "2"] * 4
    assert read(stream.getvalue(), skip_columns="none").profiles.shape == (12, 17)


def test_one_hot_columns_are_named_by_the_header(read):
    rows = [[n % 2, 1 - n % 2, *row] for n, row in enumerate(PROFILES.tolist())]
    echoes = read(written([["jet", "prop", *CELLS], *rows]), label_columns="0,1")
    assert echoes.labels.tolist() == ["prop", "jet"] * 6


def test_one_value_to_a_line_is_one_profile(read):
    text = "Amplitude\n" + written(PROFILES[:1].T.tolist())
    assert list(read(text).arrays()) == ["profiles"]
    np.testing.assert_allclose(read(text).profiles, PROFILES[:1], rtol=1e-6)
    with pytest.raises(InputError, match="one number or two"):
        read(text.replace(".", ","))
    echoes = read(text.replace(".", ","), separator="semicolon")
    np.testing.assert_allclose(echoes.profiles, PROFILES[:1], rtol=1e-6)


def test_text_is_not_one_hot(read):
    with pytest.raises(InputError, match="row 0: one-hot labels must be numbers, not '=1"):
        read(written(TABLE), label_columns="0,1")


def test_ignored_aspects_do_not_become_a_cell(read):
    text = written([["label", "aspect", *"ABCDEFGHIJKLMNOP"], *ROWS])
    assert read(text, aspects="none").profiles.shape == PROFILES.shape


def test_a_blank_aspect_is_unknown_and_radians_are_converted(read):
    rows = [["a", "", *ROWS[0][2:]], ["b", np.pi, *ROWS[1][2:]]]
    echoes = read(written([["label", "aspect_rad", *CELLS], *rows]))
    np.testing.assert_allclose(echoes.aspects, [np.nan, 180])


def changed(row, column, value):
    table = [list(fields) for fields in TABLE]
    table[row][column] = value
    return written(table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (written([HEADER]), "no rows of numbers"),
        (changed(4, 7, "n/a"), "line 5, column 7: 'n/a' is not a number"),
        (changed(4, 7, "true"), "line 5, column 7: 'true' is not a number"),
        (changed(1, 7, ""), "line 2, column 7: it is empty"),
        (changed(4, 7, "1,234"), "line 5, column 7"),
        (written([*TABLE, ["Total", *ROWS[0][1:]]]), "line 14 looks like totals"),
        (changed(4, 7, -3.0), "row 3: cell 5 is -3.*--values db"),
        (changed(4, 1, "north"), "row 3: aspects must be numbers, not 'north'"),
        (written([*TABLE, ROWS[0][:-2]]), "line 14 has 16 values, and the table has 18"),
        (written([*TABLE, [*ROWS[0], 1.5]]), "line 14 has 19 values"),
        (written([[1.5, 2.5], *PROFILES.tolist()]), "line 1 has 2 values"),
        (written([np.arange(16) * 0.25, *PROFILES]), "--header if it is a range axis"),
        (written([[f"{v * 3:,.0f}" for v in row] for row in PROFILES], delimiter=";"), "thousands"),
        (written([["a", "b", *row] for row in PROFILES.tolist()]), "columns 0,1 hold text"),
        (written([range(17), *np.c_[np.arange(12) % 3, PROFILES].tolist()]), "--label-columns 0"),
        (written(PROFILES[:, :3].tolist()), "--profiles-in"),
    ],
    ids=lambda value: value if len(value) < 60 else "table",
)
def test_a_fault_or_an_ambiguity_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("marks", [",.", ".,", "\xa0,"])
def test_thousands_separators_beside_a_decimal_mark(read, marks):
    swap = str.maketrans(",.", marks)
    rows = [[f"{value * 100:,.2f}".translate(swap) for value in row] for row in PROFILES]
    np.testing.assert_allclose(read(written(rows, delimiter=";")).profiles, PROFILES * 100)


def test_another_encoding_needs_its_option(read):
    with pytest.raises(InputError, match="--encoding"):
        read(written(TABLE), "gb18030")
    assert read(written(TABLE), "gb18030", encoding="gb18030").labels.tolist() == LABELS


def test_a_fault_far_down_a_long_file_names_its_own_row(read):
    rows = ROWS * 1000
    rows[11_000] = [*ROWS[0][:-1], -1.0]
    with pytest.raises(InputError, match="row 11000: cell 15"):
        read(written([HEADER, *rows]))


@given(st.text(st.sampled_from("'=+-@ \t\",;1a歼\n"), min_size=1))
def test_text_is_never_a_formula_and_reads_back(text):
    [[field]] = csv.reader(io.StringIO(csv_field(text)))
    assert unguard(field) == text
    assert field == csv_field(text) == text or not are_safe(["a", text])
    assert not field.lstrip().startswith(tuple("=+-@")) or field[1:].isdigit()


def test_the_writer_leaves_what_is_missing_empty():
    stream = io.StringIO()
    writer = CsvWriter(stream)
    writer.write({"label": np.array(["=1+1", None]), "score": np.float32([0.1, np.nan])})
    writer.write({"label": np.array([-1])})
    assert stream.getvalue() == "label,score\n'=1+1,0.1\n,\n-1,\n"


@pytest.mark.parametrize("column", [0, 16])
def test_an_aspect_sweep_without_a_header_is_not_taken_for_a_cell(read, column):
    text = written(np.insert(PROFILES, column, ASPECTS, axis=1).tolist())
    with pytest.raises(InputError, match=f"even steps.*--aspect-column {column}"):
        read(text)
    echoes = read(text, aspect_column=str(column))
    assert np.allclose(echoes.profiles, PROFILES)
    assert np.allclose(echoes.aspects, ASPECTS)
    assert read(text, skip_columns="none").profiles.shape == (12, 17)


def test_cells_that_all_drift_evenly_are_cells(read):
    drifting = PROFILES[0] * np.linspace(1, 1.1, 12)[:, None]
    assert np.allclose(read(written(drifting.tolist())).profiles, drifting)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("+1.5", 1.5),
        (" 1.5E+02 ", 150),
        ("1.5D+02", 150),
        ("−.5", -0.5),
        ("1'234.5", 1234.5),
        ("-Inf", -np.inf),
        ("1e-3-2e+1i", 0.001 - 20j),
        ("(-1+-2j)", -1 - 2j),
        ("+1 - 2i", 1 - 2j),
        ("-2j", -2j),
        ("+2e-1j", 0.2j),
        ("inf+1i", complex(np.inf, 1)),
    ],
)
@pytest.mark.parametrize("beside", ["3", "3+0i"])
def test_spellings_of_a_number(read, field, value, beside):
    rows = [[beside] * 8] * 3 + [[field, *[beside] * 6, field]]
    found = read(written(rows), values="complex", skip_columns="none").profiles[-1]
    expected = np.complex64([value, *[3] * 6, value])
    np.testing.assert_array_equal(found, expected if np.iscomplexobj(found) else abs(expected))
    assert Spelling().number(field) == value


@pytest.mark.parametrize(
    "field", ["", "j", "1+2", "1-2-3i", "1,234", "0x10", "1_0", "1 2", "1i2+3i"]
)
@pytest.mark.parametrize("beside", ["3.5", "3.5+1i"])
def test_what_is_no_number_is_never_converted(read, field, beside):
    assert Spelling().number(field) is None
    rows = [[beside] * 8] * 3 + [[beside, field, *[beside] * 6]]
    with pytest.raises(InputError, match="line 4, column 1"):
        read(written(rows), values="complex")


@given(st.complex_numbers(allow_nan=False))
def test_numbers_read_as_python_reads_them(value):
    assert Spelling().number(repr(value)) == value
    assert Spelling().number(repr(value.real)) == value.real


def test_a_long_file_is_read_in_bounded_memory(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text(written(np.tile(PROFILES, 16).tolist()) * 1_500)
    tracemalloc.start()
    count = sum(len(batch) for batch in EchoReader(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 18_000 and peak < path.stat().st_size / 2
