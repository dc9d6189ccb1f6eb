"""What tokens cost: the user's word, then genai-prices, then our own table. Never zero by default."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING

from regreen.errors import RegreenError
from regreen.models.choosing import split
from regreen.records.models import DOLLAR, Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

VARIABLE = "REGREEN_MODEL_PRICES"
_ENTRY = re.compile(r"(\S+)=(\d{1,6}(?:\.\d{1,9})?(?:/\d{1,6}(?:\.\d{1,9})?){1,3})", re.ASCII)
_CATALOGUES = {"anthropic": "anthropic", "openai": "openai", "gemini": "google"}
_PER_TOKEN = DOLLAR // 1_000_000


@dataclass(frozen=True, slots=True)
class Rates:
    """Dollars for a million tokens."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal

    @classmethod
    def parse(cls, text: str) -> "Rates":
        """`INPUT/OUTPUT[/CACHE_READ[/CACHE_WRITE]]`. What is left out is taken at its dearest."""
        given = [Decimal(part) for part in text.split("/")]
        return cls(*given, *(given[0], given[0] * Decimal("1.25"))[len(given) - 2 :])

    def cost(self, usage: Usage) -> int:
        fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
        cached = usage.cache_read * self.cache_read + usage.cache_write * self.cache_write
        return math.ceil((fresh * self.input + cached + usage.output * self.output) * _PER_TOKEN)

    def dearest_prompt(self, tokens: int) -> int:
        return math.ceil(tokens * max(self.input, self.cache_read, self.cache_write) * _PER_TOKEN)


# Newer than genai-prices. Their cache reads are taken at the top of the published range.
_OURS = {
    "anthropic:claude-sonnet-5-6": Rates.parse("2/10/0.2/2.5"),
    "anthropic:claude-opus-5-6": Rates.parse("4/20/0.4/5"),
}


def parse_prices(text: str) -> dict[str, Rates]:
    found = {}
    for entry in text.replace(",", " ").split():
        if not (match := _ENTRY.fullmatch(entry)):
            raise RegreenError(
                f"{VARIABLE} takes PROVIDER:ID=INPUT/OUTPUT in dollars for a million tokens, "
                f"such as local:qwen3=0/0, not {entry[:80]!r}."
            )
        split(match[1], f"A model in {VARIABLE}")
        found[match[1]] = Rates.parse(match[2])
    return found


def rates(model: str, prompt_tokens: int, overrides: dict[str, Rates]) -> Rates:
    """Some models charge more for every token once the prompt passes a size."""
    if found := overrides.get(model) or _listed(model, prompt_tokens) or _OURS.get(model):
        return found
    raise RegreenError(
        f"The price of {model} is unknown, so no budget could be kept. Set {VARIABLE}={model}=INPUT/OUTPUT "
        "in dollars for a million tokens, or 0/0 if it is free."
    )


def _listed(model: str, prompt_tokens: int) -> Rates | None:
    from genai_prices.types import TieredPrices

    if (entry := _entry(model)) is None:
        return None
    prices = vars(entry.get_prices(datetime.now(UTC)))

    def price(kind: str) -> Decimal | None:
        found = prices.get(f"{kind}_mtok")
        if isinstance(found, TieredPrices):
            return max([found.base, *(tier.price for tier in found.tiers if prompt_tokens > tier.start)])
        return found

    fresh, output = price("input"), price("output")
    if not fresh or not output:
        return None
    return Rates(fresh, output, price("cache_read") or fresh, price("cache_write") or fresh)


@cache
def _entry(model: str) -> "ModelInfo | None":
    import genai_prices

    provider, name = split(model)
    try:
        return genai_prices.calc_price(genai_prices.Usage(), name, provider_id=_CATALOGUES[provider]).model
    except LookupError:
        return None
