"""One request in, one value out."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from regreen.errors import RegreenError
from regreen.models import prices
from regreen.models.conversation import prepare
from regreen.models.endpoints import locate
from regreen.records.models import Outcome, Quote, Request, Usage

MOST_OUTPUT = 20_000
"""Replies are not streamed, and a longer one may not come within the time that providers allow."""


class Models:
    """Safe to share between threads. It raises `RegreenError` for a bad setting, and returns all else."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        self._environment = environment
        self._timeout = _timeout(environment)
        self._prices = prices.parse_prices(environment.get(prices.VARIABLE, ""))

    def check(self, model: str) -> None:
        """That its key, its package and its price are there. Nothing is sent."""
        locate(model, self._environment)
        prices.rates(model, 0, self._prices)

    def quote(self, request: Request) -> Quote:
        locate(request.model, self._environment)
        return self._quote(request, prepare(request).most_tokens)

    def call(self, request: Request) -> Outcome:
        """Nothing is retried here: only the caller can wait durably, and reserve again."""
        endpoint = locate(request.model, self._environment)
        conversation = prepare(request)
        quote = self._quote(request, conversation.most_tokens)
        from regreen.models.exchange import exchange

        sent = replace(request, messages=conversation.messages, max_output=quote.max_output)
        outcome = exchange(endpoint, sent, self._timeout)
        usage = outcome.usage
        if outcome.estimated:
            cost, tokens = quote.worst_case(sent.max_output), conversation.most_tokens + sent.max_output
        else:
            cost = prices.rates(request.model, usage.input, self._prices).cost(usage)
            tokens = usage.input + usage.output
        if outcome.message is not None:
            outcome.message.update(bound_to=conversation.digest, tokens=tokens)
        return replace(outcome, cost=cost)

    def _quote(self, request: Request, tokens: int) -> Quote:
        rates = prices.rates(request.model, tokens, self._prices)
        limit = min(request.max_output, MOST_OUTPUT)
        return Quote(request.model, rates.dearest_prompt(tokens), rates.cost(Usage(output=1)), limit)


def _timeout(environment: Mapping[str, str]) -> int:
    """A model on a CPU can take longer than this default just to read its prompt."""
    text = environment.get(name := "REGREEN_MODEL_TIMEOUT_SECONDS", "").strip() or "600"
    if not re.fullmatch("[1-9][0-9]{0,4}", text):
        raise RegreenError(f"{name} must be a whole number from 1 to 99999, not {text[:80]!r}.")
    return int(text)
