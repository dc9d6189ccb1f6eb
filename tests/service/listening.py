"""Handlers for tests."""

from regreen.service import running
from regreen.service.handlers import Handler

FAILURE = "FAILED tests/test_cart.py::test_total - assert 1 == 2"


def handle(served, monkeypatch, kind, function, **options):
    """Add a row whose function is given here."""
    name = f"test_{len(served.service.handlers)}"
    monkeypatch.setattr(running, name, function, raising=False)
    served.service.handlers.append(Handler(name, kind, f"running:{name}", **options))
    return name


def hear(served, monkeypatch, *kinds):
    """The tasks of these kinds, as they are run."""
    heard = []
    for kind in kinds:
        handle(served, monkeypatch, kind, lambda _, task: heard.append(task))
    return heard


def stored(served, column="job_id"):
    service = served.service
    return sorted(service.history.seeing(*service.state.repositories()).column(f"SELECT {column} FROM jobs"))
