"""Random tables in each layout and unit read back the same, however they are cut into blocks."""

from itertools import product

import numpy as np
import pytest

from echosphere.files.batch import concatenate
from echosphere.files.options import ReadOptions
from echosphere.files.reader import EchoReader

UNITS = ["magnitude", "power", "db", "signed", "complex", "iq", "frequency", "iq-frequency"]
LAYOUTS = ["rows", "bare rows", "columns", "bare columns", "turned", "npy"]
POLAR = {
    ("mag", "phase"): (abs, np.angle),
    ("mag", "ph"): (lambda z: 20 * np.log10(abs(z)), lambda z: np.angle(z, deg=True)),
    ("dB", "rad"): (lambda z: 20 * np.log10(abs(z)), np.angle),
    ("re", "im"): (np.real, np.imag),
}


def random_cells(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(9, 16), random.integers(8, 13)
    return random, random.uniform(0.1, 2, shape) * np.exp(2j * np.pi * random.random(shape))


def read_in_blocks(monkeypatch, path, **options):
    found = []
    for rows in (2, 7, 8_192):
        monkeypatch.setattr("echosphere.files.tables.blocks._MAX_ROWS_PER_BLOCK", rows)
        batches = list(EchoReader(path, ReadOptions(**options)))
        assert max(map(len, batches)) <= rows
        found.append(concatenate(batches))
        np.testing.assert_equal(found[-1].arrays(), found[0].arrays())
    return found[0]


@pytest.mark.parametrize(
    ("seed", "case"),
    [*enumerate(product(UNITS, LAYOUTS))],
)
def test_each_layout_and_unit(table, tmp_path, monkeypatch, seed, case):
    (values, layout), (random, cells) = case, random_cells(seed)
    spectra = np.fft.fft(cells)
    stored = {
        "magnitude": abs(cells),
        "power": abs(cells) ** 2,
        "db": 20 * np.log10(abs(cells)),
        "signed": abs(cells) * np.sign(cells.real),
        "complex": cells,
        "iq": cells.view(float),
        "frequency": spectra,
        "iq-frequency": spectra.view(float),
    }[values]
    labels = random.choice(["cart", "road sign", "007"], len(cells)).tolist()
    separator, mark = [",.", ";,", "\t.", "|,"][random.integers(4)]
    rows = [[repr(number).replace(".", mark) for number in row] for row in stored.tolist()]
    if "bare" not in layout:
        rows = [[label, *row] for label, row in zip(labels, rows, strict=True)]
    if layout in ("rows", "turned"):
        rows.insert(0, ["label", *(f"cell_{cell}" for cell in range(stored.shape[1]))])
    way = "rows" if "rows" in layout else "columns"
    path = table(rows if way == "rows" else zip(*rows, strict=True), delimiter=separator)
    if layout == "npy":
        np.save(path := tmp_path / "a.npy", stored.T)
    echoes = read_in_blocks(monkeypatch, path, values=values, profiles_in=way)
    np.testing.assert_allclose(echoes.profiles, abs(cells) if values in UNITS[:4] else cells, 1e-4)
    np.testing.assert_equal(echoes.labels, None if "bare" in layout or layout == "npy" else labels)


@pytest.mark.parametrize(("seed", "names"), [*enumerate(POLAR)])
@pytest.mark.parametrize("way", ["rows", "columns"])
def test_named_parts(table, monkeypatch, seed, names, way):
    cells = random_cells(seed)[1]
    stored = cells if way == "rows" else cells.T
    header = [f"{name}_{number}" for number in range(stored.shape[1]) for name in names]
    parts = np.stack([part(stored) for part in POLAR[names]], axis=-1).reshape(len(stored), -1)
    path = table([header, *parts.tolist()])
    echoes = read_in_blocks(monkeypatch, path, values="complex", profiles_in=way)
    np.testing.assert_allclose(echoes.profiles, cells, 1e-5)


@pytest.mark.parametrize(
    ("taper", "terms"),
    [("hamming", [0.54, -0.46, 0]), ("hann", [0.5, -0.5, 0]), ("blackman", [0.42, -0.5, 0.08])],
)
def test_tapers(tmp_path, monkeypatch, taper, terms):
    spectra = random_cells(0)[1]
    np.save(path := tmp_path / "a.npy", spectra)
    weights = np.cos(np.outer(np.linspace(0, 2 * np.pi, spectra.shape[1]), range(3))) @ terms
    echoes = read_in_blocks(monkeypatch, path, values="frequency", taper=taper)
    expected = np.fft.ifft(spectra * weights) / weights.mean()
    np.testing.assert_allclose(echoes.profiles, expected, atol=1e-5)
