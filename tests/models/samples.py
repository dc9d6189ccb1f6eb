import json
from dataclasses import replace

from regreen.records.models import (
    Request,
    ToolSpec,
    outcome_from_json,
    outcome_to_json,
    results_message,
    user_message,
)

MODELS = {
    "anthropic": "anthropic:claude-opus-5-6",
    "responses": "openai:gpt-6.2-sol",
    "gemini": "gemini:gemini-3.8-flash",
    "chat": "local:qwen3:8b",
}
CLAUDE = MODELS["anthropic"]
SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string"}, "rows": {"type": "integer", "minimum": 1}},
}
TOOLS = [ToolSpec("sql", "Run a query.", SCHEMA), ToolSpec("log", "Read the log.", {"type": "object"})]


def opening(model=CLAUDE, **changes):
    return replace(Request(model, "You explain builds. " * 300, TOOLS, [user_message("Why?")]), **changes)


def answered(request, reply, text="3 rows"):
    """The next request, from a reply that has been through a store."""
    reply = outcome_from_json(json.loads(json.dumps(outcome_to_json(reply), sort_keys=True)))
    results = results_message([(call, text, call.name == "log") for call in reply.calls])
    return replace(request, messages=[*request.messages, reply.message, results])
