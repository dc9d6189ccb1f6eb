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
    text = _as_text([request.model, request.system, tools])
    prefix = hashlib.sha256(text.encode(errors="replace"))
    known, since = _PREAMBLE_TOKENS, [(text, len(tools))]
    messages = []
    for message in request.messages:
        said: Message = {key: message[key] for key in ("role", "text", "calls", "results") if key in message}
        if is_bound := message.get("bound_to") == prefix.hexdigest():
            known, since = message["tokens"], []
        messages.append(message if is_bound else said)
        text = _as_text([said, is_bound])
        since.append((text, len(said.get("calls") or said.get("results") or ())))
        prefix.update(text.encode(errors="replace"))
    return Conversation(messages, prefix.hexdigest(), known + sum(_most_tokens(*each) for each in since))


def _as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _most_tokens(text: str, parts: int) -> int:
    forms = (text, unicodedata.normalize("NFKC", text))  # A tokenizer that normalises may lengthen text.
    return max(len(form.encode(errors="replace")) for form in forms) + _FRAMING_TOKENS * (1 + parts)
