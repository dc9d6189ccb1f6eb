"""The loop with a toolbox of its own, through the real SDK."""

import threading
import time
from dataclasses import replace

import pytest

from regreen.agent import recovery, wording
from regreen.agent.audit.replaying import replay_offline
from regreen.agent.guards.marking import blocks, marked
from regreen.agent.investigation import Interrupted, begin
from regreen.agent.loop import work
from regreen.agent.steps import PlainSteps
from regreen.agent.steps import begin as in_background
from regreen.agent.tooling import Assignment, ToolResult
from regreen.agentfiles.form import Agent
from regreen.records.investigations import Outcome, Trigger
from regreen.records.models import Tier, ToolSpec
from regreen.state.investigations import Investigations
from tests.fake_models import Call, Fail, Hold, Say

DONE = Call("conclude", answer="42")
SCHEMA = {"type": "object", "properties": {}}


class Box:
    def __init__(self, on_call=lambda call: None, size=10):
        self.calls, self.on_call, self.size = [], on_call, size

    def specs(self):
        return [
            ToolSpec("look", "Looks.", SCHEMA),
            ToolSpec("edit", "Edits.", SCHEMA, alone=True),
            ToolSpec("conclude", "Ends.", SCHEMA, essential=True, alone=True),
        ]

    def run(self, call, earlier):
        self.on_call(call)
        self.calls.append(call)
        if call.name == "conclude":
            return ToolResult("Accepted.", conclusion=call.arguments)
        return ToolResult(marked(f"saw {call.arguments} " + "x " * self.size, "r1"))


@pytest.fixture
def start(state, fake_models):
    def start(budget=None, **options):
        id = Investigations(state).open("key", Trigger("fix", "a test"), "tester", [])
        return begin(state, PlainSteps(), id, Agent(name="tester"), budget, **options)

    return start


@pytest.fixture
def run(start, state):
    """Whatever happened, an offline replay must come to the same."""

    def run(box=None, **options):
        investigation = start(**options)
        ending = work(investigation, "main", task(box))
        investigation.close(ending)
        assert replay_offline(state, investigation.store.get(investigation.id)) == []
        return ending, investigation

    return run


def task(box=None):
    return Assignment(Tier.TOP, "Be right.", marked("The evidence. " * 50, "evidence"), box or Box())


def tiers(fake_models):
    return [each.model.split("-")[1] for each in fake_models.requests]


def test_calls_that_change_nothing_run_together_and_the_others_in_their_turn(run, fake_models):
    together = threading.Barrier(2, timeout=60)
    box = Box(lambda call: call.name == "look" and call.arguments["n"] < 3 and together.wait())
    fake_models.script([Call("look", n=1), Call("look", n=2), Call("edit", n=3), Call("look", n=4)], DONE)
    ending, _ = run(box)
    assert (ending.outcome, ending.conclusion) == (Outcome.CONCLUDED, {"answer": "42"})
    assert [call.arguments.get("n") for call in box.calls[2:]] == [3, 4, None]
    assert [f"'n': {n}" in text for n, text in enumerate(fake_models.requests[1].results, 1)] == [True] * 4


def test_nothing_runs_after_a_conclusion_or_past_the_limit_on_one_reply(run, fake_models):
    fake_models.script([Call("look", n=n) for n in range(18)], [DONE, Call("edit")])
    run(box := Box())
    assert [call.name for call in box.calls] == ["look"] * 16 + ["conclude"]
    assert fake_models.requests[1].results[16:] == [wording.TOO_MANY] * 2


@pytest.mark.parametrize(
    "fault",
    ["rate_limited", "overloaded", "server_error", "timeout", "unreachable",
     "cut_off", "malformed", "garbage", "paused"],
)  # fmt: skip
def test_a_passing_fault_is_outlasted_and_none_of_its_calls_run(run, fake_models, fault):
    fake_models.script(Fail(fault), DONE)
    ending, _ = run(box := Box(), budget=5)
    assert ending.outcome is Outcome.CONCLUDED
    assert (tiers(fake_models), len(box.calls)) == (["opus", "opus"], 1)


