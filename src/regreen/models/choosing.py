"""Which model serves each tier, read from the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from regreen.errors import RegreenError
from regreen.records.models import Tier


@dataclass(frozen=True, slots=True)
class Provider:
    key_variable: str
    url_variable: str
    url: str
    package: str
    extra: str
    defaults: tuple[str, ...] = ()
    """Small, middle and top."""


# In order of preference.
PROVIDERS = {
    # Not Opus 5.6, which answers 400 unless the organisation lets Anthropic keep its data for 30 days.
    "anthropic": Provider(
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        "anthropic",
        "",
        ("claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-5-5"),
    ),
    "openai": Provider(
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "https://api.openai.com/v1",
        "openai",
        "openai",
        ("gpt-6-luna", "gpt-6.1-terra", "gpt-6.2-sol"),
    ),
    "gemini": Provider(
        "GEMINI_API_KEY",
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com",
        "google.genai",
        "gemini",
        ("gemini-3.5-flash-lite", "gemini-3.8-flash", "gemini-3.1-pro-preview"),
    ),
    "local": Provider("REGREEN_LOCAL_API_KEY", "REGREEN_LOCAL_BASE_URL", "", "openai", "openai"),
}


def configured(environment: Mapping[str, str] = os.environ) -> bool:
    """Whether the user has set up any model."""
    return bool(_named(environment) or _default_provider(environment))


def choose(
    overrides: Mapping[Tier, str] | None = None, environment: Mapping[str, str] = os.environ
) -> dict[Tier, str]:
    """`provider:id` for every tier: an agent's own choice, else the variable, else a default."""
    named = {tier: _checked(name, _variable(tier)) for tier, name in _named(environment).items()}
    named |= {tier: _checked(name, f"models.{tier}") for tier, name in (overrides or {}).items()}
    if provider := _default_provider(environment):
        defaults = zip(Tier, PROVIDERS[provider].defaults, strict=True)
        return {tier: named.get(tier, f"{provider}:{default}") for tier, default in defaults}
    if not named:
        raise RegreenError(
            "No model is configured. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, "
            "or REGREEN_MODEL_TOP for a server of your own."
        )
    stand_in = next(named[tier] for tier in (Tier.MIDDLE, Tier.TOP, Tier.SMALL) if tier in named)
    return {tier: named.get(tier, stand_in) for tier in Tier}


def split(model: str, source: str = "A model") -> tuple[str, str]:
    """The provider and its own id, which may hold colons."""
    provider, _, name = _checked(model, source).partition(":")
    return provider, name


def _variable(tier: Tier) -> str:
    return f"REGREEN_MODEL_{tier.upper()}"


def _named(environment: Mapping[str, str]) -> dict[Tier, str]:
    return {tier: name for tier in Tier if (name := environment.get(_variable(tier), "").strip())}


def _default_provider(environment: Mapping[str, str]) -> str | None:
    with_key = (name for name, each in PROVIDERS.items() if environment.get(each.key_variable, "").strip())
    return next((name for name in with_key if PROVIDERS[name].defaults), None)


def _checked(model: str, source: str) -> str:
    provider, _, name = model.partition(":")
    if provider not in PROVIDERS or not name or " " in name or not name.isprintable():
        raise RegreenError(
            f"{source} must be PROVIDER:ID, such as anthropic:claude-sonnet-5-6, not {model[:80]!r}. "
            f"The providers are {', '.join(PROVIDERS)}."
        )
    return model
