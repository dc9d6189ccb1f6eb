"""The methods of the Web API that regreen calls, with their documented limits and errors."""

import json
import math
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

BOT, BOT_TOKEN, APP_TOKEN = "U0REGREEN", "xoxb-for-tests", "xapp-for-tests"
_SCOPES = {"chat": "chat:write", "conversations": "channels:history"}
_FAILURES = {
    "429": (429, {"ok": False, "error": "ratelimited"}, {"Retry-After": "1"}),
    "500": (500, "<html>Server Error</html>", {}),
}


class No(Exception):
    """`ok: false`."""


@dataclass
class Message:
    channel: str
    text: str
    blocks: list = field(default_factory=list)
    thread_ts: str | None = None
    user: str = BOT
    metadata: dict | None = None
    broadcast: bool = False
    ts: str = ""
    edits: int = 0
    envelopes: list = field(default_factory=list)

    @property
    def key(self):
        return self.metadata and self.metadata["event_payload"].get("key")

    @property
    def shown(self):
        return "\n".join(each["text"] for each in _texts(self.blocks)) or self.text

    @property
    def pings(self):
        """Whom Slack would alert."""
        loose = "\n".join(each["text"] for each in _texts(self.blocks) if not each.get("verbatim"))
        named = re.findall(r"<[@!]([^>|]+)", f"{self.text}\n{self.shown}")
        return {*named, *re.findall(r"@(here|channel|everyone)", loose)}


