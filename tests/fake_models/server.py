"""Routes a request to its protocol, plays the script, and bills as a provider would."""

import hashlib
import itertools
import json
import math
import threading

from tests.fake_github.loopback import Response, Server
from tests.fake_models import anthropic, chat, gemini, responses
from tests.fake_models.script import Broken, Call, Fail, Hold, Say, Usage

KEY = "key-of-the-stand-in"
_THINKING_TOKENS = 20
_LEAST_CACHED = 1024
_JSON = {"content-type": "application/json"}
_STOPS = ("cut_off", "refused", "paused", "malformed")


class FakeModels:
    def __init__(self):
        self.requests = []
        self.violations = []
        self.routes = {
            "/v1/messages": anthropic,
            "/v1/responses": responses,
            "/v1/chat/completions": chat,
            ":generateContent": gemini,
        }
        self.bytes_per_token = 4
        self.always_stream = False
        """Answer Anthropic's route with events, even when JSON was asked for."""
        self._scripts, self._holds, self._cached = {}, [], set()
        self._lock, self._numbers = threading.RLock(), itertools.count(1)
        self._server = Server(self._serve)
        self.url = self._server.url
        self.env = self.variables("anthropic")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for hold in self._holds:
            hold.release()
        self._server.close()

    def variables(self, *providers):
        """The environment that sends these providers here."""
        known = {
            "anthropic": {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.url},
            "openai": {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{self.url}/v1"},
            "gemini": {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.url},
            "local": {"REGREEN_LOCAL_API_KEY": KEY, "REGREEN_LOCAL_BASE_URL": f"{self.url}/v1"},
        }
        return {name: value for provider in providers for name, value in known[provider].items()}

    def script(self, *turns, model="", repeat=False):
        """Replace the script of the models whose id contains `model`. The longest such name wins.

        A turn is text, a `Call`, a list of calls, a `Say`, `Fail` or `Hold`, or a function from `Seen` to one
        of those. With `repeat`, the last turn answers for ever.
        """
        with self._lock:
            self._scripts[model] = itertools.chain(turns, itertools.repeat(turns[-1]) if repeat else ())

    def _serve(self, request):
        api = next((api for ending, api in self.routes.items() if request.path.endswith(ending)), None)
        if api is None:
            return Response(404, b"Not Found")
        header = "x-goog-api-key" if api is gemini else "authorization"
        if (key := request.headers.get(header, "").removeprefix("Bearer ")) != KEY:
            return _error(api, Fail("bad_key"), key=key)
        try:
            seen = api.read(json.loads(request.body), request.path)
            if seen.body.get("stream") and api is not anthropic:
                raise Broken("The stand-in streams only Anthropic's protocol")
            return self._play(api, seen, self._next_turn(seen))
        except Exception as error:  # A script's own failed assertion must reach the test too.
            self.violations.append(str(error) if isinstance(error, Broken) else repr(error))
            body = api.error("rejected", api.ERRORS["rejected"][1], self.violations[-1])
            return Response(400, json.dumps(body).encode(), _JSON)

    def _next_turn(self, seen):
        with self._lock:
            self.requests.append(seen)
            name = max((name for name in self._scripts if name in seen.model), key=len, default=None)
            turn = next(self._scripts.get(name, iter(())), None)
        while callable(turn) or isinstance(turn, Hold):
            turn = self._wait(turn, seen) if isinstance(turn, Hold) else turn(seen)
        if turn is None:
            raise Broken(f"The script has no turn left for {seen.model}")
        return turn

    def _wait(self, hold, seen):
        self._holds.append(hold)
        hold.arrived.set()
        hold.released.wait()
        return hold.turn

    def _play(self, api, seen, turn):
        if isinstance(turn, Fail) and turn.kind in api.ERRORS:
            return _error(api, turn, model=seen.model, key=KEY)
        say = self._bill(seen, _as_say(turn, seen))
        reply = api.answer(seen, say, next(self._numbers))
        if turn == Fail("garbage"):
            return Response(200, b"<html>Welcome to the proxy</html>", {"content-type": "text/html"})
        if api is anthropic and (seen.body.get("stream") or self.always_stream):
            events = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in api.events(reply))
            body, headers = "".join(events), {"content-type": "text/event-stream"}
        else:
            body, headers = json.dumps(reply), _JSON
        return Response(200, body.encode(), headers, cut_short=turn == Fail("unreachable"))

    def _bill(self, seen, say):
        written = say.text + "".join(call.name + call.json for call in say.calls)
        wanted = say.output_tokens or _THINKING_TOKENS + self._tokens(written)
        prefix, total, prefixes = hashlib.sha256(seen.model.encode()), 0, []
        for block in seen.blocks:
            prefix.update(f"{block.role}\0{block.text}\0".encode())
            total += self._tokens(block.text) + 3
            # Anthropic caches only up to a marked block. The others need no marks.
            prefixes.append((prefix.digest(), total, block.cache_point or seen.protocol != "anthropic"))
        marked = {digest: size for digest, size, point in prefixes if point and size >= _LEAST_CACHED}
        reach = max(marked.values(), default=0)
        with self._lock:
            read = max((n for digest, n, _ in prefixes if digest in self._cached and n <= reach), default=0)
            self._cached.update(marked)
        write = reach - read if seen.protocol in ("anthropic", "responses") else 0
        seen.usage = Usage(total, min(wanted, seen.max_output), read, write)
        return Say(say.text, *say.calls, stop="cut_off") if wanted > seen.max_output else say

    def _tokens(self, text):
        return math.ceil(len(text.encode(errors="replace")) / self.bytes_per_token)


def _as_say(turn, seen):
    if isinstance(turn, Fail):
        if turn.kind not in (*_STOPS, "garbage", "empty", "unreachable"):
            raise Broken(f"{seen.protocol} has no fault called {turn.kind}")
        # A spoilt reply comes with a call that must not be run.
        calls = [Call(name) for name in seen.tools[:1] if turn.kind in ("cut_off", "malformed")]
        tokens = seen.max_output if turn.kind == "cut_off" else None
        return Say("", *calls, output_tokens=tokens, stop=str(turn.kind) if turn.kind in _STOPS else None)
    if isinstance(turn, Call | list | tuple):
        return Say("", *([turn] if isinstance(turn, Call) else turn))
    return Say(turn) if isinstance(turn, str) else turn


def _error(api, fail, **facts):
    status, code, message = api.ERRORS[fail.kind]
    body = api.error(fail.kind, code, message.format(**facts))
    headers = {} if fail.retry_after is None else {"retry-after": fail.retry_after}
    if api is gemini and headers:
        delay = f"{headers.pop('retry-after')}s"
        body["error"]["details"] = [
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
        ]
    return Response(status, json.dumps(body).encode(), _JSON | headers)
