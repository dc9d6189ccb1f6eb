"""Gemini's `generateContent`."""

import base64
import json

from tests.fake_models.common import sign, tool_blocks
from tests.fake_models.script import Block, Seen, insist

ERRORS = {
    "rate_limited": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
    "overloaded": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    "server_error": (500, "INTERNAL", "An internal error has occurred."),
    "timeout": (504, "DEADLINE_EXCEEDED", "Deadline expired before operation could complete."),
    "context_overflow": (
        400,
        "INVALID_ARGUMENT",
        "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576).",
    ),
    "quota": (429, "RESOURCE_EXHAUSTED", "Your project has exceeded its monthly spending cap."),
    "bad_key": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    "unknown_model": (404, "NOT_FOUND", "models/{model} is not found for API version v1beta."),
    "rejected": (400, "INVALID_ARGUMENT", "The request is not allowed."),
}
_STOPS = {"cut_off": "MAX_TOKENS", "refused": "SAFETY", "malformed": "MALFORMED_FUNCTION_CALL"}
_FOREIGN = b"skip_thought_signature_validator"


def error(kind, code, message):
    reason = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
    details = [reason] if kind == "bad_key" else []
    return {"error": {"code": ERRORS[kind][0], "message": message, "status": code, "details": details}}


def read(body, path):
    model = path.rpartition("/")[2].partition(":")[0]
    tools = [each for tool in body.get("tools", []) for each in tool["functionDeclarations"]]
    blocks = tool_blocks(tools, "parameters_json_schema")
    blocks += [Block("system", part["text"]) for part in body.get("systemInstruction", {}).get("parts", [])]
    waiting = []
    for content in body["contents"]:
        parts, role = content["parts"], content["role"].replace("model", "assistant")
        answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
        insist([each["name"] for each in answers] == waiting, "Function responses must match the calls")
        calls = [part for part in parts if "functionCall" in part]
        waiting = [part["functionCall"]["name"] for part in calls]
        if calls:
            given = base64.urlsafe_b64decode(calls[0].get("thoughtSignature", ""))
            ours = base64.b64decode(sign(model, waiting[0]))
            insist(given in (ours, _FOREIGN), "Function call is missing a thought_signature")
        blocks += [Block("result", "".join(map(str, each["response"].values()))) for each in answers]
        blocks += [Block(role, part["text"]) for part in parts if "text" in part]
        blocks += [Block(role, json.dumps(part["functionCall"]["args"])) for part in calls]
    insist(not waiting, "Function responses must match the calls")
    insist(limit := body.get("generationConfig", {}).get("maxOutputTokens"), "maxOutputTokens is missing")
    return Seen("gemini", model, body, blocks, [tool["name"] for tool in tools], limit)


def answer(seen, say, number):
    calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in say.calls]
    if calls:
        calls[0]["thoughtSignature"] = sign(seen.model, say.calls[0].name)
    content = {"role": "model", "parts": ([{"text": say.text}] if say.text else []) + calls}
    used = seen.usage
    return {
        "responseId": f"response-{number}",
        "modelVersion": seen.model,
        "candidates": [{"content": content, "finishReason": _STOPS.get(say.stop, "STOP")}],
        "usageMetadata": {
            "promptTokenCount": used.input,
            "cachedContentTokenCount": used.cache_read,
            "thoughtsTokenCount": used.output // 2,
            "candidatesTokenCount": used.output - used.output // 2,
            "totalTokenCount": used.input + used.output,
        },
    }
