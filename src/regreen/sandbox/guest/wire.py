"""Many connections over one pair of pipes, the only way into a sandbox or out. Both ends run this."""

from __future__ import annotations

import itertools
import queue
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from io import BufferedIOBase

CHUNK = 1 << 18
TRAILER = 4096
"""A reply ends with this many bytes of JSON, because how it went is known only after its content."""

_HEAD = struct.Struct("!BII")
_OPEN, _BYTES, _TAKEN, _RESET = range(4)
_WINDOW = 4
_MOST_STREAMS = 512


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def hang_up(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    with suppress(OSError):
        connection.shutdown(how)


def _pour(source: socket.socket, target: socket.socket) -> None:
    try:
        while data := source.recv(CHUNK):
            target.sendall(data)
        hang_up(target, socket.SHUT_WR)
    except OSError:
        hang_up(source)
        hang_up(target)


def splice(one: socket.socket, other: socket.socket) -> None:
    back = in_background(_pour, other, one)
    _pour(one, other)
    back.join()


class _Stream:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # Without a window, one reader that stalls would hold up every stream, or fill the memory.
        self.window = threading.Semaphore(_WINDOW)
        self.is_abandoned = False


class Wire:
    def __init__(self, reader: BufferedIOBase, writer: BufferedIOBase, first_number: int) -> None:
        """One end numbers its streams from 0 and the other from 1."""
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count(first_number, 2)
        self._streams: dict[int, _Stream] = {}
        self._writing = threading.Lock()
        self._ended = False

    def carry(self, connection: socket.socket) -> None:
        """Join a connection to a new one at the other end, and close it when they are done."""
        number = next(self._numbers)
        stream = self._streams[number] = _Stream(connection)
        self._send(_OPEN, number)
        in_background(self._pump, number, stream)
        if self._ended:
            self._abandon(stream)

    def listen(self, serve: Callable[[socket.socket], None]) -> None:
        """Serve each connection that the other end opens in a thread of its own, until the pipe closes."""
        try:
            while len(head := self._reader.read(_HEAD.size)) == _HEAD.size:
                kind, number, size = _HEAD.unpack(head)
                if size > CHUNK or kind > _RESET:
                    break
                self._receive(kind, number, self._reader.read(size), serve)
        finally:
            self._ended = True
            for stream in list(self._streams.values()):
                self._abandon(stream)

    def _receive(self, kind: int, number: int, data: bytes, serve: Callable[[socket.socket], None]) -> None:
        stream = self._streams.get(number)
        if stream is None:
            if kind == _OPEN and len(self._streams) < _MOST_STREAMS:
                near, far = socket.socketpair()
                stream = self._streams[number] = _Stream(far)
                in_background(self._pump, number, stream)
                in_background(serve, near)
            elif kind == _OPEN:
                self._send(_RESET, number)
        elif kind == _TAKEN:
            stream.window.release()
        elif kind == _BYTES and stream.inbox.qsize() <= _WINDOW:
            stream.inbox.put(data)
        else:
            self._abandon(stream)

    def _abandon(self, stream: _Stream) -> None:
        hang_up(stream.connection)
        stream.inbox.put(b"")
        stream.is_abandoned = True
        stream.window.release()

    def _pump(self, number: int, stream: _Stream) -> None:
        delivery = in_background(self._deliver, number, stream)
        with suppress(OSError):
            while not stream.is_abandoned and (data := stream.connection.recv(CHUNK)):
                stream.window.acquire()
                self._send(_BYTES, number, data)
        self._send(_BYTES, number)
        delivery.join()
        del self._streams[number]
        stream.connection.close()

    def _deliver(self, number: int, stream: _Stream) -> None:
        try:
            while data := stream.inbox.get():
                stream.connection.sendall(data)
                self._send(_TAKEN, number)
        except OSError:
            self._send(_RESET, number)
            self._abandon(stream)
        hang_up(stream.connection, socket.SHUT_WR)

    def _send(self, kind: int, number: int, data: bytes = b"") -> None:
        # A pipe that has closed shows in `listen`.
        with self._writing, suppress(OSError, ValueError):
            self._writer.write(_HEAD.pack(kind, number, len(data)) + data)
            self._writer.flush()
