import re

import pytest

from echosphere_client import Client
from echosphere_service.config import Config
from echosphere_service.server import running


def test_the_service_learns_a_class_that_the_network_never_saw(tmp_path, capsys):
    pytest.importorskip("torch", reason="the example needs PyTorch")
    from examples import network

    with running(Config(port=0, data_dir=tmp_path)) as server, Client(server.url) as client:
        network.main(server.url, steps=40)
        assert len(client.describe(network.MODEL)["classes"]) == 4
    before, after = (
        list(map(int, re.findall(r"(\d+)%", line))) for line in capsys.readouterr().out.splitlines()
    )
    assert before[0] == 0 and min(before[2], after[0], after[2]) > 60
