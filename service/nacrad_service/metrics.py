"""Prometheus metrics. No label holds patient data."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from nacrad_service.cases import Cases
from nacrad_service.outbox import Outbox


class Metrics:
    def __init__(self, cases: Cases, outbox: Outbox) -> None:
        self.registry = CollectorRegistry()
        counter = partial(Counter, namespace="nacrad", registry=self.registry)
        gauge = partial(Gauge, namespace="nacrad", registry=self.registry)
        self.instances = counter("instances", "Objects received, by their fate.", ["fate"])
        self.results = counter("results", "Results made, by outcome.", ["outcome"])
        self.refusals = counter("refusals", "Refusals and withheld predictions.", ["code"])
        self.deliveries = counter("deliveries", "Attempts to send a result.", ["status"])
        self.crashes = counter("analysis_failures", "Analyses that crashed or ran out of time.")
        self.model = gauge("model_info", "The active model.", ["name", "version", "checksum"])
        self.analysis_seconds = Histogram(
            "nacrad_analysis_seconds", "From starting a case to its result.", registry=self.registry
        )
        gauge("outbox_pending", "Results not yet delivered.").set_function(outbox.count)
        states = gauge("cases", "Cases on record, by state.", ["state"])
        for state in ("waiting", "predicted", "measured", "refused", "failed"):
            states.labels(state).set_function(partial(cases.count, state))
