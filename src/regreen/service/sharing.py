"""Lets other commands use the history while the server runs."""

from contextlib import AbstractContextManager

from regreen.service.context import Service


def share(service: Service) -> AbstractContextManager[object]:
    return service.history.holding()
