"""Through the real SDKs. The fixture fails any test whose request breaks a provider's rule."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import pytest

from regreen.models import Models
from regreen.models.conversation import prepare
from regreen.records.models import FaultKind, Reply, user_message
from tests.fake_github.loopback import Response, Server
from tests.fake_models import Call, Fail, Say
from tests.models.samples import CLAUDE, MODELS, TOOLS, answered, opening

every_protocol = pytest.mark.parametrize(("protocol", "model"), MODELS.items())
SIGNED = {"anthropic": '"signature"', "responses": '"encrypted_content"', "gemini": '"thoughtSignature"'}


@every_protocol
def test_a_conversation_survives_storage_and_reads_the_cache(fake_models, models, protocol, model):
    fake_models.script(Say("Looking.", Call("sql", rows=2, query="SELECT 'é'"), Call("log")), "A race.")
    first = models.call(opening(model))
    assert first.text == "Looking."
    assert [(call.name, call.arguments) for call in first.calls] == [
        ("sql", {"query": "SELECT 'é'", "rows": 2}),
        ("log", {}),
    ]
    request = answered(opening(model), first)
    second = models.call(replace(request, messages=[*request.messages, user_message("Conclude now.")]))
    seen = fake_models.requests[1]
    assert (seen.protocol, seen.tools, seen.turn, second.text) == (protocol, ["sql", "log"], 1, "A race.")
    assert (seen.system, seen.results[0], len(seen.results)) == (request.system, "3 rows", 2)
    assert SIGNED.get(protocol, "") in json.dumps(seen.body)
    assert asdict(second.usage) == asdict(seen.usage)
    assert second.usage.cache_read == first.usage.input
    assert second.cost > 0


@every_protocol
@pytest.mark.parametrize(
    "change", [{"system": "Be brief."}, {"tools": TOOLS[:1]}, {"model": "anthropic:claude-haiku-5-5"}]
)
def test_signed_thinking_is_left_out_once_its_prefix_changes(fake_models, models, protocol, model, change):
    fake_models.script(Call("sql", query="first"), Call("sql", query="second"), "Done.")
    request = replace(answered(opening(model), models.call(opening(model))), **change)
    assert models.call(answered(request, models.call(request))).text == "Done."
    assert "first" in fake_models.requests[-1].text


@every_protocol
def test_a_conversation_moves_to_another_provider(fake_models, models, protocol, model):
    fake_models.script(Say("Looking.", Call("sql")), "Done.")
    assert models.call(replace(answered(opening(), models.call(opening())), model=model)).text == "Done."


def test_editing_an_earlier_message_unbinds_the_replies_after_it(fake_models, models):
    fake_models.script(Call("sql"), "Done.")
    request = answered(opening(), models.call(opening()))
    assert (
        models.call(replace(request, messages=[user_message("What?"), *request.messages[1:]])).text == "Done."
    )
    assert SIGNED["anthropic"] not in json.dumps(fake_models.requests[-1].body)


def test_investigations_share_the_cache_of_their_prompt_and_tools(fake_models, models):
    fake_models.script("One.", "Two.")
    models.call(opening())
    assert models.call(opening(messages=[user_message("Another build.")])).usage.cache_read > 1500


def test_a_paused_turn_is_sent_back_to_go_on(fake_models, models):
    fake_models.script(Fail("paused"), Call("sql"), "Done.", "Afresh.")
    paused = models.call(opening())
    request = opening(messages=[user_message("Why?"), paused.message])
    assert models.call(answered(request, models.call(request))).text == "Done."
    assert models.call(replace(request, model="anthropic:claude-haiku-5-5")).text == "Afresh."


@pytest.mark.parametrize("protocol", ["responses", "chat"])
@pytest.mark.parametrize("written", ['{"query": "SEL', "[1]", '{"rows": NaN}'])
def test_arguments_that_are_no_object_stay_text_and_can_be_answered(fake_models, models, protocol, written):
    fake_models.script(Call("sql", written), "Sorry.")
    reply = models.call(opening(MODELS[protocol]))
    assert reply.calls[0].arguments == written
    assert models.call(answered(opening(MODELS[protocol]), reply)).text == "Sorry."


@every_protocol
@pytest.mark.parametrize("text", ["", "half \ud83d a pair, and \0"])
def test_any_result_can_be_sent(fake_models, models, protocol, model, text):
    fake_models.script(Call("sql"), "Done.")
    assert models.call(answered(opening(model), models.call(opening(model)), text)).text == "Done."


@every_protocol
def test_no_call_costs_more_than_its_quote_even_at_a_token_a_byte(fake_models, models, protocol, model):
    fake_models.bytes_per_token = 1
    fake_models.script(Say("", Call("sql"), Call("log"), output_tokens=700), repeat=True)
    request = opening(model, max_output=700)
    for text in ('"\\\n' * 3000, "\U0001f9ea" * 3000, "x"):
        quote, reply = models.quote(request), models.call(request)
        assert reply.cost <= quote.worst_case(700)
        assert reply.usage.input <= prepare(request).most_tokens
        request = answered(request, reply, text)


def test_the_last_reply_keeps_the_quote_tight(fake_models, models):
    fake_models.script(Call("sql"))
    request = opening(messages=[user_message("a long log " * 5000)])
    assert models.quote(answered(request, models.call(request))).prompt < 0.3 * models.quote(request).prompt


def test_a_huge_output_limit_is_bounded_before_it_is_quoted_or_sent(fake_models, models):
    fake_models.script("Fine.")
    models.call(opening(max_output=10**6))
    assert fake_models.requests[0].max_output == models.quote(opening(max_output=10**6)).max_output == 20_000


def test_a_gateway_that_always_streams_is_asked_once(fake_models, models):
    fake_models.always_stream = True
    fake_models.script(Call("sql", query="x"), Fail("cut_off"))
    reply = models.call(opening())
    assert (reply.calls[0].arguments, reply.usage.output) == (
        {"query": "x"},
        fake_models.requests[0].usage.output,
    )
    assert models.call(answered(opening(), reply)).kind is FaultKind.CUT_OFF


def test_a_server_without_the_responses_api_gets_chat_completions(fake_models, models, monkeypatch):
    monkeypatch.setattr("regreen.models.exchange._chat_only", set())
    del fake_models.routes["/v1/responses"]
    fake_models.script(Call("sql"), "Done.")
    request = opening(MODELS["responses"])
    assert models.call(answered(request, models.call(request))).text == "Done."
    assert [seen.protocol for seen in fake_models.requests] == ["chat", "chat"]


@pytest.mark.parametrize(
    ("model", "body"),
    [
        (CLAUDE, {"content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn"}),
        (
            MODELS["responses"],
            {
                "output": [
                    {
                        "type": "message",
                        "content": [{"type": "output_text", "text": "Hi.", "annotations": []}],
                    }
                ]
            },
        ),
        (MODELS["chat"], {"choices": [{"message": {"role": "assistant", "content": "Hi."}}]}),
    ],
)
def test_a_bare_reply_is_used_and_counted_at_its_worst_case(fake_models, environment, model, body):
    server = Server(lambda _: Response(200, json.dumps(body).encode(), {"content-type": "application/json"}))
    models = Models({name: value.replace(fake_models.url, server.url) for name, value in environment.items()})
    reply = models.call(opening(model))
    server.close()
    assert isinstance(reply, Reply), reply
    assert (reply.text, reply.estimated) == ("Hi.", True)
    assert reply.cost == models.quote(opening(model)).worst_case(8192)


def test_threads_share_one_client(fake_models, models):
    fake_models.script(lambda seen: seen.blocks[-1].text, repeat=True)
    words = [f"word {number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert [
            *pool.map(lambda word: models.call(opening(messages=[user_message(word)])).text, words)
        ] == words
