"""Which replies may be sent back as they came, and how many tokens a request can hold at most."""

import hashlib
import json
import unicodedata
from dataclasses import dataclass

from regreen.records.models import Message, Request

_PREAMBLE_TOKENS = 1024
"""Providers add instructions of their own about tools: some hundreds of tokens."""
_FRAMING_TOKENS = 32
"""Around each message, tool, call and result."""


@dataclass(frozen=True, slots=True)
class Conversation:
    messages: list[Message]
    """A reply keeps its `native` form only where all that came before it is unchanged."""
    digest: str
    """Of everything that the next reply will be bound to."""
    most_tokens: int


def prepare(request: Request) -> Conversation:
    """Signed thinking is bound to the model, prompt, tools and earlier messages; elsewhere it is a 400.

    No tokenizer makes more tokens than bytes. A bound reply knows the true count up to itself, so only what
    follows the last of them is counted that dearly.
    """
    tools = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
    prefix = hashlib.sha256(json.dumps([request.model, request.system, tools], sort_keys=True).encode())
    tokens = _PREAMBLE_TOKENS + _most_tokens([request.system, tools], len(tools))
    messages = []
    for message in request.messages:
        seen = {key: message[key] for key in ("role", "text", "calls", "results") if key in message}
        is_bound = message.get("bound_to") == prefix.hexdigest()
        messages.append(message if is_bound else seen)
        tokens = message["tokens"] if is_bound else tokens
        tokens += _most_tokens(seen, len(message.get("calls") or message.get("results") or ()))
        prefix.update(json.dumps(messages[-1], sort_keys=True).encode())
    return Conversation(messages, prefix.hexdigest(), tokens)


def _most_tokens(value: object, parts: int) -> int:
    text = json.dumps(value, ensure_ascii=False)
    forms = (text, unicodedata.normalize("NFKC", text))  # A tokenizer that normalises may lengthen text.
    return max(len(form.encode(errors="replace")) for form in forms) + _FRAMING_TOKENS * (1 + parts)
