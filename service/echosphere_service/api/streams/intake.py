"""Small sends from many producers, stored together, as one disk write costs more than many."""

import asyncio
import logging
import secrets
from collections.abc import Sequence

import orjson
from starlette.types import ASGIApp, Receive, Scope, Send

from echosphere_client.echoes import Echoes
from echosphere_client.errors import BadInput, ModelNotFound, ServiceError
from echosphere_client.limits import MAX_TEXT
from echosphere_client.submission import Dispatch, Outcome, SendKey
from echosphere_service.api.gate import posted_model
from echosphere_service.api.requests import echoes_in, query_fields
from echosphere_service.ingest.arrivals import joined, kind_of
from echosphere_service.ingest.training import faults_in, new_classes
from echosphere_service.replication.replica import Replica
from echosphere_service.runtime.service import Service

log = logging.getLogger(__name__)

Sent = tuple[Echoes, SendKey | None]

_SMALL_BYTES = 16 << 10


def submit(replica: Replica, sends: Sequence[Sent]) -> list[Outcome]:
    """For each send, its echoes' ids or why it was refused. None affects another."""
    recognizer, partitions = replica.recognizer, replica.stored.partitions
    outcomes: dict[int, Outcome] = {}
    dispatches, batches = {}, [echoes for echoes, _ in sends]
    # Faults are rare, and looking for them in many echoes costs little more than in one.
    alike = (
        len(batches) > 1
        and len({(kind_of(each), each.cell_metres is None) for each in batches}) == 1
    )
    faultless = alike and not faults_in(recognizer, joined(batches))
    # Echoes without a track go to one partition, where they are decided as one batch.
    spare = secrets.randbelow(partitions)
    for number, (echoes, key) in enumerate(sends):
        if not faultless and (faults := faults_in(recognizer, echoes)):
            outcomes[number] = BadInput(faults[min(faults)], min(faults))
        else:
            dispatches[number] = Dispatch(echoes, partitions, key, spare)
    if dispatches:
        submissions = [dispatch.submission for dispatch in dispatches.values()]
        stored = replica.storage.queues.enqueue_all(replica.stored, submissions)
        for (number, dispatch), places in zip(dispatches.items(), stored, strict=True):
            outcomes[number] = places if isinstance(places, ServiceError) else dispatch.ids(places)
    return [outcomes[number] for number in range(len(sends))]


class Intake:
    """Takes small calls of `POST /echoes`. Those that come during one write share the next.

    Anything unusual goes on to the route, which asks storage for the model and words the errors.
    """

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        self._waiting: dict[Replica, list[tuple[Sent, asyncio.Future[Outcome]]]] = {}
        self._writers: set[asyncio.Task[None]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = posted_model(scope, "echoes") if scope["type"] == "http" else None
        replica = self._service.loaded(name) if name else None
        if replica is None or (sent := _usual(scope, replica)) is None:
            return await self._app(scope, receive, send)
        outcome = await self._stored(replica, sent)
        if isinstance(outcome, ModelNotFound | BadInput):  # this process may be a moment behind
            return await self._app(scope, receive, send)
        if isinstance(outcome, ServiceError):
            raise outcome
        created: dict[str, list[str]] = {} if sent[0].labels is None else {"created": []}
        body = orjson.dumps({"ids": outcome, **created})
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 202, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    def _stored(self, replica: Replica, sent: Sent) -> asyncio.Future[Outcome]:
        if replica not in self._waiting:
            self._waiting[replica] = []
            self._writers.add(writer := asyncio.create_task(self._write(replica)))
            writer.add_done_callback(self._writers.discard)
        answer = asyncio.get_running_loop().create_future()
        self._waiting[replica].append((sent, answer))
        return answer

    async def _write(self, replica: Replica) -> None:
        while calls := self._waiting[replica]:
            self._waiting[replica] = []
            try:
                outcomes = await asyncio.to_thread(submit, replica, [sent for sent, _ in calls])
            except ServiceError as error:
                outcomes = [error] * len(calls)
            except Exception:
                log.exception("sends failed", extra={"model": replica.name})
                outcomes = [ServiceError("the echoes could not be stored")] * len(calls)
            for (_, answer), outcome in zip(calls, outcomes, strict=True):
                if not answer.cancelled():
                    answer.set_result(outcome)
        del self._waiting[replica]


def _usual(scope: Scope, replica: Replica) -> Sent | None:
    if len(scope["body"]) > _SMALL_BYTES:
        return None
    headers = dict(reversed(scope["headers"]))
    key, sequence = headers.get(b"idempotency-key"), headers.get(b"idempotency-sequence", b"0")
    if not (
        sequence.isdigit() and len(sequence) < 16 and key != b"" and len(key or b"") <= MAX_TEXT
    ):
        return None
    try:
        echoes = echoes_in(scope, query_fields(scope), replica.recognizer.cells)
        if new_classes(replica.recognizer, echoes):
            return None
    except BadInput:
        return None
    return echoes, None if key is None else SendKey(key.decode("latin-1"), int(sequence))
