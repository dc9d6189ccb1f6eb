"""pydantic-ai's model for each wire protocol, with the settings that its provider needs."""

from collections.abc import Callable
from typing import Any

import httpx2
from pydantic_ai.models import Model

from regreen.models.endpoints import Endpoint

Client = tuple[Model[Any], dict[str, Any]]
_NO_KEY = "none"
"""The SDKs insist on a key, and would otherwise send another server's from the environment."""
# pydantic-ai takes a model that it does not know for an old one, which allows what these refuse.
_LIKE = {"claude-sonnet-5-6": "claude-sonnet-5-5", "claude-opus-5-6": "claude-opus-5-5"}


def _anthropic(endpoint: Endpoint, http: httpx2.AsyncClient) -> Client:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = AsyncAnthropic(**_sdk_options(endpoint, http))
    provider = AnthropicProvider(anthropic_client=sdk)
    profile = provider.model_profile(_LIKE.get(endpoint.name, endpoint.name))
    # One cache point for what investigations share, and one that moves with the conversation.
    settings: dict[str, Any] = {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
    if profile and profile.get("anthropic_binds_thinking_blocks"):
        # These always think, and at a higher effort thinking alone can use up the output limit.
        settings["anthropic_effort"] = "medium"
    return AnthropicModel(endpoint.name, provider=provider, profile=profile), settings


def _responses(endpoint: Endpoint, http: httpx2.AsyncClient) -> Client:
    from pydantic_ai.models.openai import OpenAIResponsesModel

    settings = {"openai_store": False, "openai_prompt_cache_diagnostics": False}
    return OpenAIResponsesModel(endpoint.name, provider=_openai(endpoint, http)), settings


def _chat(endpoint: Endpoint, http: httpx2.AsyncClient) -> Client:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile

    # Some servers ignore the newer name of the output limit, and OpenAI's own models refuse the older.
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=endpoint.is_openai_model,
        openai_supports_strict_tool_definition=False,
        openai_chat_function_tools_require_reasoning_off=False,
    )
    provider = _openai(endpoint, http)
    # OpenAI takes tools here only without reasoning. Whether a model allows that is for its server to say.
    no_reasoning = provider.model_profile(endpoint.name).get(
        "openai_chat_function_tools_require_reasoning_off"
    )
    settings = {"extra_body": {"reasoning_effort": "none"}} if no_reasoning else {}
    return OpenAIChatModel(endpoint.name, provider=provider, profile=profile), settings


def _gemini(endpoint: Endpoint, http: httpx2.AsyncClient) -> Client:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(api_key=endpoint.key or _NO_KEY, base_url=endpoint.url, http_client=http)
    return GoogleModel(endpoint.name, provider=provider), {}


def _openai(endpoint: Endpoint, http: httpx2.AsyncClient) -> Any:
    from openai import AsyncOpenAI
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIProvider(openai_client=AsyncOpenAI(**_sdk_options(endpoint, http)))


def _sdk_options(endpoint: Endpoint, http: httpx2.AsyncClient) -> dict[str, Any]:
    return {
        "api_key": endpoint.key or _NO_KEY,
        "base_url": endpoint.url,
        "http_client": http,
        "max_retries": 0,
    }


CLIENTS: dict[str, Callable[[Endpoint, httpx2.AsyncClient], Client]] = {
    "anthropic": _anthropic,
    "responses": _responses,
    "chat": _chat,
    "gemini": _gemini,
}
