"""Peers' results on disk, so that they are worked out once for each source and data."""

import ast
import hashlib
import inspect
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

from echosphere.arrays import Array

CACHE = Path(os.environ.get("ECHOSPHERE_PEER_CACHE", Path(__file__).parents[2] / ".peer_cache"))


def digest(*parts: object) -> str:
    """Of arrays by their values, of modules by their code, and of the rest by `repr`."""
    whole = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            whole.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        else:
            whole.update((_code(part) if isinstance(part, ModuleType) else repr(part)).encode())
    return whole.hexdigest()[:24]


def remembered(key: str, work: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    path = CACHE / f"{key}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = CACHE / f"{key}.{os.getpid()}.draft.npz"
        np.savez(draft, **work())
        draft.replace(path)
    with np.load(path) as file:
        return dict(file)


def is_remembered(key: str) -> bool:
    return (CACHE / f"{key}.npz").exists()


@cache
def _code(module: ModuleType) -> str:
    """Without comments and docstrings, since rewording one must not retrain a network."""
    tree = ast.parse(inspect.getsource(module))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[bool(ast.get_docstring(node)) :]
    return ast.unparse(tree)
