import pytest

from tests.support.commands import run


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A model of three aircraft, its training file, and tracks of those and a fourth."""
    folder = tmp_path_factory.mktemp("samples")
    run("simulate", "--out", folder / "train.npz", "--classes", 3, "--echoes", 1500, "--cells", 128)
    flight = ("--echoes", 400, "--cells", 128, "--looks", 10, "--seed", 1)
    run("simulate", "--out", folder / "flight.mat", *flight)
    run("train", folder / "train.npz", "--out", folder / "model")
    return folder
