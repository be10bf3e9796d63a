"""Fixtures that the tests of the service and of the client share."""

import itertools

import httpx
import pytest

from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from echosphere_client import Client
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.servers import RedisServer

pytest.register_assert_rewrite("tests.support.decisions")

_numbers = itertools.count()


@pytest.fixture
def name():
    """A model name that no other test on a shared server uses."""
    return f"model-{next(_numbers)}"


@pytest.fixture(scope="session")
def radar():
    return Simulator(classes=3, cells=64)


@pytest.fixture(scope="session")
def trained(radar):
    known = radar.echoes(900)
    return Recognizer().fit(known.profiles, known.labels, known.aspects)


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def module_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as redis:
        yield redis


@pytest.fixture
def own_redis(tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        yield redis


@pytest.fixture
def place(request, backend, tmp_path):
    """Empty storage for a test that starts its own servers, as keywords of `Config`."""
    if backend == "redis":
        return {"redis": request.getfixturevalue("own_redis").url}
    return {"data_dir": tmp_path / "data"}


@pytest.fixture(scope="module")
def server(request, backend, tmp_path_factory):
    url = request.getfixturevalue("module_redis").url if backend == "redis" else None
    with running(Config(port=0, data_dir=tmp_path_factory.mktemp("data"), redis=url)) as made:
        yield made


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as made:
        yield made


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url, timeout=60) as made:
        yield made


@pytest.fixture
def model(client, name, trained):
    """The name of a model that equals `trained`."""
    client.import_model(name, trained.to_bytes())
    yield name
    client.delete(name)


def only_on(*backends):
    return pytest.mark.parametrize("backend", backends, indirect=True, scope="module")
