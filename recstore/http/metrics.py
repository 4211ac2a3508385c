"""Prometheus metrics: each namespace's, read from Redis at a scrape, and request latency."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from recstore.domain.via import click_rate
from recstore.errors import RecstoreError
from recstore.operations.status import read_tallies
from recstore.store.keys import Keys
from recstore.store.plans import Plan
from recstore.store.state import read_state

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_TEXTS = {
    "redis_up": "Whether Redis answers.",
    "lag_events": "Events queued and not yet applied.",
    "oldest_pending_age_seconds": "Age of the oldest of those.",
    "refresh_backlog_users": "Users left in the current refresh.",
    "workers": "Live workers, standbys included.",
    "workers_failing": "Those that make no progress.",
    "interactions": "Pairs of user and item with a record.",
    "events_applied_total": "Events applied.",
    "events_rejected_total": "Invalid events.",
    "entries_lost_total": "Entries that someone trimmed before they were applied.",
    "via_events_total": "Events by the widget or variant that led to them.",
    "via_click_rate": "Views for each impression.",
    "via_click_rate_bound": "The ends of its 95% interval.",
}


class Sample(NamedTuple):
    name: str
    value: float
    labels: Mapping[str, str] = {}


def read_samples(keys: Keys) -> Plan[list[Sample]]:
    try:
        state = yield from read_state(keys, False)
        tallies = yield from read_tallies(keys, state.now)
    except RecstoreError:
        return [Sample("redis_up", 0)]
    samples = [
        Sample("redis_up", 1),
        Sample("lag_events", state.pending),
        Sample("oldest_pending_age_seconds", state.lag_seconds),
        Sample("refresh_backlog_users", state.refresh_backlog),
        Sample("workers", len(state.workers)),
        Sample("workers_failing", sum(worker.is_failing for worker in state.workers)),
        Sample("interactions", state.interactions),
        Sample("events_applied_total", state.progress.applied),
        Sample("events_rejected_total", state.progress.rejected),
        Sample("entries_lost_total", state.lost),
    ]
    for label, tally in tallies.items():
        for meaning, count in tally.total.items():
            samples.append(Sample("via_events_total", count, {"via": label, "meaning": meaning}))
        if rate := click_rate(tally.total):
            samples.append(Sample("via_click_rate", rate["rate"], {"via": label}))
            for end, bound in zip(("low", "high"), rate["interval"], strict=True):
                samples.append(Sample("via_click_rate_bound", bound, {"via": label, "end": end}))
    return samples


class Latencies:
    def __init__(self) -> None:
        self.histogram = Histogram(
            "recstore_request_duration_seconds",
            "Time to answer an HTTP request.",
            ["route"],
            registry=CollectorRegistry(),
            buckets=_BUCKETS,
        )

    def observer(self, path: str) -> Callable[[float], None]:
        return self.histogram.labels(path).observe


class Scrape(Collector):
    """Series name their namespace only where there are several."""

    def __init__(self, by_namespace: Mapping[str, list[Sample]], latencies: Latencies) -> None:
        self._by_namespace, self._latencies = by_namespace, latencies

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        metrics: dict[str, Metric] = {}
        for namespace, samples in self._by_namespace.items():
            named = {"namespace": namespace} if len(self._by_namespace) > 1 else {}
            for name, value, labels in samples:
                if name not in metrics:
                    kind = "counter" if name.endswith("_total") else "gauge"
                    metrics[name] = Metric(
                        f"recstore_{name.removesuffix('_total')}", _TEXTS[name], kind
                    )
                metrics[name].add_sample(f"recstore_{name}", {**named, **labels}, value)
        yield from metrics.values()
        yield from self._latencies.histogram.collect()
