"""Late labels that earlier storage formats hold."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from echosphere_client import Client
from echosphere_service.config import Config
from echosphere_service.server import running
from echosphere_service.storage.sqlite.store import FILE_NAME
from tests.support.console import samples
from tests.support.servers import RedisServer

STORED = Path(__file__).parents[1] / "stored"


def test_those_of_format_1_can_be_corrected_undone_and_redone(tmp_path):
    """Five tracks of two echoes: S is "one" since version 2, and T and U are "two" and "three"
    since version 3. Version 4 made V "gone", which version 5 undid. W has no label.
    """
    shutil.copy(STORED / "labels-1.sqlite", tmp_path / FILE_NAME)
    with running(Config(port=0, data_dir=tmp_path)) as server, Client(server.url) as client:
        status = client.status("kept")
        listed = [(call["version"], call["labels"], call["undone"]) for call in status["lessons"]]
        assert listed == [(4, ["gone"], True), (3, ["three", "two"], False), (2, ["one"], False)]
        assert status["score"]["echoes"] == 6
        assert client.label("kept", "one", tracks="S")["repeated"] == 2
        assert client.label("kept", "one", tracks=["T", "W"])["corrected"] == 2
        assert client.undo("kept", 3)["removed"] == 2
        assert client.redo("kept", 4)["created"] == ["gone"]
        assert samples(client, "kept") == {"a": 1, "b": 1, "one": 6, "gone": 2}
        client.rollback("kept", 3)
        assert samples(client, "kept") == {"a": 1, "b": 1, "one": 2, "two": 2, "three": 2}


def test_those_of_format_2_can_be_corrected_undone_and_redone(backend, tmp_path):
    """`stored/make_labels.py` tells how they came about."""
    folder = shutil.copytree(STORED / "labels-2", tmp_path / "data")
    with ExitStack() as stack:
        redis = (
            stack.enter_context(RedisServer(folder, appendonly="no"))
            if backend == "redis"
            else None
        )
        config = Config(port=0, data_dir=folder, redis=redis and redis.url)
        with running(config):  # upgrades
            pass
        client = stack.enter_context(Client(stack.enter_context(running(config)).url))

        def taught():
            return {
                name: count for name, count in samples(client, "kept").items() if name not in "ab"
            }

        assert taught() == dict.fromkeys(["one", "right", "put right", "redone", "streamed"], 2)
        status = client.status("kept")
        listed = {call["version"]: call["undone"] for call in status["lessons"]}
        assert listed == dict.fromkeys([12, 10, 8, 6, 5, 4], False) | {11: True}
        assert (status["version"], status["score"]["echoes"]) == (17, 10)
        again = client.label("kept", ["one", "streamed"], tracks=["twin", "sent"])
        assert (again["repeated"], again["learned"]) == (4, 0)
        assert client.label("kept", "a", ids="again")["missing"] == ["again"]

        for call in (4, 8, 10, 12):
            assert client.undo("kept", call)["undone"] == call
        assert client.redo("kept", 11)["learned"] == 2
        assert taught() == dict.fromkeys(["one", "wrong", "mistake", "undone", "streamed"], 2)
        for call in (5, 6, 11):
            client.undo("kept", call)
        answer = client.label("kept", "new", tracks=["sent", "resent", "lost", "free"])
        assert (answer["learned"], answer["corrected"], taught()) == (8, 4, {"new": 8})
