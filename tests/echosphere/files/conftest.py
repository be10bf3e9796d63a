import csv

import pytest

from echosphere.files.options import ON_COMMAND_LINE


@pytest.fixture(autouse=True)
def flags_in_messages():
    """Messages name options as the command line does, unless a test says otherwise."""
    token = ON_COMMAND_LINE.set(True)
    yield
    ON_COMMAND_LINE.reset(token)


@pytest.fixture
def table(tmp_path):
    def save(rows, name="echoes.csv", **dialect):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, **dialect).writerows(rows)
        return tmp_path / name

    return save
