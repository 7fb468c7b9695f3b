"""Prometheus metrics: this process's requests, and the state of the store when it is asked."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from carecast_store import backlog, deployments, ledger, status
from carecast_store.database import DatabaseUnavailableError
from carecast_workers.service import Service


class Metrics:
    def __init__(self, service: Service) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(_Store(service))
        ProcessCollector(registry=self.registry)
        self._requests = Counter(
            "carecast_http_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self._seconds = Histogram(
            "carecast_http_request_seconds",
            "Time to answer a request.",
            ["method", "route"],
            registry=self.registry,
        )

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)


class _Store(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if (broker := self._service.broker) is not None:
            yield _gauge("redis_up", "1 if Redis answers.", broker.is_up())
        try:
            gauges = self._read()
        except DatabaseUnavailableError:
            gauges = []
        yield _gauge("database_up", "1 if the database answers.", bool(gauges))
        yield from gauges

    def _read(self) -> list[GaugeMetricFamily]:
        with self._service.database.read() as connection:
            records, jobs = status.record_counts(connection), ledger.counts(connection)
            waiting, live = backlog.measure(connection), deployments.live(connection)
        return [
            _gauges("records", "Records stored.", "table", records),
            _gauges("jobs", "Jobs in the ledger.", "state", jobs),
            _gauge("oldest_job_seconds", "Age of the oldest unfinished job.", waiting.job_seconds),
            _gauge("last_batch_seconds", "Time since the last batch.", waiting.batch_seconds),
            _gauge("messages_waiting", "Webhooks and e-mails not yet sent.", waiting.messages),
            _gauge("alerts_active", "Alerts neither closed nor withdrawn.", waiting.alerts),
            _gauge("alerts_unassigned", "Active alerts that no team has.", waiting.unassigned),
            _gauge("models_live", "Studies with a deployed model.", len(live)),
        ]


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"carecast_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"carecast_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
