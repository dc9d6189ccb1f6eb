"""Socket Mode: single-use addresses, envelopes, and their acknowledgements."""

import json
import logging
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

_PATIENCE = 60


@dataclass
class Envelope:
    kind: str
    payload: dict
    attempt: int = 0
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    acknowledged: threading.Event = field(default_factory=threading.Event)

    def wait(self):
        assert self.acknowledged.wait(_PATIENCE), "the app did not acknowledge it"
        return self


class Sockets:
    def __init__(self):
        self.envelopes, self.opened = {}, 0
        self._tickets, self._connections, self._changed = set(), [], threading.Condition()
        quiet = logging.Logger("sockets", logging.CRITICAL)
        self._server = serve(
            self._talk, "127.0.0.1", 0, process_request=self._admit, logger=quiet, close_timeout=0.1
        )
        self._thread = threading.Thread(target=self._server.serve_forever, daemon=True)
        self._thread.start()

    def address(self):
        self._tickets.add(path := f"/link/?ticket={uuid.uuid4()}")
        return f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}{path}"

    def wait_for(self, opened=1):
        with self._changed:
            assert self._changed.wait_for(lambda: self.opened >= opened and self._connections, _PATIENCE)

    def deliver(self, kind, payload, attempt=0):
        """To one connection. With none, it waits for `retry`."""
        envelope = Envelope(kind, payload, attempt)
        self.envelopes[envelope.id] = envelope
        body = {
            "type": kind,
            "envelope_id": envelope.id,
            "payload": payload,
            "accepts_response_payload": False,
        }
        self._send(body | {"retry_attempt": attempt, "retry_reason": "timeout" * bool(attempt)})
        return envelope

    def retry(self, envelope):
        """The same event in a new envelope, as when an acknowledgement is late."""
        return self.deliver(envelope.kind, envelope.payload, envelope.attempt + 1)

    def recycle(self):
        self._send({"type": "disconnect", "reason": "refresh_requested"})

    def close(self):
        self._server.shutdown()
        for each in list(self._connections):
            each.close()
        self._thread.join()

    def _send(self, body):
        for connection in self._connections[-1:]:
            with suppress(ConnectionClosed):
                connection.send(json.dumps(body))

    def _admit(self, connection, request):
        if request.path not in self._tickets:
            return connection.respond(401, "unknown ticket")
        return self._tickets.discard(request.path)

    def _talk(self, connection):
        with self._changed:
            self._connections.append(connection)
            self.opened += 1
            self._changed.notify_all()
        with suppress(ConnectionClosed):
            connection.send(json.dumps({"type": "hello", "num_connections": len(self._connections)}))
            while True:
                try:
                    self.envelopes[json.loads(connection.recv(0.1))["envelope_id"]].acknowledged.set()
                except TimeoutError:
                    connection.pong()  # The SDK closes a socket only between reads, which otherwise last 3 s.
        self._connections.remove(connection)
