"""The sandbox's first process. A request is a line of JSON and then content; a reply, content and then JSON.

Commands can neither signal the first process nor, as it is not dumpable, look into it, so they cannot
forge a result. It ends with its standard input, and the kernel then ends all the others.
"""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from io import BufferedIOBase

from regreen.sandbox.guest import commands, files
from regreen.sandbox.guest.wire import CHUNK, TRAILER, Wire, in_background, splice

_SET_DUMPABLE = 4
_KEYCTL = {"x86_64": 250, "aarch64": 219}
_JOIN_NEW_KEYRING = 1
_wire: Wire


def main() -> None:
    global _wire
    os.umask(0o022)
    if sys.argv[1:]:  # Where there is no pipe, each request is a file and has a process of its own.
        with open(sys.argv[1], "rb") as request, open(sys.argv[2], "wb") as reply:
            os.unlink(sys.argv[1])
            os.dup2(os.open(os.devnull, os.O_RDWR), 0)
            return _answer(request, reply)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with open(os.dup(0), "rb") as reader, open(os.dup(1), "wb") as writer:
        for stream in (0, 1):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        _wire = Wire(reader, writer, 1)
        _wire.listen(_serve)
        os._exit(0)


def _serve(connection: socket.socket) -> None:
    with connection, connection.makefile("rb") as request, connection.makefile("wb") as reply:
        _answer(request, reply)


def _answer(content: BufferedIOBase, reply: BufferedIOBase) -> None:
    request = json.loads(content.readline())
    actions: dict[str, Callable[..., object]] = {
        "prepare": _prepare,
        "listen": _listen,
        "run": lambda root, cwd, **rest: commands.run(reply, folder=files.inside(root, cwd), **rest),
        "read": lambda **arguments: files.read(reply, **arguments),
        "write": lambda **arguments: files.write(content, **arguments),
        "remove": files.remove,
        "unpack": lambda **arguments: files.unpack(content, **arguments),
        "pack": lambda **arguments: files.pack(reply, **arguments),
        "survey": lambda **arguments: reply.write(json.dumps(files.survey(**arguments)).encode()),
        "processes": _processes,
    }
    try:
        if request["action"] != "prepare":
            _become(request["user"])
        outcome = {"value": actions[request["action"]](**request["arguments"])}
    except Exception as error:
        outcome = {"error": str(getattr(error, "strerror", None) or error)[:300]}
    while content.read(CHUNK):
        pass
    reply.write(json.dumps(outcome).encode().ljust(TRAILER))


def _prepare(user: int, folders: list[str], home: str) -> None:
    import ctypes

    libc = ctypes.CDLL(None)
    if os.getuid() == 0:
        for folder in folders:
            os.makedirs(folder, exist_ok=True)
            os.chown(folder, user, user)
        for table, row in (("passwd", f"{user}:{user}::{home}:/bin/sh"), ("group", f"{user}:")):
            with suppress(OSError), open(f"/etc/{table}", "a") as file:
                file.write(f"sandbox:x:{row}\n")
    # The kernel's keyring is inherited across namespaces, and may hold the user's tickets.
    if keyctl := _KEYCTL.get(os.uname().machine):
        libc.syscall(keyctl, _JOIN_NEW_KEYRING, None)
    # If memory runs out before the limit is noticed, the kernel should pick on the sandbox.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")
    _become(user)
    libc.prctl(_SET_DUMPABLE, 0, 0, 0, 0)


def _become(user: int) -> None:
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)


def _processes() -> int:
    commands.reap()
    return len(commands.others())


def _listen(port: int, to_port: int | None) -> None:
    """Pass connections on to another port, or else out to the proxy."""
    in_background(_accept, socket.create_server(("127.0.0.1", port), backlog=256), to_port)


def _accept(listener: socket.socket, to_port: int | None) -> None:
    while True:
        with suppress(OSError, RuntimeError):
            connection = listener.accept()[0]
            if to_port:
                in_background(_forward, connection, to_port)
            else:
                _wire.carry(connection)


def _forward(client: socket.socket, port: int) -> None:
    with client, suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
        splice(client, server)
