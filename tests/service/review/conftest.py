import pytest

from tests.support.console import three_aircraft


@pytest.fixture(scope="session")
def aircraft():
    return three_aircraft()


@pytest.fixture
def model(client, name, aircraft):
    client.import_model(name, aircraft.to_bytes())
    yield name
    client.delete(name)
