"""The examples in the service's pages, run as written but for the port."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import redis

from echosphere_service.api.schemas import LABELLED, Decision
from echosphere_service.config import Config
from tests.support.decisions import collect
from tests.support.fixtures import only_on
from tests.support.servers import wait_until

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def follow(tmp_path):
    def run(page, usual, actual):
        np.array(LABELLED["profiles"][0], "<f4").tofile(tmp_path / "echo.f32")
        text, output = (DOCS / page).read_text("utf-8").replace(usual, actual), ""
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(code, run.names)
            else:
                output += subprocess.check_output(["sh", "-ec", code], cwd=tmp_path, text=True)
        return output

    run.names = {}
    return run


@only_on("redis")
def test_producers_that_do_not_use_the_client_and_a_consumer_that_crashes(
    follow, module_redis, client
):
    client.create("m")
    client.learn("m", **LABELLED)
    assert '"id":["first"' in follow("wire-format.md", "6379", str(module_redis.port))
    wait_until(lambda: not client.describe("m")["backlog"])
    rows = [row for batch in client.decisions("m", idle_seconds=0) for row in batch.rows()]
    assert sorted((row["track"] or row["id"], row["nearest"]) for row in rows) == [
        ("second", "jet"),
        ("t7", "jet"),
        *[("t9", "prop")] * 3,
        ("third", "jet"),
    ]

    def crash(batch):
        raise SystemExit

    read_some, got = follow.names["read_some"], []
    with redis.Redis(port=module_redis.port, protocol=2) as link:
        read_some(link, lambda batch: None)
        collect(client, "m", sent := client.send("m", LABELLED["profiles"]))
        with pytest.raises(SystemExit):
            read_some(link, crash)
        assert client.readers("m")[0]["lag_bytes"]
        read_some(link, lambda batch: got.extend(batch["columns"]["id"]))
    assert (got, client.readers("m")[0]["lag_bytes"]) == (sent, 0)


@only_on("sqlite")
def test_the_api_page(follow, server, capsys):
    output = follow("api.md", "http://127.0.0.1:8000", server.url)
    assert '"top_labels":["jet","prop"]' in output and '"track":"t7"' in output
    assert "aircraft-0" in capsys.readouterr().out


@only_on("sqlite")
def test_the_readers_page(follow, server, capsys):
    assert '"id":"pulse-1"' in follow("readers.md", "http://127.0.0.1:8000", server.url)
    assert "pulse-1" in capsys.readouterr().out


def test_every_setting_and_member_is_documented():
    operation, api = ((DOCS / page).read_text("utf-8") for page in ("operation.md", "api.md"))
    assert [name for name in Config.model_fields if f"`{name.upper()}`" not in operation] == []
    assert [name for name in Decision.model_fields if f"`{name}`" not in api] == []
