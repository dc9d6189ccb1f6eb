"""A Slack workspace on loopback: the Web API over HTTP, and Socket Mode over a WebSocket.

It follows Slack's documentation, and has never been compared with Slack itself.
"""

import itertools
import os
import time

import pytest

from tests.fake_slack.sockets import Sockets
from tests.fake_slack.web import APP_TOKEN, BOT, BOT_TOKEN, Message, WebAPI

__all__ = ["BOT", "FakeSlack", "slack"]


class FakeSlack(WebAPI):
    def __init__(self):
        self.sockets = Sockets()
        self._events = itertools.count(1)
        super().__init__()
        self.env = {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "REGREEN_SLACK_API_URL": self.url,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sockets.close()
        self.close()

    def say(self, channel, text, *, thread=None, user="U0ALICE", **more):
        """A person writes. Returns the message, whose `envelopes` went to the app."""
        message = self.store(Message(channel, text, thread_ts=thread, user=user))
        event = {"channel": channel, "user": user, "text": text, "ts": message.ts} | more
        event |= {"thread_ts": thread} if thread else {}
        kinds = ["message", *["app_mention"] * (f"<@{BOT}>" in text)]
        message.envelopes = [self.event(event | {"type": kind}) for kind in kinds]
        return message

    def mention(self, channel, text, **options):
        return self.say(channel, f"<@{BOT}> {text}", **options)

    def event(self, event):
        payload = {"type": "event_callback", "team_id": "T0ACME", "event_id": f"Ev{next(self._events):06}"}
        return self.sockets.deliver("events_api", payload | {"event": event})

    def press(self, message, label, user="U0ALICE"):
        buttons = [
            each for block in message.blocks if block["type"] == "actions" for each in block["elements"]
        ]
        (button,) = [each for each in buttons if each["text"]["text"] == label]
        payload = {
            "type": "block_actions",
            "team": {"id": "T0ACME"},
            "user": {"id": user},
            "channel": {"id": message.channel},
            "container": {"type": "message", "channel_id": message.channel, "message_ts": message.ts},
            "actions": [button | {"block_id": "b1", "action_ts": f"{time.time():.6f}"}],
        }
        return self.sockets.deliver("interactive", payload)


@pytest.fixture
def slack(monkeypatch):
    """It fails a test in which the app broke one of Slack's rules."""
    with FakeSlack() as fake:
        # The SDK would send even loopback requests through a proxy.
        for name in [
            name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("SLACK_")
        ]:
            monkeypatch.delenv(name)
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        yield fake
    assert not fake.broken
