"""The stand-in rejects what the providers do: a request that it accepted is spoilt in one way at a time."""

import copy
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import pytest

from regreen.models import Models
from tests.fake_models import Call, FakeModels, Hold, Say
from tests.fake_models.server import KEY
from tests.models.samples import MODELS, answered, opening

PATHS = {
    "anthropic": "/v1/messages",
    "responses": "/v1/responses",
    "chat": "/v1/chat/completions",
    "gemini": "/v1beta/models/gemini-3.8-flash:generateContent",
}
GONE = object()
TEXT = {"type": "text", "text": "Well,"}
MARKED = TEXT | {"cache_control": {"type": "ephemeral"}}
SPOILT = [
    ("anthropic", "tool_choice", {"type": "any"}, "cannot force"),
    ("anthropic", "temperature", 0, "Extra inputs"),
    ("anthropic", "thinking", {"type": "enabled", "budget_tokens": 2000}, "adaptive"),
    ("anthropic", "messages", lambda old: [*old, {"role": "assistant", "content": "It"}], "prefill"),
    ("anthropic", "tools.0.input_schema.properties.query.nullable", True, "nullable"),
    ("anthropic", "tools.0.strict", True, "minimum"),
    ("anthropic", "tools.1.strict", True, "additionalProperties"),
    ("anthropic", "tools.0.name", "run sql", "invalid name"),
    ("anthropic", "messages.2.content.1", GONE, "each tool_use"),
    ("anthropic", "messages.2.content", lambda old: [TEXT, *old], "each tool_use"),
    (
        "anthropic",
        "messages",
        lambda old: [*old[:2], *(old[2] | {"content": [r]} for r in old[2]["content"])],
        "each",
    ),
    ("anthropic", "system.0.text", "Be brief.", "signature"),
    ("anthropic", "tools.1", GONE, "signature"),
    ("anthropic", "messages.0.content.0.text", "What?", "signature"),
    ("anthropic", "messages.1.content.0.thinking", "edited", "signature"),
    ("anthropic", "messages.0.content.0.text", " ", "non-empty"),
    ("anthropic", "messages.2.content", lambda old: [*old, *[MARKED] * 3], "maximum of 4"),
    ("responses", "store", GONE, "store"),
    ("responses", "input.2.encrypted_content", GONE, "not persisted"),
    ("responses", "input.2", GONE, "reasoning item"),
    ("responses", "input.3.phase", GONE, "phase"),
    ("responses", "input.-1", GONE, "No tool output"),
    ("responses", "tools.0.strict", GONE, "additionalProperties"),
    ("chat", "messages.-1", GONE, "tool message"),
    ("chat", "max_tokens", GONE, "output limit"),
    ("gemini", "contents.1.parts.1.thoughtSignature", GONE, "thought_signature"),
    ("gemini", "contents.2.parts.1", GONE, "must match"),
]


@pytest.fixture(scope="module")
def accepted():
    with FakeModels() as fake, httpx2.Client(base_url=fake.url) as client:
        client.headers = {"authorization": f"Bearer {KEY}", "x-goog-api-key": KEY}
        everyone = fake.variables("anthropic", "openai", "gemini", "local")
        models = Models(everyone | {"REGREEN_MODEL_PRICES": f"{MODELS['chat']}=0/0"})
        fake.script(Say("Looking.", Call("sql"), Call("log")), repeat=True)
        for model in MODELS.values():
            models.call(answered(opening(model), models.call(opening(model))))
        assert not fake.violations
        yield client, {seen.protocol: seen.body for seen in fake.requests}


@pytest.mark.parametrize(("protocol", "path", "value", "said"), SPOILT)
def test_a_broken_rule_is_a_400(accepted, protocol, path, value, said):
    client, bodies = accepted
    part = body = copy.deepcopy(bodies[protocol])
    *parents, last = (int(step) if step[-1].isdigit() else step for step in path.split("."))
    for step in parents:
        part = part[step]
    if value is GONE:
        del part[last]
    else:
        part[last] = value(part[last]) if callable(value) else value
    response = client.post(PATHS[protocol], json=body)
    assert response.status_code == 400
    assert said in response.json()["error"]["message"]


def test_only_a_marked_prefix_of_some_length_is_cached(fake_models):
    def cached(text, **mark):
        messages = [{"role": "user", "content": [{"type": "text", "text": text, **mark}]}]
        with client.messages.stream(model="claude-haiku-5-5", max_tokens=99, messages=messages) as stream:
            usage = stream.get_final_message().usage
        return bool(usage.cache_creation_input_tokens), bool(usage.cache_read_input_tokens)

    fake_models.script("Hi.", repeat=True)
    long, mark = "word " * 1000, {"cache_control": {"type": "ephemeral"}}
    with anthropic.Anthropic(api_key=KEY, base_url=fake_models.url) as client:
        assert [cached(long), cached("short", **mark)] == [(False, False)] * 2
        assert [cached(long, **mark), cached(long, **mark)] == [(True, False), (False, True)]
        assert cached("A " + long, **mark) == (True, False)


def test_a_held_model_does_not_hold_up_another(fake_models, models):
    hold = Hold("Opus.")
    fake_models.script(hold, model="opus")
    fake_models.script("Anyone.")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(models.call, opening())
        assert hold.arrived.wait(60)
        assert (models.call(opening(MODELS["chat"])).text, waiting.done()) == ("Anyone.", False)
        hold.release()
    assert waiting.result().text == "Opus."


def test_a_script_that_runs_out_is_a_violation(fake_models, models):
    assert models.call(opening()).kind == "rejected"
    assert fake_models.violations.pop() == "The script has no turn left for claude-opus-5-6"
