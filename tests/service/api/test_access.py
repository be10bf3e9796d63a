import re

import httpx
import numpy as np
import pytest

from echosphere_client import Client
from echosphere_client.errors import Forbidden, Misconfigured, Unauthorized
from echosphere_service.config import Config
from echosphere_service.server import running
from tests.support.fixtures import only_on

WRITE, READ = "write-key-0123456789", "read-key-01234567890"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    keys = {"api_key": WRITE, "read_key": READ, "allowed_hosts": "radar.test, other.test"}
    config = Config(port=0, data_dir=tmp_path_factory.mktemp("data"), **keys)
    with running(config) as server, httpx.Client(base_url=server.url) as http:
        yield http


def test_beyond_loopback_a_key_is_needed():
    assert Config().host == "127.0.0.1"
    for host in ("0.0.0.0", "::", "", "radar.test"):
        with pytest.raises(Misconfigured, match="ECHOSPHERE_API_KEY"):
            Config.checked(host=host)
    assert not Config.checked(host="0.0.0.0", api_key=WRITE).local


def test_a_short_key_is_refused_without_being_shown():
    with pytest.raises(Misconfigured, match="api_key") as refusal:
        Config.checked(api_key="hunter2")
    assert "hunter2" not in str(refusal.value)
    assert WRITE not in repr(Config(api_key=WRITE, redis=f"redis://:{WRITE}@127.0.0.1"))


def test_every_call_but_the_static_ones_needs_a_key(guarded):
    paths = guarded.get("/openapi.json").json()["paths"]
    calls = [(method, re.sub(r"{\w+}", "m", path)) for path in paths for method in paths[path]]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": WRITE}):
        open_paths = {
            path
            for method, path in calls
            if guarded.request(method, path, headers=headers).status_code != 401
        }
        assert open_paths - {"/"} == {"/healthz", "/readyz"}


def test_a_read_key_predicts_and_changes_nothing(guarded):
    url, profile = str(guarded.base_url), np.arange(8.0)
    with Client(url, api_key=WRITE) as writer, Client(url, api_key=READ) as reader:
        writer.create("predict")
        assert len(reader.predict("predict", profile)) == 1
        for refused in (
            lambda: reader.learn("predict", profile, "a"),
            lambda: reader.send("predict", profile),
            lambda: reader.create("other"),
            lambda: reader.delete("predict"),
        ):
            with pytest.raises(Forbidden, match="only read"):
                refused()
        assert reader.describe("predict")["version"] == 0
    with Client(url) as stranger, pytest.raises(Unauthorized):
        list(stranger.decisions("predict"))


@only_on("sqlite")
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "page.test:8000"}, 403),
        ({"Host": "localhost.page.test"}, 403),
        ({"Host": "page.test", "Origin": "http://page.test"}, 403),
        ({"Origin": "http://page.test"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        # Through a proxy that drops the port.
        ({"Host": "localhost", "Origin": "https://localhost:8443"}, 200),
        ({"Host": "localhost", "Origin": "https://page.test:8443"}, 403),
        ({"Host": "localhost", "Origin": "http://localhost:3", "Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_a_page_elsewhere_cannot_reach_a_local_server(http, headers, status):
    assert http.get("/v1/models", headers=headers).status_code == status


def test_named_hosts_are_allowed(guarded):
    assert guarded.get("/readyz", headers={"Host": "Other.test:443"}).status_code == 200
    assert guarded.get("/readyz", headers={"Host": "third.test"}).status_code == 403
