"""The manual's examples, run in order. Blocks marked `console` install things, and are not run."""

import re
import shlex
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path

import numpy as np
from scipy.io import savemat

from echosphere import Recognizer, Settings
from echosphere.files.options import ReadOptions
from echosphere.profiles.simulator import Simulator
from tests.support.commands import read_decisions, run
from tests.support.servers import Served

DOCS = Path(__file__).parents[1] / "docs"


def follow(page):
    """Run a page in the current folder. Its server gets a free port in place of 8000."""
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    with ExitStack() as servers:
        port = 8000
        for language, code in blocks:
            if language == "python":
                exec(code, {})
                continue
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line.replace(":8000", f":{port}"))
                assert program == "echosphere"
                if arguments[0] == "serve":
                    assert arguments[-2:] == ["--port", "8000"]
                    port = servers.enter_context(Served(Path.cwd(), *arguments[1:-2])).port
                else:
                    run(*arguments)


def test_quick_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("echosphere_service.cli.online.replay.sleep", lambda seconds: None)
    follow("quick-start.md")
    streamed, direct = read_decisions("streamed.csv"), read_decisions("decisions.csv")
    assert [row["label"] for row in streamed] == [row["label"] for row in direct]
    stranger = [row["label"] for row in streamed if row["true_label"] == "aircraft-04"]
    known = [row for row in streamed if row["true_label"] != "aircraft-04"]
    assert stranger.count("") > 0.5 * len(stranger)
    assert sum(row["label"] == row["true_label"] for row in known) > 0.8 * len(known)
    assert "<svg" in Path("report.html").read_text("utf-8")


def test_recognition(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    follow("recognition.md")
    assert capsys.readouterr().out == "aircraft-03 False recognized\n"


def test_measurands():
    follow("measurands.md")


def test_simulation():
    follow("simulation.md")


def test_every_setting_is_listed():
    page = (DOCS / "settings.md").read_text("utf-8")
    assert all(f"| `{name}` |" in page for name in Settings.model_fields)


def test_links_lead_somewhere():
    for page in [*DOCS.rglob("*.md"), DOCS.parent / "README.md"]:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
                ]


def test_your_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    radar = Simulator(classes=4, cells=64)
    planes = radar.echoes(90, labels=radar.names[:3] * 30)
    glider = radar.echoes(30, labels=radar.names[3])
    savemat("pass1.mat", {"data": {"fp": np.fft.fft(planes.profiles).T, "th": planes.aspects}})
    savemat("planes.mat", {"aa": np.c_[np.tile(np.eye(3), (30, 1)), np.abs(planes.profiles)]})
    np.savetxt("glider.csv", 20 * np.log10(np.abs(glider.profiles)), delimiter=",")
    run("simulate", "--out", "echoes.csv", "--classes", 2, "--echoes", 40, "--cells", 32)
    follow("your-data.md")
    assert Recognizer.load("planes.model").classes_.tolist() == [0, 1, 2, "glider"]


def test_your_data_names_every_reading_option():
    page = (DOCS / "your-data.md").read_text("utf-8")
    named = set(re.findall(r"--([a-z-]+)", page))
    assert {field.name.replace("_", "-") for field in fields(ReadOptions)} <= named


def test_commands_and_the_columns_of_the_decisions_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("commands.md")
    page = (DOCS / "commands.md").read_text("utf-8")
    columns = [name for name in read_decisions("decisions.csv")[0] if "top_2" not in name]
    assert [name for name in columns if f"`{name}`" not in page] == []
