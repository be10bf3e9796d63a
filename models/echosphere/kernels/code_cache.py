"""Machine code on disk, which is used only while all the sources behind it are unchanged."""

import contextlib
import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (echosphere[\w.]*) import (\w+)?", re.MULTILINE)


class CodeCache(FunctionCache):
    """numba looks only at a loop's own file, but inlines steps and constants from others.

    A cache that cannot be read or written costs a compilation, and nothing else.
    """

    def __init__(self, loop: Callable[..., Any]) -> None:
        super().__init__(loop)
        stamp = sources_digest(Path(loop.__code__.co_filename))
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged or outdated file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, result)


@cache
def sources_digest(path: Path) -> str:
    """Of this file and every module of the library that it imports, directly or not."""
    digest, found = hashlib.sha256(), [path]
    for source in found:
        own, imported = _read(source)
        digest.update(own)
        found += [other for other in imported if other not in found]
    return digest.hexdigest()


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    text = path.read_bytes()
    names = (name for pair in _IMPORT.findall(text) for name in (pair[0], b".".join(pair)))
    paths = (_ROOT / f"{name.decode().replace('.', '/')}.py" for name in dict.fromkeys(names))
    return hashlib.sha256(text).digest(), [path for path in paths if path.is_file()]
