"""Chat Completions, as OpenAI and the servers that imitate it speak it."""

import re

from tests.fake_models import responses
from tests.fake_models.common import tool_blocks
from tests.fake_models.script import Block, Seen, insist

error = responses.error
ERRORS = responses.ERRORS | {
    "context_overflow": (400, "exceed_context_size_error", "request exceeds the available context size")
}
_STOPS = {"cut_off": "length", "refused": "content_filter"}


def read(body, path):
    tools = [tool["function"] for tool in body.get("tools", [])]
    is_openai = re.match(r"gpt-\d", body["model"])
    limit = body.get("max_completion_tokens" if is_openai else "max_tokens")
    insist(limit, "The output limit is missing, or under a name that this server ignores")
    if is_openai and tools:
        insist(body.get("reasoning_effort") == "none", "Function tools are not supported with reasoning")
    blocks, waiting = tool_blocks(tools, "parameters"), set()
    for message in body["messages"]:
        text = responses.text_of(message.get("content"))
        if message["role"] == "tool":
            insist(message["tool_call_id"] in waiting, "A tool message must answer a tool call")
            waiting.remove(message["tool_call_id"])
            blocks.append(Block("result", text))
            continue
        insist(not waiting, "tool_calls must be followed by a tool message for each")
        calls = message.get("tool_calls") or []
        waiting = {call["id"] for call in calls}
        text += "".join(call["function"]["name"] + call["function"]["arguments"] for call in calls)
        blocks.append(Block(message["role"].replace("developer", "system"), text))
    insist(not waiting, "tool_calls must be followed by a tool message for each")
    return Seen("chat", body["model"], body, blocks, [tool["name"] for tool in tools], limit)


def answer(seen, say, number):
    calls = [
        {
            "id": f"call_{number}_{at}",
            "type": "function",
            "function": {"name": call.name, "arguments": call.json},
        }
        for at, call in enumerate(say.calls)
    ]
    said = {} if say.stop == "malformed" else {"content": say.text or None, "tool_calls": calls or None}
    stop, used = _STOPS.get(say.stop) or ("tool_calls" if calls else "stop"), seen.usage
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1_800_000_000,
        "model": seen.model,
        "choices": [{"index": 0, "message": {"role": "assistant", **said}, "finish_reason": stop}],
        "usage": {
            "prompt_tokens": used.input,
            "prompt_tokens_details": {"cached_tokens": used.cache_read},
            "completion_tokens": used.output,
            "total_tokens": used.input + used.output,
        },
    }
