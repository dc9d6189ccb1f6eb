import random
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regreen.providers.errors import Refused
from regreen.records.failures import Evidence
from regreen.records.insights import Spell
from regreen.service.slack import posting
from regreen.service.slack.mrkdwn import Message, escape, from_markdown
from regreen.service.slack.posting import post_for_agent
from regreen.state.slack import Fate, Transcript
from tests.history.samples import TOKEN
from tests.slack.team import CI, CULPRIT, ago

HOSTILE = f"<!channel> <@U0BOSS> @here <https://example.com|docs> ``` &lt; \x1b[31m {TOKEN} "


@pytest.mark.parametrize("how", ["lost", "500", "429"])
@pytest.mark.parametrize("is_reply", [False, True])
def test_a_post_that_fails_arrives_once(team, slack, how, is_reply):
    entry = team.insight()
    if is_reply:
        team.news()
        team.end(entry)
    slack.fail_once("chat.postMessage", how)
    team.news(failing=True)
    slack.page = 1
    slack.say(CI, "Meanwhile.")
    team.work()
    assert len(slack.messages) == 1 + is_reply
    assert [each.ts for each in Transcript(team.service.state).find()] == [each.ts for each in slack.messages]
    assert not team.served.rows(status="waiting")


def test_a_death_between_the_post_and_its_record_doubles_nothing(team, slack, monkeypatch):
    entry, save = team.insight(), Transcript.save
    with monkeypatch.context() as patch:
        patch.setattr(
            Transcript, "save", lambda self, said: 1 / (said.status != Fate.SENT) and save(self, said)
        )
        (card,) = team.news(failing=True)
    team.end(entry)
    assert [each.thread_ts for each in team.work()] == [card.ts]


def test_a_post_that_may_still_land_is_waited_for(team, slack, monkeypatch):
    monkeypatch.setattr(posting, "LANDING_SECONDS", 1000)
    team.insight()
    slack.fail_once("chat.postMessage", "500")
    assert team.news(failing=True) + team.work() == []
    (waiting,) = team.served.rows(status="waiting")
    assert waiting.at > time.time() + 500


def test_where_history_cannot_be_read_a_doubtful_post_is_not_sent_again(team, slack):
    slack.scopes.remove("channels:history")
    team.insight()
    slack.fail_once("chat.postMessage", "lost")
    assert len(team.news(failing=True) + team.work()) == 1
    assert not team.served.rows(status="waiting")


def test_retry_after_is_obeyed_and_is_no_failure(team, slack):
    slack.burst = -99
    team.insight()
    team.news(failing=True)
    (waiting,) = team.served.rows(status="waiting")
    assert (waiting.failures, slack.calls) == (0, ["chat.postMessage"])
    assert waiting.at > time.time() + 50


def test_nothing_is_lost_or_doubled_when_a_third_of_calls_fail(team, slack):
    dice = random.Random(1)
    slack.fail = lambda method: dice.choice(["429", "500", "lost", *[None] * 6])

    def settle():
        team.news(ahead=1000, failing=True)
        while team.served.rows(status="waiting"):
            team.work(ahead=2000, failing=True)

    entries = [
        team.insight(f"broken-{n}", spells=(Spell(ago(seconds=0), culprit=CULPRIT),)) for n in range(4)
    ]
    settle()
    for each in entries:
        team.end(each)
    settle()
    assert len(slack.messages) == 4 * 3
    assert all(each.shown.startswith("✅") for each in slack.messages if not each.thread_ts)


def test_a_log_can_neither_ping_nor_link_nor_overflow(team):
    text = HOSTILE * 500
    evidence = (Evidence(text, "https://example.com/a|b><!here>"),) * 9
    team.insight(title=text, cause=text, next_step=text, evidence=evidence, owners=(text,))
    (card,) = team.news()
    assert not card.pings
    assert set(re.findall("<[^>]*>", card.shown + card.text)) == {
        "<https://example.com/a%7Cb%3E%3C%21here%3E|log>"
    }
    assert not any(each in card.shown + card.text for each in (TOKEN, "```", "\x1b"))


PIECES = [
    *HOSTILE.split(),
    "\n",
    "\n\n",
    "- ",
    "# ",
    "|a|b|\n|-|-|\n",
    "[x](<y>)",
    "![i](j)",
    "&#60;",
    "`",
    "😀" * 900,
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join), st.integers(2, 40))
def test_any_markdown_stays_text_within_the_limits(text, limit):
    for block in Message("Title", tuple(from_markdown(text))).as_arguments()["blocks"]:
        shown = block["text"]["text"]
        assert 0 < len(shown.encode("utf-16-le")) <= 6000
        assert not re.search("[<>]|&(?!amp;|lt;|gt;)", shown)
    assert len(cut := escape(text, limit)) <= limit
    assert not re.search("[<>]|&(?!amp;|lt;|gt;)", cut)


def test_endless_emphasis_is_shown_as_it_is():
    (shown,) = from_markdown("*a " * 1100 + "<b>" + " a*" * 1100)
    assert shown.startswith("*a *a ")


def test_an_agent_posts_once_and_only_where_its_repository_is_routed(team, slack):
    routes = "{id: C0CI, repos: acme/shop}, {id: C0WEB, name: web, repos: acme/shop, paths: web/}"
    team.route(f"channels: [{routes}, {{id: C0X, repos: acme/x}}]", "C0WEB", "C0X")
    notes = "## New\n- **Totals**, see [docs](https://example.com/x)\n\n" + ("\n\n" + "word " * 320) * 12

    def post(channel=None):
        return post_for_agent(team.service, team.shop, "notes/1", "Release notes", notes, channel)

    assert [post(), post(), post("#web")] == [[CI], [CI], ["C0WEB"]]
    with pytest.raises(Refused, match="gives acme/shop no channel C0X"):
        post("C0X")
    first, _ = slack.messages
    assert first.shown.startswith("*Release notes*\n\n*New*\n• *Totals*, see docs (https://example.com/x)")
