"""The examples in the pages on late labels and on tuning, run as written but for the port."""

import re

from echosphere import Recognizer
from tests.support.fixtures import only_on
from tests.test_manual import DOCS, follow


@only_on("sqlite")
def test_late_labels(server, client):
    [code] = re.findall(r"```python\n(.*?)```", (DOCS / "labels.md").read_text("utf-8"), re.DOTALL)
    exec(code.replace("http://127.0.0.1:8000", server.url), {})
    assert [each["label"] for each in client.describe("late")["classes"]][2:] == ["drone"]


def test_the_walk_through(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("tuning.md")
    first, restored = Recognizer.load("aircraft.model"), Recognizer.load("restored.model")
    assert (restored.version, restored.settings.false_reject_rate) == (4, 0.1)
    assert restored.samples().ids.tolist() == first.samples().ids.tolist()
