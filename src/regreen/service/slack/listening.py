"""Bolt in Socket Mode. A listener only stores a task, and Slack is acknowledged once that is on disk."""

import html
import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from regreen.errors import RegreenError
from regreen.providers.errors import RateLimited
from regreen.records.tasks import Task
from regreen.service.context import Service
from regreen.service.slack import api
from regreen.service.slack.routes import read_routes
from regreen.state.slack import Transcript

if TYPE_CHECKING:
    from slack_bolt import App

log = logging.getLogger("regreen.slack")

_LONGEST_QUESTION = 4000
_LONGEST_PAUSE = 300
_LOOK_SECONDS = 60
_PEOPLES_SUBTYPES = (None, "thread_broadcast", "file_share")
_ASKS = re.compile(r"\?(\s|$)|^(why|what|when|where|which|who|how|explain|show|list|tell)\b", re.I)


@contextmanager
def listen(service: Service) -> Iterator[None]:
    """Wrong settings stop the server from starting. Slack being down does not."""
    if not (api.is_set() or api.is_set(api.APP_TOKEN)):
        yield
        return
    api.client()
    read_routes(service.settings)
    if not api.is_set(api.APP_TOKEN):
        log.warning(f"{api.APP_TOKEN} is not set, so Slack is told things but its questions are not heard")
        yield
        return
    stopping = threading.Event()
    arguments = (service, api.token(api.APP_TOKEN), stopping)
    thread = threading.Thread(target=_stay_connected, args=arguments, name="slack", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(api.TIMEOUT_SECONDS)


def _stay_connected(service: Service, app_token: str, stopping: threading.Event) -> None:
    from slack_bolt.adapter.socket_mode import SocketModeHandler

    pause = 1.0
    while not stopping.is_set():
        try:
            app = build_app(service)
            url = api.call("apps.connections.open", app_token=app_token)["url"]
        except RegreenError as error:
            log.error("cannot connect to Slack, and will try again", extra={"error": str(error)})
            stopping.wait(error.seconds if isinstance(error, RateLimited) else pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            continue
        handler = SocketModeHandler(app, app_token, api.SILENT)
        handler.client.wss_uri = url
        try:
            handler.client.connect()  # From here on the SDK reconnects by itself.
            log.info("listening to Slack")
            while not stopping.wait(_LOOK_SECONDS):
                if not handler.client.is_connected():
                    log.warning("not connected to Slack, and trying again: `regreen doctor` may say why")
        finally:
            handler.client.close()


def build_app(service: Service) -> "App":
    from slack_bolt import App
    from slack_bolt.authorization import AuthorizeResult

    # Bolt's own look-up acknowledges, and so loses, an event during which it fails.
    us = AuthorizeResult.from_auth_test_response(
        auth_test_response=api.call("auth.test"), bot_token=api.token(api.BOT_TOKEN)
    )
    app = App(
        name="regreen",
        client=api.client(),
        authorize=lambda: us,
        process_before_response=True,
        logger=api.SILENT,
    )

    def hear(body: dict[str, Any]) -> None:
        service.add(*_heard(service, body, str(us.bot_user_id)))

    def thumb(body: dict[str, Any], action: dict[str, Any], ack: Callable[[], object]) -> None:
        member, place = body["user"]["id"], body["container"]
        data = {"channel": place["channel_id"], "ts": place["message_ts"], "member": member}
        data["is_up"] = action["action_id"] == "regreen_up"
        service.add(Task("slack_vote", f"{member}/{action['action_ts']}", None, data))
        ack()

    def complain(error: Exception) -> None:
        log.error("could not store an event from Slack", extra={"error": str(error)})

    app.event("app_mention")(hear)
    app.event("message")(hear)
    app.action(re.compile("^regreen_(up|down)$"))(thumb)
    app.error(complain)
    return app


def _heard(service: Service, body: dict[str, Any], us: str) -> list[Task]:
    event = body["event"]
    if event.get("bot_id") or not event.get("user") or event.get("subtype") not in _PEOPLES_SUBTYPES:
        return []
    channel, thread, text = event["channel"], event.get("thread_ts"), event.get("text") or ""
    mentioned, is_mention = set(re.findall(r"<@(\w+)", text)), event["type"] == "app_mention"
    # A mention arrives as a message too.
    if not is_mention and (
        us in mentioned or not thread or not Transcript(service.state).is_our_thread(channel, thread)
    ):
        return []
    words = _plain(re.sub(rf"<@{us}(\|[^>]*)?>[:,]?", "", text))
    data = {"channel": channel, "ts": event["ts"], "thread": thread or event["ts"], "member": event["user"]}
    # People also talk among themselves in our threads.
    data |= {"text": words, "is_question": is_mention or bool(_ASKS.search(words) and not mentioned)}
    return [Task("slack_heard", body["event_id"], None, data)]


def _plain(markup: str) -> str:
    from regreen.agent.guards.marking import harmless

    unlinked = re.sub(r"<([^<>|]*)(?:\|([^<>]*))?>", lambda found: _unlinked(*found.groups("")), markup)
    text = harmless(html.unescape(unlinked)).encode(errors="replace").decode()
    return text.strip()[:_LONGEST_QUESTION]


def _unlinked(address: str, label: str) -> str:
    """Slack makes a link of anything like a host's name, such as setup.py."""
    return label if label and address.endswith(label) else f"{label} ({address})" if label else address
