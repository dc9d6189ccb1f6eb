"""OpenAI's Responses API."""

from tests.fake_models.common import sign, tool_blocks
from tests.fake_models.script import Block, Seen, insist

ERRORS = {
    "rate_limited": (429, "rate_limit_exceeded", "Rate limit reached for requests."),
    "overloaded": (503, "server_is_overloaded", "The engine is currently overloaded."),
    "server_error": (500, "server_error", "The server had an error."),
    "timeout": (504, "timeout", "Request timed out."),
    "context_overflow": (400, "context_length_exceeded", "Your input exceeds the context window."),
    "quota": (429, "insufficient_quota", "You exceeded your current quota."),
    "bad_key": (401, "invalid_api_key", "Incorrect API key provided: {key}."),
    "unknown_model": (404, "model_not_found", "The model `{model}` does not exist."),
    "rejected": (400, "invalid_value", "The request is not allowed."),
}
_INCOMPLETE = {"cut_off": "max_output_tokens", "refused": "content_filter"}


def error(kind, code, message):
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


def read(body, path):
    insist(body.get("store") is False, "store: without false, OpenAI keeps the data for 30 days")
    insist(not {"temperature", "previous_response_id"} & set(body), "Unsupported parameter")
    insist(body.get("max_output_tokens", 0) >= 16, "max_output_tokens: must be at least 16")
    tools = body.get("tools", [])
    blocks = tool_blocks([{"strict": True} | tool for tool in tools], "parameters")
    blocks += [Block("system", body["instructions"])] if body.get("instructions") else []
    waiting, reasoned = set(), set()
    for item in body["input"]:
        kind, number = item.get("type", "message"), (item.get("id") or "_").split("_")[1]
        if kind == "reasoning":
            kept = item.get("encrypted_content") == sign(body["model"], item["id"])
            insist(kept, f"Item {item['id']} not found: items are not persisted when store is false")
            reasoned.add(number)
            continue
        insist(not number or number in reasoned, f"Item {item.get('id')} lacks its reasoning item")
        if kind == "function_call":
            waiting.add(item["call_id"])
            blocks.append(Block("assistant", item["name"] + item["arguments"]))
        elif kind == "function_call_output":
            insist(item["call_id"] in waiting, "No tool call found for function call output")
            waiting.remove(item["call_id"])
            blocks.append(Block("result", text_of(item["output"])))
        else:
            insist(not number or item.get("phase"), "An assistant message must keep its phase")
            blocks.append(Block(item["role"].replace("developer", "system"), text_of(item["content"])))
    insist(not waiting, "No tool output found for function call")
    names = [tool["name"] for tool in tools]
    return Seen("responses", body["model"], body, blocks, names, body["max_output_tokens"])


def text_of(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content or ())


def answer(seen, say, number):
    thought = f"rs_{number}"
    output = [
        {"type": "reasoning", "id": thought, "summary": [], "encrypted_content": sign(seen.model, thought)}
    ]
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        phase = "commentary" if say.calls else "final_answer"
        message = {"id": f"msg_{number}", "role": "assistant", "status": "completed", "phase": phase}
        output.append({"type": "message", "content": content, **message})
    for index, call in enumerate(say.calls):
        ids = {"id": f"fc_{number}_{index}", "call_id": f"call_{number}_{index}"}
        output.append({"type": "function_call", "name": call.name, "arguments": call.json, **ids})
    reason, used = _INCOMPLETE.get(say.stop), seen.usage
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1_800_000_000,
        "model": seen.model,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "output": [] if say.stop == "malformed" else output,
        "usage": {
            "input_tokens": used.input,
            "input_tokens_details": {
                "cached_tokens": used.cache_read,
                "cache_write_tokens": used.cache_write,
            },
            "output_tokens": used.output,
            "output_tokens_details": {"reasoning_tokens": used.output // 2},
            "total_tokens": used.input + used.output,
        },
    }
