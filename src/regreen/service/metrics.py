"""Prometheus metrics. Those read from the database cover every worker; counters cover this process."""


from prometheus_client import CollectorRegistry, Counter, ProcessCollector, generate_latest

from regreen.service.context import Service

_PROCESS = CollectorRegistry()
ProcessCollector(registry=_PROCESS)
WEBHOOKS = Counter("regreen_webhooks", "Webhooks answered.", ["outcome"], registry=_PROCESS)


def exposition(service: Service) -> bytes:
    return generate_latest(_PROCESS)
