"""A loop that inlines a step from another file, run in processes of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import echosphere

STEP = "from echosphere.kernels.jit import inlined\n@inlined\ndef step():\n    return {}\n"
LOOP = """from echosphere.kernels.jit import compiled
from echosphere.step import step
@compiled
def loop():
    return step()
"""
RUN = "from echosphere.loop import loop; print(loop(), sum(loop.stats.cache_hits.values()))"


def test_machine_code_is_reused_until_a_callee_changes_and_a_bad_cache_is_not_fatal(tmp_path):
    package = tmp_path / "echosphere"
    source, stale = Path(echosphere.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(source / "kernels", package / "kernels", ignore=stale)
    for name, text in (("__init__", ""), ("loop", LOOP), ("step", STEP.format(1))):
        (package / f"{name}.py").write_text(text)

    def value_and_hits():
        command = [sys.executable, "-B", "-c", RUN]
        return subprocess.check_output(command, cwd=tmp_path, env={}, text=True).split()

    assert value_and_hits() == ["1", "0"]
    (package / "step.py").write_text(STEP.format(2))
    assert value_and_hits() == ["2", "0"]
    (index,) = package.glob("__pycache__/*.nbi")
    index.write_bytes(b"")
    assert value_and_hits() == ["2", "0"]
    assert value_and_hits() == ["2", "1"]
    index.unlink()
    index.mkdir()  # which not even root can read or replace
    assert value_and_hits() == ["2", "0"]
