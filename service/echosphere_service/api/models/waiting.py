"""A call that names recent echoes first waits for those that were accepted before it.

One of them may bear the same id or track as an echo that is stored already.
"""

import asyncio
import time

from fastapi.concurrency import run_in_threadpool

from echosphere_client.errors import BacklogFull
from echosphere_client.keys import TRAINING
from echosphere_service.replication.replica import Replica
from echosphere_service.review.recent.records import PLAIN_MICROSECONDS
from echosphere_service.storage.streams import entry_position

WAIT_SECONDS = 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.1


async def until_decided(replica: Replica) -> int:
    """Until every echo accepted so far has been decided. Returns the stamp of "so far"."""
    return await _until_served(replica, training=False)


async def until_learned(replica: Replica) -> None:
    """Until the labels that came on the stream so far are in the model."""
    await _until_served(replica, training=True)


async def _until_served(replica: Replica, training: bool) -> int:
    def waiting() -> tuple[dict[int, list[tuple[int, int]]], int]:
        ends, stamp = replica.storage.queues.waiting(replica.stored)
        own = (at for at in ends if (at == TRAINING) == training)
        return {at: [*map(entry_position, ends[at])] for at in own}, stamp

    deadline, pause = time.monotonic() + WAIT_SECONDS, _FIRST_PAUSE
    first, stamp = await run_in_threadpool(waiting)
    now = first
    while any(queue in now and now[queue][0] <= last for queue, (_, last) in first.items()):
        if time.monotonic() > deadline:
            raise BacklogFull("echoes sent before this call still wait, and it may mean those")
        await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
        now, _ = await run_in_threadpool(waiting)
    # A plain XADD counts as accepted at the end of its millisecond.
    return max([stamp, *(1000 * last[0] + PLAIN_MICROSECONDS for _, last in first.values())])
