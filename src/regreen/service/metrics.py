"""Prometheus metrics. The gauges come from the database and cover all workers; the rest, this process."""

import time
from collections import Counter as Tally

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from regreen.records.models import DOLLAR
from regreen.service.context import Service
from regreen.state.serving import PAUSED, SHADOW
from regreen.state.spend_report import spent
from regreen.state.tasks import GIVEN_UP

_PROCESS = CollectorRegistry()
ProcessCollector(registry=_PROCESS)
WEBHOOKS = Counter("regreen_webhooks", "Webhooks answered.", ["outcome"], registry=_PROCESS)
TASKS = Counter("regreen_tasks", "Tries at tasks.", ["handler", "outcome"], registry=_PROCESS)
TASK_SECONDS = Histogram(
    "regreen_task_seconds",
    "How long a try took.",
    ["handler"],
    buckets=(0.1, 1, 3, 10, 60, 600),
    registry=_PROCESS,
)
_STORING = ("store_job", "store_runs")


def exposition(service: Service) -> bytes:
    now, registry = time.time(), CollectorRegistry()

    def gauge(name: str, words: str, *labels: str) -> Gauge:
        return Gauge(f"regreen_{name}", words, labels, registry=registry)

    rows, switches = service.tasks.depth(now), service.serving.switches()
    counts = Tally({(each.name, "waiting"): 0 for each in service.handlers})
    counts.update({(handler, status): count for handler, status, count, _ in rows})
    depth = gauge("queue_depth", "Tasks: waiting, delayed, running or given_up.", "handler", "status")
    for labels, count in counts.items():
        depth.labels(*labels).set(count)
    waits = (now - at for handler, status, _, at in rows if handler in _STORING and status != GIVEN_UP)
    gauge("ingest_delay_seconds", "The age of the oldest event not yet in the history.").set(
        max(waits, default=0)
    )
    today = sum(each.cost for each in spent(service.state, 1, int(now)))
    gauge("spend_today_usd", "Spent on models since midnight UTC.").set(today / DOLLAR)
    gauge("paused", "1 while paused.").set(PAUSED in switches)
    gauge("shadow", "1 in shadow mode.").set(SHADOW in switches)
    return generate_latest(registry) + generate_latest(_PROCESS)
