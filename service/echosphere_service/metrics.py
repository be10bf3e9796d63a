"""Prometheus metrics of one process."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter, Gauge, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics(Collector):
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        model = ("model",)
        self.sources: dict[tuple[str, str], SourceMetrics] = {}
        registry.register(self)
        self.dead_letters = Counter(
            "echosphere_dead_letters", "Dead letters written.", model, registry=registry
        )
        self.updates = Counter("echosphere_updates", "Updates written.", model, registry=registry)
        self.version = Gauge(
            "echosphere_model_version", "The version in use.", model, registry=registry
        )
        self.trimmed = Counter(
            "echosphere_dead_letters_trimmed", "Dead letters trimmed.", model, registry=registry
        )
        self.crowded_tracks = Counter(
            "echosphere_tracks_crowded_out", "Live tracks dropped.", model, registry=registry
        )
        # Collectors that ask storage, and so may hang.
        self.stored = CollectorRegistry()
        self.refusals = Counter(
            "echosphere_refusals", "Calls answered with an error.", ("error",), registry=registry
        )

    def forget(self, name: str) -> None:
        for metric in (
            self.dead_letters,
            self.trimmed,
            self.crowded_tracks,
            self.updates,
            self.version,
        ):
            metric.remove_by_labels({"model": name})
        self.sources = {key: each for key, each in self.sources.items() if key[0] != name}

    def collect(self) -> Iterable[Metric]:
        by = ("model", "source")
        echoes = CounterMetricFamily("echosphere_echoes", "Echoes decided.", labels=by)
        rejected = CounterMetricFamily("echosphere_rejected", "Echoes rejected.", labels=by)
        latency = HistogramMetricFamily(
            "echosphere_latency_seconds",
            "From the arrival of a call, or of a batch's oldest entry, to its decisions.",
            labels=by,
        )
        bounds = [*map(str, _BUCKETS), "+Inf"]
        for labels, source in self.sources.copy().items():
            echoes.add_metric(labels, source.echoes)
            rejected.add_metric(labels, source.rejected)
            buckets = list(zip(bounds, accumulate(source.buckets), strict=True))
            latency.add_metric(labels, buckets, source.seconds)
        return echoes, rejected, latency


class SourceMetrics:
    """One model's decisions from one source, as plain numbers: they are added to on every call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.echoes = self.rejected = 0
        self.seconds = 0.0
        self.buckets = [0] * (len(_BUCKETS) + 1)

    def count(self, echoes: int, rejected: int, seconds: float) -> None:
        with self._lock:
            self.echoes += echoes
            self.rejected += rejected
            self.seconds += seconds
            self.buckets[bisect_left(_BUCKETS, seconds)] += 1


class ModelMetrics:
    def __init__(self, metrics: Metrics, name: str, version: Callable[[], int]) -> None:
        self.stream = metrics.sources[name, "stream"] = SourceMetrics()
        self.rest = metrics.sources[name, "rest"] = SourceMetrics()
        self.dead_letters = metrics.dead_letters.labels(name)
        self.updates = metrics.updates.labels(name)
        metrics.version.labels(name).set_function(version)
        self.crowded_tracks = metrics.crowded_tracks.labels(name)
        self._trimmed, self._trimmed_total = metrics.trimmed.labels(name), 0

    def count_trimmed(self, letters: int) -> int | None:
        """The total so far whenever it has doubled, which is often enough for the log."""
        self._trimmed.inc(letters)
        before, self._trimmed_total = self._trimmed_total, self._trimmed_total + letters
        doubled = self._trimmed_total.bit_length() > before.bit_length()
        return self._trimmed_total if doubled else None
