"""The one way that a loop is compiled."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from echosphere.kernels.code_cache import CodeCache

Loop = TypeVar("Loop", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}

# To numba a literal such as 0 is a type of its own, and a loop that is passed one compiles twice.
as_int = cast(Callable[[Any], int], np.int64)


def compiled(loop: Loop) -> Loop:
    """Compile `loop` on first use, without the GIL, and keep the machine code on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(loop)
    # A read-only install with no writable home has nowhere to cache, and compiles at each start.
    with contextlib.suppress(RuntimeError, OSError):
        dispatcher._cache = CodeCache(loop)
    return cast(Loop, dispatcher)


def inlined(loop: Loop) -> Loop:
    """A step of a compiled loop. It is merged into its callers and cannot be called from Python."""
    return cast(Loop, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(loop))


def lean(loop: Loop) -> Loop:
    """An inlined step that neither makes nor returns an array, so it counts no references.

    Each count is an atomic operation, and a step that slices arrays would spend half its time so.
    """
    options = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return cast(Loop, numba.njit(**options, **_OPTIONS)(loop))
