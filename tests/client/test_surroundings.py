"""The client after a fork, and among proxies."""

import os
import subprocess
import sys

import numpy as np
import pytest

from echosphere_client import Client
from echosphere_client.errors import Misconfigured
from echosphere_client.rest.clients import _proxy_for
from tests.support.fixtures import only_on
from tests.support.servers import free_port, wait_until

FORKING = """
import os, sys
from echosphere_client import Client, RedisStream
sources, model = [Client(sys.argv[1]), RedisStream(sys.argv[2])], sys.argv[3]
def send():
    for source in sources * 5:
        os.write(1, source.send(model, range(64))[0].encode() + b" ")
send()
for _ in range(3):
    if not os.fork():
        send()
        os._exit(0)
send()
assert not any(os.wait()[1] for _ in range(3))
"""


@only_on("redis")
def test_children_send_beside_their_parent(server, module_redis, client, model):
    command = [sys.executable, "-c", FORKING, server.url, module_redis.url, model]
    ids = subprocess.check_output(command, text=True).split()
    wait_until(lambda: not client.describe(model)["backlog"])
    decided = [echo for batch in client.decisions(model, idle_seconds=0) for echo in batch.ids]
    assert len(set(ids)) == 50 and sorted(decided) == sorted(ids)


@pytest.fixture
def environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return monkeypatch.setenv


@only_on("redis")
@pytest.mark.parametrize(("variable", "scheme"), [("http_proxy", "http"), ("all_proxy", "socks5")])
def test_a_call_to_this_machine_takes_no_proxy(server, environment, variable, scheme):
    environment(variable, f"{scheme}://127.0.0.1:{free_port()}")
    for url in (server.url, server.url.replace("127.0.0.1", "localhost")):
        with Client(url, api_key="secret", patience=0) as client:
            assert len(client.predict(client.create("proxied")["name"], np.arange(8))) == 1


def test_other_machines_follow_the_environment(environment):
    """Nothing is called here."""
    environment("all_proxy", "socks4://user:secret@127.0.0.1:1")
    with pytest.raises(Misconfigured, match="no_proxy") as refusal:
        Client("http://radar.test")
    assert "secret" not in str(refusal.value)
    environment("http_proxy", "127.0.0.1:2")
    environment("no_proxy", "near.test")
    assert _proxy_for("http://radar.test") == "http://127.0.0.1:2"
    assert _proxy_for("http://near.test:8000") is _proxy_for("http://[::1]") is None
    environment("no_proxy", "localhost, *")
    assert _proxy_for("http://radar.test") is None
