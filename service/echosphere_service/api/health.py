"""What an operator's tools ask."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from echosphere_service.api.requests import TheService

router = APIRouter(tags=["operation"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "alive"}


@router.get("/readyz")
def readiness(service: TheService) -> dict[str, str]:
    """Kernels are compiled, storage answers, and every model is loaded and being served."""
    service.check_ready()
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(service: TheService, request: Request) -> Response:
    """This process's metrics, for Prometheus."""
    text = generate_latest(service.metrics.registry) + request.app.state.stored_metrics.text()
    return Response(text, media_type=CONTENT_TYPE_LATEST)
