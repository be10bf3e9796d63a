"""Clients of the echosphere service, and the wire format that they share with it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from echosphere_client.errors import ServiceError

if TYPE_CHECKING:
    from echosphere_client.decisions import Decisions, Detections
    from echosphere_client.redis_stream import AsyncRedisStream, RedisStream
    from echosphere_client.rest.clients import AsyncClient, Client

__all__ = [
    "AsyncClient",
    "AsyncRedisStream",
    "Client",
    "Decisions",
    "Detections",
    "RedisStream",
    "ServiceError",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a user of HTTP does not wait for redis-py, nor the reverse.
    if name not in __all__:
        raise AttributeError(f"module 'echosphere_client' has no attribute {name!r}")
    home = (
        "redis_stream" if "Redis" in name else "rest.clients" if "Client" in name else "decisions"
    )
    return getattr(import_module(f"echosphere_client.{home}"), name)
