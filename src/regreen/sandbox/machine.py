"""What a back end provides: an isolated place where the guest program answers requests."""

import random
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BufferedIOBase
from typing import IO, Protocol, cast

from regreen.logs.redact import redact
from regreen.sandbox.guest.wire import CHUNK, Wire, in_background
from regreen.sandbox.protocol import SandboxError

# Unbuffered, so that nothing after the program is swallowed.
_BOOT = "import os\ns=b''\nwhile len(s)<{0}: s+=os.read(0,{0}-len(s)) or os._exit(1)\nexec(s)"
_MOST_REPLY = 16 << 30


class Link(Protocol):
    def exchange(self, request: Sequence[IO[bytes]], reply: IO[bytes], seconds: float) -> None: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Machine:
    link: Link
    user: int
    """Whom the guest becomes if it starts as root."""
    env: Mapping[str, str]
    identity: str
    """Changes when the toolchains do."""
    cut_network: Callable[[], None] | None = None
    """Given by a machine that has a proxy of its own in place of ours."""
    forwarded_ports: Mapping[int, int] = field(default_factory=dict)
    start_services: Callable[[], None] = lambda: None
    pause_services: Callable[[bool], None] = lambda paused: None


class Piped:
    """A guest at the other end of a command's standard streams. It ends when they close, as at `kill -9`."""

    def __init__(
        self,
        command: Sequence[str],
        program: bytes,
        env: Mapping[str, str] | None,
        serve: Callable[[socket.socket], None],
        kill: Callable[[int], object],
    ) -> None:
        """`command` ends with a Python interpreter."""
        self._kill = kill
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [*command, "-I", "-S", "-B", "-X", "utf8", "-c", _BOOT.format(len(program))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=env,
            cwd="/",
            start_new_session=True,
            pipesize=CHUNK,  # Holds the whole program, so that the caller works on while the guest starts.
        )
        self._output = cast(BufferedIOBase, self._process.stdout)
        self._input = cast(BufferedIOBase, self._process.stdin)
        with suppress(BrokenPipeError):
            self._input.write(program)
            self._input.flush()
        self._wire = Wire(self._output, self._input, 0)
        self._listening = in_background(self._wire.listen, serve)

    def exchange(self, request: Sequence[IO[bytes]], reply: IO[bytes], seconds: float) -> None:
        near, far = socket.socketpair()
        self._wire.carry(far)
        with near:
            near.settimeout(seconds)
            try:
                for part in request:
                    while data := part.read(CHUNK):
                        near.sendall(data)
                near.shutdown(socket.SHUT_WR)
                while data := near.recv(CHUNK):
                    reply.write(data)
                    if reply.tell() > _MOST_REPLY:
                        raise SandboxError(f"The sandbox sent more than {_MOST_REPLY >> 30} GB of files.")
            except TimeoutError:
                raise SandboxError(f"The sandbox did not answer for {seconds:.0f} seconds.") from None
            except ConnectionError:
                pass
        if not reply.tell():
            raise SandboxError(f"The sandbox has stopped: {self._last_words()}")

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        if self._errors.closed:
            return "it was destroyed."
        self._errors.seek(0)
        return last_line(self._errors.read(1 << 16).decode(errors="replace"))

    def close(self) -> None:
        closing = in_background(self._close_input)
        try:
            self._listening.join(10)
            self._process.wait(0 if self._listening.is_alive() else 30)
        except subprocess.TimeoutExpired:
            self._kill(self._process.pid)
            self._process.kill()
            self._process.wait()
        closing.join()
        self._listening.join()
        self._output.close()
        self._errors.close()

    def _close_input(self) -> None:
        with suppress(OSError):
            self._input.close()


def last_line(errors: str) -> str:
    return redact((errors.strip().splitlines() or ["it gave no reason."])[-1][:500])


def failure_of(program: str, arguments: Sequence[str]) -> str | None:
    """Why a program cannot do this, or None if it can."""
    if not (path := shutil.which(program)):
        return "it is not installed"
    try:
        done = subprocess.run([path, *arguments], capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return last_line(done.stderr.decode(errors="replace")).rstrip(".") if done.returncode else None


def spare_user() -> int:
    """From a range that neither people nor systemd use. Sandboxes that share an id share a process limit."""
    return random.randrange(60600, 61100)
