"""A call that names recent echoes first waits for those that were accepted before it.

One of them may bear the same id or track as an echo that is stored already.
"""

import asyncio
import time

from fastapi.concurrency import run_in_threadpool

from echosphere_client.errors import BacklogFull
from echosphere_client.keys import TRAINING
from echosphere_service.replication.replica import Replica
from echosphere_service.review.watch import Watch
from echosphere_service.storage.streams import entry_position

WAIT_SECONDS = 20
_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.1


async def until_stored(watch: Watch) -> None:
    """Until every echo accepted so far has been decided, and other processes have stored theirs."""
    await _until_served(watch.replica, training=False)
    if lag := await run_in_threadpool(watch.lag):
        await asyncio.sleep(lag)


async def until_learned(replica: Replica) -> None:
    """Until the labels that came on the stream so far are in the model."""
    await _until_served(replica, training=True)


async def _until_served(replica: Replica, training: bool) -> None:
    def waiting() -> dict[int, list[tuple[int, int]]]:
        ends = replica.storage.queues.waiting(replica.stored).items()
        return {at: [*map(entry_position, ids)] for at, ids in ends if (at == TRAINING) == training}

    deadline, pause = time.monotonic() + WAIT_SECONDS, _FIRST_PAUSE
    now = first = await run_in_threadpool(waiting)
    while any(queue in now and now[queue][0] <= last for queue, (_, last) in first.items()):
        if time.monotonic() > deadline:
            raise BacklogFull("echoes sent before this call still wait, and it may mean those")
        await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
        now = await run_in_threadpool(waiting)
