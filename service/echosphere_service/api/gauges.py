"""Drift and running accuracy for Prometheus. Every process reports the same figures."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from echosphere_client.errors import ModelNotFound
from echosphere_service.review.model_review import Review
from echosphere_service.runtime.service import Service

_GAUGES = {
    "drift": "1 while the rejection rate is outside its calibrated range, or else 0.",
    "rejection_rate": "The share of the latest echoes that was rejected.",
    "rejection_rate_lowest": "The lower end of the calibrated range.",
    "rejection_rate_highest": "The upper end of the calibrated range.",
    "running_accuracy": "The share decided rightly, of the latest echoes with late labels.",
}


class Gauges(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = [
            GaugeMetricFamily(f"echosphere_{name}", meaning, labels=["model"])
            for name, meaning in _GAUGES.items()
        ]
        for replica in self._service.replicas():
            with suppress(ModelNotFound):
                values = _values(self._service.review(replica))
                for family, value in zip(families, values, strict=True):
                    if value is not None:
                        family.add_metric([replica.name], value)
        yield from families


def _values(review: Review) -> list[float | None]:
    drift = review.drift()
    accuracy = review.labels.late().summary["score"]["accuracy"]
    drifting = float(drift.state in ("high", "low"))
    return [drifting, drift.rejection_rate, drift.lowest, drift.highest, accuracy]
