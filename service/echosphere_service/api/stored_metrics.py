"""The metrics that come from storage. A scrape does without them rather than wait on an outage."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from echosphere_client.errors import ModelNotFound, Unavailable
from echosphere_client.readers import ReaderChange
from echosphere_service.runtime.service import Service

_WAIT_SECONDS = 2.0
_UP = (
    b"# HELP echosphere_storage_up 1 if storage gave its figures in time, or else 0.\n"
    b"# TYPE echosphere_storage_up gauge\nechosphere_storage_up %d\n"
)


class StoredMetrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._lock = threading.Lock()
        self._asking: Future[bytes] | None = None
        service.metrics.stored.register(self)

    def text(self) -> bytes:
        with self._lock:  # scrapes share one question, so that they do not pile up behind it
            if self._asking is None or self._asking.done():
                self._asking = Future()
                threading.Thread(target=self._ask, args=[self._asking], daemon=True).start()
            asking = self._asking
        try:
            return asking.result(_WAIT_SECONDS) + _UP % 1
        except (TimeoutError, Unavailable):
            return _UP % 0

    def _ask(self, answer: Future[bytes]) -> None:
        try:
            answer.set_result(generate_latest(self._service.metrics.stored))
        except Exception as error:
            answer.set_exception(error)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        backlog = GaugeMetricFamily(
            "echosphere_backlog_entries",
            "Stream entries that wait for a decision or to be learned.",
            labels=["model"],
        )
        lag = GaugeMetricFamily(
            "echosphere_reader_lag_bytes",
            "Decisions that a named reader has not acknowledged.",
            labels=["model", "reader"],
        )
        for replica in self._service.replicas():
            with suppress(ModelNotFound):
                backlog.add_metric([replica.name], replica.backlog())
                for reader in replica.storage.journals.readers(replica.stored, ReaderChange()):
                    lag.add_metric([replica.name, reader.name], reader.lag_bytes)
        yield from (backlog, lag)
