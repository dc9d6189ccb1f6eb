"""One request in, one value out."""

from regreen.records.models import Outcome, Quote, Request


class Models:
    def check(self, model: str) -> None:
        raise NotImplementedError

    def quote(self, request: Request) -> Quote:
        raise NotImplementedError

    def call(self, request: Request) -> Outcome:
        raise NotImplementedError
