import threading

import pytest

from regreen.errors import RegreenError
from regreen.service.slack.listening import listen
from regreen.state.investigations import Investigations
from regreen.state.learning import Learning
from regreen.state.slack import Transcript
from tests.fake_models import Call, Fail
from tests.history.samples import TOKEN, bundle
from tests.slack.team import CI


def concluding(cause):
    return Call("conclude", cause=cause, confidence="low", claims=[])


@pytest.fixture
def secret(team):
    repository = team.service.state.register_path("acme/secret")
    team.insight("broken-9", repository=repository, title="The merger fails")
    return repository


def test_without_a_model_the_channels_insights_answer(team, slack, listening, secret):
    team.insight(title="The cart fails")
    team.insight("broken-2")
    asked = slack.mention(CI, "what about the cart, or the merger in acme/secret?")
    (reply,) = team.hear(asked)
    assert reply.thread_ts == asked.ts
    assert [each in reply.shown for each in ("The cart fails", "broken-2", "merger")] == [True, False, False]
    (reply,) = team.hear(slack.mention(CI, ""))
    assert [each in reply.shown for each in ("The cart fails", "broken-2", "merger")] == [True, True, False]

    (reply,) = team.hear(slack.mention(slack.channel("C0RANDOM"), "what about the cart?"))
    assert "id: C0RANDOM" in reply.shown
    assert "cart" not in reply.shown


def test_only_questions_for_us_are_answered_and_each_once(team, slack, listening):
    team.insight()
    (card,) = team.news()
    other = slack.say(CI, "Is it lunch time?")
    assert team.hear(slack.say(CI, "Where?", thread=other.ts)) == []
    assert team.hear(slack.say(CI, "Why?", thread=card.ts, bot_id="B0OTHER")) == []
    assert team.hear(slack.say(CI, "Why?", thread=card.ts, subtype="message_changed")) == []
    assert not team.served.rows(kind="slack_heard")
    assert team.hear(slack.say(CI, "I am on it.", thread=card.ts)) == []
    assert team.hear(slack.say(CI, "<@U0BOB> can you look?", thread=card.ts)) == []
    for asked in (slack.say(CI, "why", thread=card.ts), slack.mention(CI, "status", thread=card.ts)):
        for each in asked.envelopes:
            slack.sockets.retry(each.wait()).wait()
    assert [(each.thread_ts, "Cause of broken-1" in each.shown) for each in team.work()] == [
        (card.ts, True)
    ] * 2
    assert len(team.served.rows(kind="slack_heard")) == 4


def test_an_event_is_acknowledged_only_once_it_is_stored(team, slack, monkeypatch):
    tried = threading.Event()

    def full(tasks):
        if tasks:
            tried.set()
            raise RegreenError("The disk is full.")

    with monkeypatch.context() as patch, listen(team.service):
        patch.setattr(team.service.tasks, "add", full)
        slack.sockets.wait_for()
        _, envelope = slack.mention(CI, "why?").envelopes
        assert tried.wait(60)
    with listen(team.service):
        slack.sockets.wait_for(2)
        slack.sockets.retry(envelope).wait()
    assert not envelope.acknowledged.is_set()
    assert len(team.work()) == 1


def test_it_connects_after_an_outage_and_again_when_slack_asks(team, slack):
    slack.fail_once("apps.connections.open", "500")
    with listen(team.service):
        slack.sockets.wait_for()
        slack.sockets.recycle()
        slack.sockets.wait_for(2)
        assert len(team.hear(slack.mention(CI, "why?"))) == 1


def test_the_agent_answers_within_the_channel_and_remembers_the_thread(
    team, slack, history, fake_models, listening, secret
):
    history.add_across({team.shop: [bundle(1)], secret: [bundle(2, name="merger")]}, {})
    team.insight()
    (card,) = team.news()
    looks = [Call("sql", query="SELECT repo, job FROM jobs"), Call("insights")]
    fake_models.script(looks, concluding("It **rounds** down <!here>."), concluding("Since Monday."))
    team.hear(slack.say(CI, f"I tried <http://setup.py|setup.py> &amp; {TOKEN}", thread=card.ts))
    slack.fail_once("chat.postMessage", "429")
    assert team.hear(slack.say(CI, "Why, and is acme/secret hit too?", thread=card.ts), failing=True) == []
    (reply,) = team.work()
    assert len(fake_models.requests) == 2
    assert "*Unchecked:*" in reply.shown
    assert "It *rounds* down &lt;!here&gt;." in reply.shown
    assert [each.text for each in slack.whispers] == ["Looking into it…"]
    seen = fake_models.requests[-1]
    assert ["acme/shop" in seen.results[0], "broken-1" in seen.results[1]] == [True, True]
    assert "merger" not in seen.text

    team.hear(slack.say(CI, "Since when?", thread=card.ts))
    prompt = fake_models.requests[-1].text
    for turn in ("insight broken-1 of acme/shop", "I tried setup.py & [REDACTED]", "You: It **rounds** down"):
        assert turn in prompt
    assert TOKEN not in repr(Transcript(team.service.state).find()) + repr(team.served.rows())

    slack.press(reply, "👎").wait()
    team.work()
    first = Investigations(team.service.state).recent(2)[1]
    assert first.feedback.is_right is False

    team.route("channels: [{id: C0CI, repos: acme/secret}]")
    fake_models.script(concluding("No."))
    team.hear(slack.say(CI, "Anything more?", thread=card.ts))
    assert not any(each in fake_models.requests[-1].text for each in ("broken-1", "rounds"))


def test_the_repositorys_own_agent_answers_and_a_failed_model_leaves_the_insights(
    team, slack, shop, fake_models, listening
):
    shop.commit({".regreen/agents/ask.yml": "trigger: {event: mention}\ninstructions: Answer in haiku.\n"})
    team.insight(repository=team.served.enrol(shop))
    fake_models.script(Fail("bad_key"), repeat=True)
    (reply,) = team.hear(slack.mention(CI, "why is it red?"))
    assert "Answer in haiku." in fake_models.requests[0].text
    assert "The model gave no answer" in reply.shown
    assert "Cause of broken-1" in reply.shown


def test_a_thumb_on_an_insight_is_counted_once_a_person(team, slack, listening):
    team.insight()
    (card,) = team.news()
    for label, user in (("👍", "U0ALICE"), ("👎", "U0ALICE"), ("👍", "U0BOB")):
        slack.press(card, label, user).wait()
        team.work()
    found = Learning(team.service.state).judgements(team.shop)
    assert sorted((each.person, each.is_right) for each in found) == [
        ("slack:u0alice", False),
        ("slack:u0bob", True),
    ]
    assert "regreen insights dismiss broken-1" in slack.whispers[1].text
