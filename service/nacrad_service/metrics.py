"""Prometheus metrics. No label holds patient data."""

import time
from collections.abc import Iterable, Iterator
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from nacrad_service.store.database import Database
from nacrad_service.store.states import State

_SECONDS = (0.002, 0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)


class Metrics:
    def __init__(self, database: Database, destinations: Iterable[str]) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(_Stored(database, list(destinations)))
        counter = partial(Counter, namespace="nacrad", registry=self.registry)
        gauge = partial(Gauge, namespace="nacrad", registry=self.registry)
        histogram = partial(Histogram, namespace="nacrad", registry=self.registry)
        self.instances = counter("instances", "Objects received, by their fate.", ["fate"])
        self.received_bytes = counter("received_bytes", "Of the objects that were looked at.")
        self.senders = gauge("senders", "Open DICOM associations.")
        self.results = counter("results", "Results made, by outcome.", ["outcome"])
        self.refusals = counter("refusals", "Refusals and withheld predictions.", ["code"])
        self.deliveries = counter("deliveries", "Attempts to send a result.", ["status"])
        self.retrievals = counter("retrievals", "Attempts to fetch a series.", ["status"])
        self.crashes = counter("analysis_failures", "Analyses that crashed or passed a limit.")
        self.workers = gauge("workers_ready", "Warm workers.")
        self.worker_restarts = counter("worker_restarts", "Workers that were replaced.")
        self.model = gauge("model_info", "The active model.", ["name", "version", "checksum"])
        self.analysis_seconds = histogram("analysis_seconds", "From starting a case to its result.")
        self.stage = histogram(
            "stage_seconds", "Time in a stage.", ["stage"], buckets=_SECONDS
        ).labels
        gauge("disk_free_bytes", "In the data folder.").set_function(
            lambda: database.folder.free_megabytes() * 1e6
        )
        # A rate needs the zero before the first event.
        for counted, labels in {
            self.instances: ("stored", "repeated", "dropped", "refused", "failed"),
            self.results: ("predicted", "measured", "refused"),
            self.deliveries: ("delivered", "failed"),
            self.retrievals: ("fetched", "failed"),
        }.items():
            for label in labels:
                counted.labels(label)


class _Stored(Collector):
    """What the database knows, and so a restart does not reset."""

    def __init__(self, database: Database, destinations: list[str]) -> None:
        self._database, self._destinations = database, destinations

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = time.time()
        with self._database.reading() as db:
            states = dict(db.execute("SELECT state, count(*) FROM cases GROUP BY state").fetchall())
            queued, first_due = db.execute(
                """SELECT count(*), min(max(due, last_input)) FROM cases
                WHERE due <= ? AND +state != 'analysing'""",
                [now],
            ).fetchone()
            letters = db.execute(
                """SELECT destination, count(*), min(created) FROM outbox INDEXED BY outbox_pending
                JOIN results ON uid = result_uid WHERE delivered IS NULL GROUP BY destination"""
            ).fetchall()
        cases = GaugeMetricFamily("nacrad_cases", "Cases on record, by state.", labels=["state"])
        for state in State:
            cases.add_metric([state], states.get(state, 0))
        yield cases
        yield GaugeMetricFamily("nacrad_queue_length", "Cases that wait for a worker.", queued)
        yield GaugeMetricFamily(
            "nacrad_queue_age_seconds", "The longest wait for a worker.", now - (first_due or now)
        )
        pending = sum(count for _, count, _ in letters)
        yield GaugeMetricFamily("nacrad_outbox_pending", "Files not yet delivered.", pending)
        ages = GaugeMetricFamily(
            "nacrad_outbox_age_seconds", "Of the oldest undelivered result.", labels=["destination"]
        )
        oldest = dict.fromkeys(self._destinations, now) | {row[0]: row[2] for row in letters}
        for destination, created in oldest.items():
            ages.add_metric([destination], now - created)
        yield ages