class WebAPI:
    def __init__(self):
        self.everything, self.whispers, self.calls, self.broken = [], [], [], []
        self.scopes = {"chat:write", "app_mentions:read", "channels:history", "groups:history"}
        self.fail = lambda method: None
        """Returns None, "429", "500", "lost" (done, and no reply is sent), or an error's name."""
        self.burst = 30
        """How many posts a channel takes at once. After that, one a second."""
        self.page = 200
        self._members, self._spent, self._lock = {}, {}, threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/api/"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def channel(self, id, *, member=True):
        self._members[id] = member
        return id

    @property
    def messages(self):
        """The app's."""
        return [each for each in self.everything if each.user == BOT]

    def doubled(self):
        return [key for key, count in Counter((m.channel, m.key) for m in self.messages).items() if count > 1]

    def fail_once(self, method, how):
        left = [how]
        self.fail = lambda called: left.pop() if left and called == method else None

    def store(self, message):
        with self._lock:
            last = float(self.everything[-1].ts) if self.everything else 0
            message.ts = f"{max(time.time(), last + 1e-5):.6f}"
            self.everything.append(message)
        return message

    def answer(self, method, token, arguments):
        """Status, body and headers, or None for no reply."""
        with self._lock:
            self.calls.append(method)
            if (failure := self.fail(method)) in _FAILURES:
                return _FAILURES[failure]
            if method == "chat.postMessage" and (wait := self._wait(arguments.get("channel"))):
                return *_FAILURES["429"][:2], {"Retry-After": str(wait)}
            try:
                if failure and failure != "lost":
                    raise No(failure)
                body = {"ok": True} | self._allowed(method, token)(**arguments)
            except No as error:
                body = {"ok": False, "error": str(error)}
        return None if failure == "lost" else (200, body, {"x-oauth-scopes": ",".join(self.scopes)})

    def _wait(self, channel):
        until = max(self._spent.get(channel, 0), now := time.monotonic()) + 1
        if until - now > self.burst + 1e-6:
            return math.ceil(until - now - self.burst)
        self._spent[channel] = until
        return 0

    def _allowed(self, method, token):
        if token not in (BOT_TOKEN, APP_TOKEN):
            raise No("invalid_auth")
        if (token == APP_TOKEN) != method.startswith("apps."):
            raise No("not_allowed_token_type")
        if (scope := _SCOPES.get(method.partition(".")[0])) and scope not in self.scopes:
            raise No("missing_scope")
        return getattr(self, "_" + method.replace(".", "_").lower())

    def _in(self, channel):
        if not self._members.get(channel):
            raise No("not_in_channel" if channel in self._members else "channel_not_found")
        return [each for each in self.everything if each.channel == channel]

    def _auth_test(self):
        return {"team": "Acme", "team_id": "T0ACME", "user": "regreen", "user_id": BOT, "bot_id": "B0REGREEN"}

    def _apps_connections_open(self):
        return {"url": self.sockets.address()}

    def _chat_postmessage(self, channel, text="", blocks=(), thread_ts=None, metadata=None, **options):
        known = self._in(channel)
        self._check(text, blocks)
        if options.get("unfurl_links") is not False or options.get("unfurl_media") is not False:
            self.broken.append("a link could unfurl")
        if thread_ts and not any(each.ts == thread_ts and not each.thread_ts for each in known):
            self.broken.append(f"{thread_ts} is not the head of a thread")
        if metadata and not re.fullmatch(r"[\w-]+", metadata["event_type"]):
            metadata = None
        message = Message(
            channel, text, blocks, thread_ts, BOT, metadata, options.get("reply_broadcast", False)
        )
        return {"channel": channel, "ts": self.store(message).ts}

    def _chat_update(self, channel, ts, text="", blocks=(), **_):
        if not (message := next((each for each in self._in(channel) if each.ts == ts), None)):
            raise No("message_not_found")
        if message.user != BOT:
            raise No("cant_update_message")
        self._check(text, blocks)
        message.text, message.blocks, message.edits = text, blocks, message.edits + 1
        return {"channel": channel, "ts": ts}

    def _chat_postephemeral(self, channel, user, text, thread_ts=None):
        self._in(channel)
        self.whispers.append(Message(channel, text, thread_ts=thread_ts, user=user))
        return {}

    def _conversations_history(self, channel, **paging):
        shown = [each for each in self._in(channel) if not each.thread_ts or each.broadcast]
        return self._paged(shown[::-1], **paging)

    def _conversations_replies(self, channel, ts, **paging):
        if not (thread := [each for each in self._in(channel) if ts in (each.ts, each.thread_ts)]):
            raise No("thread_not_found")
        return self._paged(thread, **paging)

    def _paged(self, messages, oldest=0, limit=100, cursor=0, include_all_metadata="0"):
        rest = [each for each in messages if float(each.ts) > float(oldest)][int(cursor) :]
        size = min(int(limit), self.page)
        listed = [
            {"ts": each.ts, "user": each.user, "text": each.text}
            | ({"metadata": each.metadata} if each.metadata and include_all_metadata in ("1", "true") else {})
            for each in rest[:size]
        ]
        more = {"response_metadata": {"next_cursor": str(int(cursor) + size)}} if rest[size:] else {}
        return {"messages": listed, "has_more": bool(more)} | more

    def _check(self, text, blocks):
        parts = {kind: [each for each in blocks if each["type"] == kind] for kind in ("actions", "context")}
        buttons = [each for block in parts["actions"] for each in block["elements"]]
        rules = {
            "it needs text, of up to 40,000 characters": 0 < len(text) <= 40_000,
            "a message holds 50 blocks": len(blocks) <= 50,
            "a text holds 1 to 3,000 characters": all(
                0 < len(each["text"]) <= 3000 for each in _texts(blocks)
            ),
            "a context holds 10 elements": all(0 < len(each["elements"]) <= 10 for each in parts["context"]),
            "actions hold 25 elements": all(0 < len(each["elements"]) <= 25 for each in parts["actions"]),
            "a label holds 75 characters": all(0 < len(each["text"]["text"]) <= 75 for each in buttons),
            "action ids differ": len({each["action_id"] for each in buttons}) == len(buttons),
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            self.broken += broken
            raise No("invalid_blocks")


def _texts(blocks):
    for block in blocks:
        yield from {"section": [block.get("text")], "context": block.get("elements")}.get(block["type"], ())


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        is_json = "json" in self.headers.get("content-type", "")
        arguments = dict(parse_qsl(url.query)) | (
            json.loads(body or "{}") if is_json else dict(parse_qsl(body))
        )
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        if not (answer := self.server.api.answer(url.path.removeprefix("/api/"), token, arguments)):
            return
        status, reply, headers = answer
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        for name, value in (
            {"content-type": "application/json", "content-length": len(content)} | headers
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
