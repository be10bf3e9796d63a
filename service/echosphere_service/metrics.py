"""Prometheus metrics of one process."""

from collections import deque
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        model, source = ("model",), ("model", "source")
        self.echoes = Counter("echosphere_echoes", "Echoes decided.", source, registry=registry)
        self.rejected = Counter(
            "echosphere_rejected", "Echoes rejected as unknown.", source, registry=registry
        )
        self.latency = Histogram(
            "echosphere_latency_seconds",
            "From the arrival of a call, or of a batch's oldest entry, to its decisions.",
            source,
            registry=registry,
            buckets=_BUCKETS,
        )
        self.dead_letters = Counter(
            "echosphere_dead_letters", "Dead letters written.", model, registry=registry
        )
        self.updates = Counter("echosphere_updates", "Updates written.", model, registry=registry)
        self.version = Gauge(
            "echosphere_model_version", "The version in use.", model, registry=registry
        )
        self.backlog = Gauge(
            "echosphere_backlog_entries",
            "Stream entries that wait for a decision or to be learned.",
            model,
            registry=registry,
        )
        self.refusals = Counter(
            "echosphere_refusals", "Calls answered with an error.", ("error",), registry=registry
        )

    def forget(self, name: str) -> None:
        by_source = (self.echoes, self.rejected, self.latency)
        for metric in (*by_source, self.dead_letters, self.updates, self.version, self.backlog):
            metric.remove_by_labels({"model": name})


class SourceMetrics:
    """The decisions of one model from one source, with the labels already looked up."""

    def __init__(self, metrics: Metrics, name: str, source: str) -> None:
        self._echoes = metrics.echoes.labels(name, source)
        self._rejected = metrics.rejected.labels(name, source)
        self._latency = metrics.latency.labels(name, source)
        self.recent_seconds: deque[float] = deque(maxlen=1000)

    def count(self, echoes: int, rejected: int, seconds: float) -> None:
        self._echoes.inc(echoes)
        if rejected:
            self._rejected.inc(rejected)
        self._latency.observe(seconds)
        self.recent_seconds.append(seconds)


class ModelMetrics:
    def __init__(
        self, metrics: Metrics, name: str, version: Callable[[], int], backlog: Callable[[], float]
    ) -> None:
        self.stream = SourceMetrics(metrics, name, "stream")
        self.rest = SourceMetrics(metrics, name, "rest")
        self.dead_letters = metrics.dead_letters.labels(name)
        self.updates = metrics.updates.labels(name)
        metrics.version.labels(name).set_function(version)
        metrics.backlog.labels(name).set_function(backlog)
