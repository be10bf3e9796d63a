"""Late labels that release 0.1.0 stored.

Its five tracks of two echoes were labelled: S as "one" in version 2, T and U as "two" and "three"
in version 3, and V as "gone" in version 4, which version 5 undid. W has no label.
"""

import shutil
from pathlib import Path

from echosphere_client import Client
from echosphere_service.config import Config
from echosphere_service.server import running
from echosphere_service.storage.sqlite.store import FILE_NAME
from tests.support.console import samples


def test_they_still_count_and_can_be_corrected_undone_and_redone(tmp_path):
    shutil.copy(Path(__file__).parent / "format-1-labels.sqlite", tmp_path / FILE_NAME)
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
