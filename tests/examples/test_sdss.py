import numpy as np
import pytest
from astropy.io import fits

from benchmarks import covering
from examples import sdss

LOGS = 3.57 + 1e-4 * np.arange(4000)


def write_old(path, flux, error, code):
    part = fits.PrimaryHDU(np.array([flux, flux * 0, error], np.float32))
    part.header.update(COEFF0=LOGS[0], COEFF1=1e-4, SPEC_CLN=code)
    part.writeto(path)


def write_new(path, flux, error, name):
    coadd = np.rec.fromarrays([flux, LOGS, error], names="flux,loglam,ivar")
    summary = np.rec.fromarrays([[name]], names="CLASS")
    parts = [fits.PrimaryHDU(), fits.BinTableHDU(coadd, name="COADD"), fits.BinTableHDU(summary)]
    fits.HDUList(parts).writeto(path)


@pytest.mark.parametrize(("write", "code"), [(write_old, 4), (write_new, "QSO")])
def test_both_layouts_are_resampled_without_their_bad_pixels(tmp_path, write, code):
    flux, error = 10**LOGS / 1000, np.ones(4000)
    flux[2000:2050], error[2000:2050] = 1e6, 0
    write(tmp_path / "a.fits", flux, error, code)
    resampled, label = sdss.read_spectrum(tmp_path / "a.fits")
    np.testing.assert_allclose(resampled, sdss.WAVELENGTHS / 1000, atol=0.005)
    assert label == "quasar"


def test_the_study_runs_on_a_folder_of_fits_files(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for row in range(66):
        flux = (10**LOGS / 6000) ** (row % 3 - 1) + rng.normal(size=4000) / 5
        write_old(tmp_path / f"{row}.fit", flux, np.ones(4000), 1 + row % 3)
    sdss.main([str(tmp_path), "--splits", "1", "--plot", str(tmp_path / "widths.png")])
    assert capsys.readouterr().out.count("0.00% wrong") == 2 * len(sdss.METHODS)
    assert (tmp_path / "widths.png").read_bytes().startswith(b"\x89PNG")


def test_a_file_that_is_no_spectrum_is_named(tmp_path):
    fits.PrimaryHDU().writeto(tmp_path / "image.fits")
    with pytest.raises(SystemExit, match=r"image\.fits is not a usable SDSS spectrum"):
        sdss.main([str(tmp_path)])


def test_the_surveys_own_files_match_their_resampled_rows(data_dir):
    spectra = sdss.read_folder(data_dir / "spectra")
    assert {name.split("-")[0] for name in spectra} == {"spSpec", "spec"}
    with np.load(data_dir / "spectra" / "sdss.npz") as arrays:
        for flux, label in spectra.values():
            row = np.abs(arrays["flux"] - flux).max(axis=1).argmin()
            np.testing.assert_allclose(flux, arrays["flux"][row], atol=1e-4)
            assert label == arrays["labels"][row]


def test_default_kca_errs_no_more_than_the_papers(data_dir):
    for task, splits in covering.task_splits().items():
        assert covering.result("KCA", splits).error <= covering.PAPER_ERRORS[task]
