import re
from pathlib import Path

from tests.support.fixtures import only_on

PAGE = (Path(__file__).parents[4] / "docs" / "console.md").read_text("utf-8")


@only_on("sqlite")
def test_the_example_runs_and_the_metrics_exist(server, http):
    [code] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code.replace("http://127.0.0.1:8000", server.url), {})
    metrics, named = http.get("/metrics").text, re.findall(r"`(echosphere_\w+)`", PAGE)
    assert named
    assert [name for name in named if f"# TYPE {name} gauge" not in metrics] == []
