"""Model files as earlier releases wrote them, made by their own code from the git history."""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.protocols import Echoes
from benchmarks.scorecard.cache import CACHE, digest, is_remembered, remembered
from echosphere.arrays import Array

COMMITS = "b56b9f7", "b1432a1"  # of formats 1 and 2
_SCRIPT = """
import numpy as np
from echosphere import Recognizer
given = np.load("given.npz")
model = Recognizer().fit(given["profiles"], given["labels"], given["aspects"])
np.savez(
    "made.npz",
    data=np.frombuffer(model.to_bytes(), np.uint8),
    samples=model.describe()["samples"],
    nearest=model.recognize(given["test"]).nearest,
)
"""


def trained(commit: str, train: Echoes, test: Echoes) -> dict[str, Array] | None:
    """The file's `data`, its count of `samples`, and the `nearest` class to each test echo."""
    given = {name: getattr(train, name) for name in ("profiles", "labels", "aspects")}
    key, source = digest(commit, _SCRIPT, *given.values(), test.profiles), CACHE / commit
    if not is_remembered(key) and not source.is_dir():
        command = ["git", "archive", "--format=zip", f"{commit}:models"]
        archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
        if archive.returncode:
            return None
        zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(source)

    def run() -> dict[str, Array]:
        with TemporaryDirectory() as folder:
            np.savez(Path(folder, "given.npz"), **given, test=test.profiles)
            environment = os.environ | {"PYTHONPATH": str(source.resolve())}
            subprocess.run([sys.executable, "-c", _SCRIPT], cwd=folder, env=environment, check=True)
            with np.load(Path(folder, "made.npz")) as made:
                return dict(made)

    return remembered(key, run)
