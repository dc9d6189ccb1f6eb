import re

import pytest
import yaml

from regreen.errors import RegreenError
from regreen.service.slack.listening import listen
from regreen.service.slack.routes import read_routes
from regreen.service.slack.setup import check, manifest
from regreen.settings import Settings


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("channels:\n  - id: '#ci'\n    repos: a/b", ":2: channels.id must look like 'C0123ABCDEF'"),
        (
            "channels:\n  - id: C0CI\n    repo: a/b",
            ":3: unknown key 'repo' in channels. Did you mean 'repos'?",
        ),
        ("channels:\n  - id: C0CI\n", ":2: channels.repos is missing"),
        ("channels:\n  - id: C0CI\n    repos:\n      - shop", ":4: write a repository as OWNER/NAME"),
        ("channels:\n  - id: C0CI\n    repos: a/b, a/c", ":3: write a repository as OWNER/NAME"),
        ("channels:\n  - id: C0CI\n    repos: a/b\n    owners: @a/team", ":4: this is not valid YAML"),
        ("channels: C0CI", ":1: channels must be a list"),
        ("people:\n  alice: U0A1\n  bob: '@bob'", ":3: people.bob must look like 'U0123ABCDEF'"),
        ("- C0CI", ":1: it must begin with `channels:`"),
        ("#" * 70_000, ":1: it is larger than 64 KB"),
    ],
    ids=range(10),
)
def test_a_wrong_routing_file_is_refused_at_its_line(tmp_path, text, said):
    (tmp_path / "slack.yml").write_text(text)
    with pytest.raises(RegreenError, match=re.escape(f"slack.yml{said}")):
        read_routes(Settings(home=tmp_path))


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("SLACK_BOT_TOKEN", "", "Set SLACK_BOT_TOKEN to"),
        ("SLACK_APP_TOKEN", "xoxb-swapped", "It begins with xapp-"),
        ("REGREEN_SLACK_API_URL", "127.0.0.1", "must begin with https://"),
        ("REGREEN_SLACK_ROUTES", "no-such-routes.yml", "Cannot read the Slack routing file"),
    ],
)
def test_wrong_settings_stop_the_start(team, slack, monkeypatch, name, value, said):
    monkeypatch.setenv(name, value)
    with pytest.raises(RegreenError, match=said), listen(team.service):
        pass
    assert slack.calls == []


def test_without_tokens_slack_is_left_alone(team, slack, monkeypatch):
    monkeypatch.delenv("SLACK_BOT_TOKEN")
    monkeypatch.delenv("SLACK_APP_TOKEN")
    team.insight()
    with listen(team.service):
        team.served.tick("slack_sweep")
        team.news()
    assert (slack.calls, check(team.service.settings)) == ([], [])


def test_the_check_says_what_to_mend(team, slack, monkeypatch):
    def faults():
        return [
            f"{each.name}: {each.detail} {each.mend}" for each in check(team.service.settings) if not each.ok
        ]

    slack.scopes = set(yaml.safe_load(manifest())["oauth_config"]["scopes"]["bot"])
    assert faults() == []
    slack.channel("C0CI", member=False)
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-wrong")
    app, channel = faults()
    assert re.match("Slack app token: .* invalid_auth. Copy the token again", app)
    assert re.match("Slack channel C0CI: .* not_in_channel. Type `/invite @regreen`", channel)
    slack.scopes.remove("chat:write")
    team.route("")
    bot, routing = faults()
    assert "It lacks chat:write" in bot
    assert "names no channel" in routing
    assert slack.messages == []
