"""Recognition of radar high-resolution range profiles, and the kernel methods around it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from echosphere.errors import InputError
    from echosphere.recognition.aspects import aspect_from
    from echosphere.recognition.decisions import Decisions, Detections
    from echosphere.recognition.recognizer import Recognizer
    from echosphere.recognition.settings import Settings
    from echosphere.svdd.batch import SVDD
    from echosphere.svdd.incremental import IncrementalSVDD

__all__ = [
    "SVDD",
    "Decisions",
    "Detections",
    "IncrementalSVDD",
    "InputError",
    "Recognizer",
    "Settings",
    "aspect_from",
]

# Loaded on first use: numba and scikit-learn take a second to import, and most commands need
# at most one of them.
_HOMES = {
    "SVDD": "svdd.batch",
    "IncrementalSVDD": "svdd.incremental",
    "Decisions": "recognition.decisions",
    "Detections": "recognition.decisions",
    "Recognizer": "recognition.recognizer",
    "Settings": "recognition.settings",
    "aspect_from": "recognition.aspects",
    "InputError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'echosphere' has no attribute {name!r}")
    return getattr(import_module(f"echosphere.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
