"""The socket through which commands use an embedded engine that a server holds. A connection is one turn."""

import json
import os
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from regreen.errors import RegreenError, StoreError
from regreen.history.engine import Engine, EngineError, Options

SOCKET = "engine.sock"
SILENCE_SECONDS = 30.0
"""After which a guest loses its turn: a suspended command must not stop the server."""
_LONGEST_ADDRESS = 100
_TURN, _READ = b"turn", b"read"
_DONE, _ENGINE_ERROR, _ERROR = b"done", b"engine", b"error"


class _Wire:
    """Messages of bytes, each behind its length."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._file = connection.makefile("rwb")

    def send(self, messages: Iterable[bytes]) -> None:
        for message in messages:
            self._file.write(len(message).to_bytes(8))
            self._file.write(message)
        self._file.flush()

    def receive(self) -> bytes:
        return self._read(int.from_bytes(self._read(8)))

    def close(self) -> None:
        with self._connection, suppress(OSError):
            self._file.close()

    def _read(self, size: int) -> bytes:
        try:
            data = self._file.read(size)
        except OSError:
            raise EOFError from None
        if len(data) < size:
            raise EOFError
        return data


class Guest:
    def __init__(self, wire: _Wire, folder: Path) -> None:
        self._wire, self._folder = wire, folder

    @classmethod
    def knock(cls, folder: Path) -> "Guest | None":
        """None when no server listens, as after one was killed and left its socket behind."""
        if not (folder / SOCKET).exists():
            return None
        with socket.socket(socket.AF_UNIX) as connection, _address(folder) as address:
            try:
                connection.connect(address)
            except (ConnectionError, FileNotFoundError):
                return None
            return cls(_Wire(connection.dup()), folder)

    def enter(self, *, only_reads: bool) -> bool:
        """Wait for the turn."""
        with suppress(OSError, EOFError):
            self._wire.send([_READ if only_reads else _TURN])
            return self._wire.receive() == _DONE
        return False

    def query(self, sql: str, options: Options, output: str) -> bytes:
        return self._ask("query", [sql, dict(options), output], ())

    def insert(self, table: str, data: Iterable[bytes], options: Options, form: str) -> None:
        self._ask("insert", [table, dict(options), form], data)

    def close(self) -> None:
        self._wire.close()

    def _ask(self, verb: str, arguments: list[object], data: Iterable[bytes]) -> bytes:
        try:
            self._wire.send([json.dumps([verb, *arguments]).encode()])
            self._wire.send(filter(None, data))
            self._wire.send([b""])
            outcome, answer = self._wire.receive(), self._wire.receive()
        except (ConnectionError, EOFError):
            raise StoreError(
                f"Lost touch with the `regreen serve` that holds {self._folder}: it stopped, or this command "
                "was suspended. What was stored is intact: run the same command again."
            ) from None
        if outcome == _ENGINE_ERROR:
            raise EngineError(answer.decode(), str(self._folder))
        if outcome == _ERROR:
            raise RegreenError(answer.decode())
        return answer


@contextmanager
def admitting(engine: Engine, folder: Path) -> Iterator[None]:
    """For the one process that holds the engine's lock."""
    stopping = threading.Event()

    def admit() -> None:
        while not stopping.is_set():
            try:
                connection, _ = listener.accept()
            except OSError:  # Out of files, for now.
                stopping.wait(0.1)
                continue
            connection.settimeout(SILENCE_SECONDS)
            threading.Thread(target=_host, args=(engine, _Wire(connection), stopping), daemon=True).start()

    with socket.socket(socket.AF_UNIX) as listener:
        (folder / SOCKET).unlink(missing_ok=True)
        with _address(folder) as address:
            listener.bind(address)
        (folder / SOCKET).chmod(0o600)
        listener.listen(128)
        door = threading.Thread(target=admit, name="guests", daemon=True)
        door.start()
        try:
            yield
        finally:
            stopping.set()
            if guest := Guest.knock(folder):  # Closing a socket does not wake the thread that waits on it.
                guest.close()
                door.join()
            (folder / SOCKET).unlink(missing_ok=True)


def _host(engine: Engine, wire: _Wire, stopping: threading.Event) -> None:
    with closing(wire), suppress(OSError, EOFError, RegreenError):
        wish = wire.receive()
        with engine.turn() if wish == _TURN else nullcontext():
            if stopping.is_set():
                return
            wire.send([_DONE])
            while True:
                wire.send(_answer(engine, wire))


def _answer(engine: Engine, wire: _Wire) -> tuple[bytes, bytes]:
    verb, subject, options, form = json.loads(wire.receive())
    # It raises if the guest dies before the end, and then nothing is inserted.
    data = iter(wire.receive, b"")
    try:
        if verb == "query":
            return _DONE, engine.query(subject, options, form)
        engine.insert(subject, data, options, form)
        return _DONE, b""
    except EngineError as error:
        return _ENGINE_ERROR, error.message.encode(errors="replace")
    except RegreenError as error:
        return _ERROR, str(error).encode(errors="replace")
    finally:
        for _ in data:
            pass


@contextmanager
def _address(folder: Path) -> Iterator[str]:
    """A socket's address holds only about a hundred bytes, so a deep folder is reached through a link."""
    if len(os.fsencode(folder / SOCKET)) <= _LONGEST_ADDRESS:
        yield str(folder / SOCKET)
        return
    with TemporaryDirectory(dir="/tmp") as short:
        Path(short, "to").symlink_to(folder)
        yield f"{short}/to/{SOCKET}"
