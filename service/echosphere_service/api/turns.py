"""Threads for slow calls, shared out so that a queue at one model holds up no other."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

Result = TypeVar("Result")

# One call prepares, as a rollback does at length, while another writes.
_AT_ONCE = 2
_QUEUES_PER_MODEL = 2  # updates, and questions


class Turns:
    def __init__(self, most_models: int) -> None:
        # Threads are made only as they are needed. Imports and encoders have a queue each.
        threads = _AT_ONCE * (_QUEUES_PER_MODEL * most_models + 2)
        self._pool = ThreadPoolExecutor(threads, "learning")
        self._queues: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    def close(self) -> None:
        self._pool.shutdown()

    async def take(self, queue: Hashable, work: Callable[[], Result]) -> Result:
        """A call holds no thread while it waits in its queue."""
        async with self._queues.setdefault(queue, asyncio.Semaphore(_AT_ONCE)):
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