@pytest.mark.parametrize(
    ("fault", "outcome", "requests"),
    [
        (Fail("rate_limited", retry_after=3600), Outcome.RATE_LIMITED, 1),
        (Fail("overloaded"), Outcome.UNAVAILABLE, 6),
        (Fail("timeout"), Outcome.UNAVAILABLE, 2),
        (Fail("cut_off"), Outcome.CUT_OFF, 3),
        (Fail("malformed"), Outcome.MALFORMED, 3),
        (Fail("refused"), Outcome.REFUSED, 3),
        (Fail("context_overflow"), Outcome.OVERFLOW, 4),
        (Fail("paused"), Outcome.LOOPED, 11),
        (Fail("quota"), Outcome.REJECTED, 1),
        (Fail("bad_key"), Outcome.REJECTED, 1),
        (Fail("unknown_model"), Outcome.REJECTED, 3),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_a_lasting_fault_has_an_ending_with_a_name(run, fake_models, fault, outcome, requests):
    fake_models.script(fault, repeat=True)
    ending, _ = run(budget=9)
    assert (ending.outcome, len(fake_models.requests)) == (outcome, requests)
    assert ending.reason


@pytest.mark.parametrize("fault", ["overloaded", "refused"])
def test_the_next_tier_takes_over_with_what_was_found(run, fake_models, fault):
    fake_models.script(Call("look", n=7), Fail(fault), model="opus", repeat=True)
    fake_models.script(DONE, model="sonnet")
    assert run()[0].outcome is Outcome.CONCLUDED
    assert (fake_models.requests[-1].turn, "saw {'n': 7}" in fake_models.requests[-1].text) == (0, True)


def test_an_overflow_begins_afresh_from_a_summary_that_keeps_data_marked(run, fake_models):
    fake_models.script(Call("look"), Fail("context_overflow"), DONE)
    assert run(Box(size=50_000), budget=9)[0].outcome is Outcome.CONCLUDED
    _, long, short = fake_models.requests
    assert len(short.text) < len(long.text) / 5
    assert "characters left out" in blocks(short.text)["r1"]


def test_a_model_that_only_talks_keeps_its_words_unchecked(run, fake_models):
    fake_models.script("It is the cache.", repeat=True)
    ending, _ = run()
    assert (ending.outcome, ending.words, ending.conclusion) == (Outcome.UNCHECKED, "It is the cache.", None)
    assert len(fake_models.requests) == 3


@pytest.mark.parametrize(("varies", "requests"), [(False, 11), (True, 15)])
def test_a_model_that_never_ends_is_told_to_and_then_ended(run, fake_models, monkeypatch, varies, requests):
    monkeypatch.setattr(recovery, "MOST_TURNS", 12)
    fake_models.script(lambda seen: Call("look", n=seen.turn * varies), repeat=True)
    assert (run()[0].outcome, len(fake_models.requests)) == (Outcome.LOOPED, requests)
    assert wording.LAST_CALL in fake_models.requests[-1].text


def test_as_the_budget_goes_models_context_and_tools_shrink_and_the_cap_holds(run, fake_models):
    def spend(seen):
        return Say(
            "So far, the cache.", Call("look", n=len(fake_models.requests)), output_tokens=seen.max_output
        )

    fake_models.script(spend, repeat=True)
    ending, investigation = run(box := Box(size=1500), budget=0.8)
    reasons = [
        each.data.get("why") for each in investigation.record.entries.values() if each.kind == "prompt"
    ]
    assert reasons[1:] == [
        f"budget: {each}" for each in ("a cheaper model", "compressed context", "essential tools only")
    ]
    assert list(dict.fromkeys(tiers(fake_models))) == ["opus", "sonnet", "haiku"]
    assert fake_models.requests[-1].tools == ["conclude"]
    assert len(box.calls) == len(fake_models.requests) - tiers(fake_models).count("haiku")
    assert (ending.outcome, ending.words) == (Outcome.BUDGET, "So far, the cache.")
    assert 0.79 < investigation.cost() <= 0.8


def test_a_budget_of_nothing_asks_not_even_a_free_model(run, fake_models, monkeypatch):
    for name, value in (fake_models.variables("local") | {"REGREEN_MODEL_TOP": "local:tiny"}).items():
        monkeypatch.setenv(name, value)
    assert (run(budget=0)[0].outcome, fake_models.requests) == (Outcome.BUDGET, [])


def test_a_model_without_a_price_is_not_called(run, fake_models, monkeypatch):
    monkeypatch.setenv("REGREEN_MODEL_TOP", "anthropic:claude-unheard-of")
    ending, _ = run()
    assert (ending.outcome, "price" in ending.reason, fake_models.requests) == (Outcome.REJECTED, True, [])


@pytest.mark.parametrize("in_a_pause", [False, True])
def test_a_stop_waits_neither_for_the_model_nor_for_a_pause(start, fake_models, in_a_pause):
    hold, investigation = Hold(), start(patience=9000)
    investigation.on_pause = lambda seconds, why: hold.arrived.set()
    fake_models.script(Call("look"), Fail("rate_limited", retry_after=3600) if in_a_pause else hold)
    ending = in_background(lambda: work(investigation, "main", task()))
    assert hold.arrived.wait(60)
    assert investigation.store.stop(None) == [investigation.id]
    assert (ending.result(60).outcome, ending.result().done) == (Outcome.STOPPED, ("look",))


def test_a_resumed_pause_ends_when_it_was_due_and_an_upgrade_changes_nothing_sent(
    start, fake_models, monkeypatch
):
    fake_models.script(
        Call("look"), Fail("cut_off"), Call("look", n=2), Fail("rate_limited", retry_after=500), DONE
    )
    first = start(patience=9000)
    first.on_pause = lambda seconds, why: first.interrupted.set()
    with pytest.raises(Interrupted):
        work(first, "main", task())
    monkeypatch.setattr(wording, "CUT_OFF", "New words.")
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 501)
    ending = work(
        start(), "main", replace(task(box := Box()), system="A new prompt.", opening="New evidence.")
    )
    assert (ending.outcome, [call.name for call in box.calls]) == (Outcome.CONCLUDED, ["conclude"])
    assert fake_models.requests[-1].body == fake_models.requests[-2].body


def test_a_later_conversation_starts_from_the_earlier_and_shares_its_purse(start, fake_models):
    fake_models.script(Say("Trying a lock.", Call("edit", n=5)), DONE, DONE)
    first = start()
    assert work(first, "fix-1", task()) == work(start(), "fix-1", task())
    spent = first.cost()
    work(start(), "fix-2", task(), after="fix-1")
    assert "saw {'n': 5}" in fake_models.requests[2].text
    assert "Trying a lock." in fake_models.requests[2].text
    assert first.cost() > spent
