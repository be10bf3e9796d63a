"""A model's life: make, describe, teach, calibrate, unlearn, delete."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from echosphere import Settings
from echosphere_client.echoes import Echoes
from echosphere_client.errors import BadInput
from echosphere_client.limits import MAX_PARTITIONS
from echosphere_service.api.errors import json_response
from echosphere_service.api.models import examples, schemas, tuning, versions
from echosphere_service.api.requests import (
    IdempotencyKey,
    ModelName,
    NamedModel,
    Reviewed,
    TheService,
    document_in,
    echoes_in,
    query_fields,
    repeatable,
    updated,
)
from echosphere_service.api.schemas import echo_body, json_body
from echosphere_service.ingest import training
from echosphere_service.replication.replica import Draft, Replica
from echosphere_service.review.labels import removals
from echosphere_service.review.labels.selection import INSIST
from echosphere_service.review.model_review import Review
from echosphere_service.wire.deciding import form_of

router = APIRouter(prefix="/v1/models", tags=["models"])

_NOT_MEASURED = (
    "no threshold was measured, as too few of these echoes could be scored against samples other "
    "than themselves; learn more echoes, or calibrate on a longer, separate recording"
)


def _description(replica: Replica) -> dict[str, Any]:
    # The backlog is read first, so that 0 means that this description has learned it all.
    about = {"name": replica.name, "partitions": replica.stored.partitions}
    return about | {"backlog": replica.backlog()} | replica.catch_up().describe()


async def _updated_from_echoes(
    request: Request,
    review: Review,
    key: str | None,
    step: Callable[[Echoes, Draft], dict[str, Any]],
) -> Response:
    def update() -> dict[str, Any]:
        replica, fields = review.replica, query_fields(request.scope)
        fields.pop(b"insist", None)
        echoes = echoes_in(request.scope, fields, replica.catch_up().cells)
        return replica.transact(partial(step, echoes), repeatable(request, key))

    return await updated(request, update)


@router.get("", response_model=schemas.Listing)
def list_models(service: TheService) -> Response:
    found = filter(None, map(service.storage.models.find, service.storage.models.names()))
    models = [
        {
            "name": model.name,
            "version": model.version,
            "partitions": model.partitions,
            "backlog": service.storage.queues.backlog(model),
        }
        for model in found
    ]
    return json_response({"models": models})


@router.put(
    "/{name}",
    response_model=schemas.Described,
    responses={201: {"model": schemas.Described, "description": "Made"}},
    openapi_extra=json_body(Settings, examples.CREATE),
)
def create_model(
    name: ModelName,
    request: Request,
    service: TheService,
    partitions: Annotated[int | None, Query(ge=1, le=MAX_PARTITIONS)] = None,
) -> Response:
    """Make an empty model. `{}` means the defaults. Repeating the call changes nothing."""
    replica, made = service.create(name, document_in(request, Settings), partitions)
    return json_response(_description(replica), 201 if made else 200)


@router.post(
    "/{name}/learn", response_model=schemas.Updated, openapi_extra=echo_body(examples.LEARN)
)
async def learn(
    review: Reviewed,
    request: Request,
    insist: Annotated[bool, Query(description=INSIST)] = False,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Learn labelled or negative echoes as one update. Answers once the update is stored."""
    step = partial(training.learn, review.labels, insist=insist)
    return await _updated_from_echoes(request, review, idempotency_key, step)


@router.get("/{name}", response_model=schemas.Described)
def describe_model(replica: NamedModel) -> Response:
    return json_response(_description(replica))


@router.post(
    "/{name}/calibrate",
    response_model=schemas.Calibrated,
    openapi_extra=echo_body(examples.CALIBRATE),
)
async def calibrate(
    review: Reviewed, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Measure the rejection threshold on a recording that the model has not learned."""

    def step(echoes: Echoes, draft: Draft) -> dict[str, Any]:
        given = (echoes.profiles, training.labels_of(echoes), echoes.aspects, echoes.tracks)
        effect = draft.add(lambda recognizer: recognizer.plan_calibrate(*given, **form_of(echoes)))
        facts = draft.recognizer.describe()
        effect |= {name: facts[name] for name in ("calibration", "supported_false_reject_rate")}
        return effect if facts["calibration"] == "measured" else effect | {"warning": _NOT_MEASURED}

    return await _updated_from_echoes(request, review, idempotency_key, step)


# Here, so that the examples of tuning still find the class that the next one unlearns.
router.include_router(tuning.router)


@router.post(
    "/{name}/unlearn",
    response_model=schemas.Updated,
    openapi_extra=json_body(schemas.Unlearning, examples.UNLEARN),
)
async def unlearn(
    review: Reviewed, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """Remove a class, or the surviving samples of one update. This is itself a new version."""
    wanted = document_in(request, schemas.Unlearning)
    if (wanted.version is None) == (wanted.label is None):
        raise BadInput("give either the version of an update or the label of a class")
    step = partial(removals.unlearn, review.labels, wanted.version, wanted.label)
    return await updated(
        request, partial(review.replica.transact, step, repeatable(request, idempotency_key))
    )


@router.delete("/{name}", status_code=204)
def delete_model(name: ModelName, service: TheService) -> None:
    """Remove a model with its waiting echoes, decisions and dead letters."""
    service.delete(name)


router.include_router(versions.router)
