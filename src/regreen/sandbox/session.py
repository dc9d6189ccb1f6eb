"""The sandbox that callers hold, the same over every back end's machine."""

import io
import json
import os
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

from regreen.sandbox import cache, environment, trees
from regreen.sandbox.guest.wire import TRAILER
from regreen.sandbox.machine import Machine
from regreen.sandbox.protocol import HOME, WORK, Blueprint, Ran, SandboxError, SetupCache
from regreen.sandbox.proxy import Proxy

_WRITABLE = [WORK, HOME, "/tmp"]
_PATIENCE_SECONDS = 600


class Session:
    def __init__(
        self, machine: Machine, blueprint: Blueprint, plot: Path, proxy: Proxy, destroy: Callable[[], None]
    ) -> None:
        self._machine, self._blueprint, self._plot, self._proxy = machine, blueprint, plot, proxy
        self._destroy = destroy
        self._env = environment.for_commands(machine.env, os.environ)
        self._setup_env: dict[str, str] | None = {}
        self._recording: tuple[cache.Shelf, cache.Survey, trees.Fingerprints] | None = None
        self._turn = threading.Lock()
        self._is_destroyed = False
        self.restored = False

    def load(self, home: Path, setup: SetupCache | None) -> None:
        with tempfile.TemporaryFile(dir=self._plot) as archive:
            tree = trees.pack(self._blueprint.tree, archive)
            archive.seek(0)
            self._ask("prepare", "start the sandbox", user=self._machine.user, folders=_WRITABLE, home=HOME)
            self._ask("unpack", "copy the work tree in", archive, root=WORK, members=[])
        self._machine.start_services()
        for port, to_port in self._machine.forwarded_ports.items():
            self._ask("listen", f"give port {port} to its service", port=port, to_port=to_port)
        if not self._machine.cut_network:
            self._connect_to_proxy()
        # What set-up does to a service is in no file.
        if setup and not self._blueprint.services:
            rules = self._blueprint.network
            reach = [rules.hosts, rules.private_hosts, sorted(rules.credentials)]
            self._restore(cache.Shelf(home, setup, tree, [self._machine.identity, self._env, reach]), tree)

    def _connect_to_proxy(self) -> None:
        self._ask("listen", "start the proxy", port=environment.PROXY_PORT, to_port=None)
        trusted = environment.machine_certificates(os.environ)
        trusted += self._proxy.authority.certificate if self._proxy.authority else b""
        path = environment.CERTIFICATES
        self._ask("write", f"write {path}", io.BytesIO(trusted), root="/tmp", path=path, executable=False)
        self._setup_env = environment.for_setup(with_certificates=bool(trusted))

    def _restore(self, shelf: cache.Shelf, tree: trees.Fingerprints) -> None:
        archive, entry = shelf.find() or (None, None)
        if archive and entry:
            with suppress(FileNotFoundError), archive.open("rb") as file:
                try:
                    self._remove(entry.removed)
                    self._ask("unpack", "use the set-up cache", file, root="/", members=[])
                except SandboxError as error:
                    cache.discard(archive)
                    raise SandboxError(f"{error} That entry is now deleted: try again.") from None
                self.restored = True
                return self.end_setup()
        self._recording = shelf, self._survey(None), tree
        if archive:
            wanted = [path.lstrip("/") for path in cache.DOWNLOADS]
            # tar complains of each folder that this set-up did not have.
            with suppress(OSError, SandboxError), archive.open("rb") as file:
                self._ask("unpack", "use the set-up cache", file, root="/", members=wanted)
        return None

    def _remove(self, paths: Sequence[str]) -> None:
        for root in _WRITABLE:
            if inside := [path for path in paths if path.startswith(f"{root}/")]:
                self._ask("remove", "use the set-up cache", root=root, paths=inside)

    def _survey(self, known: list[str] | None) -> cache.Survey:
        reply = io.BytesIO()
        self._ask("survey", "list the sandbox's files", reply=reply, roots=_WRITABLE, known=known)
        return dict(json.load(reply))

    def run(
        self, script: str, *, cwd: str = ".", env: Mapping[str, str] | None = None, seconds: float = 600
    ) -> Ran:
        output, recording = io.BytesIO(), self._recording
        self._recording = None
        self._machine.pause_services(False)
        result = self._ask(
            "run",
            f"run a command in {cwd}",
            reply=output,
            patience=seconds + _PATIENCE_SECONDS,
            root=WORK,
            cwd=cwd,
            script=script,
            env={**self._env, **(self._setup_env or {}), **(env or {})},
            seconds=seconds,
            limits=asdict(self._blueprint.limits),
        )
        self._machine.pause_services(True)
        ran = Ran(output=output.getvalue().decode(errors="replace"), **result)
        refusals, self._proxy.refusals = self._proxy.refusals, {}
        if ran.exit_code == 0:
            self._recording = recording
            return ran
        notes = [f"set-up could not reach {place}: {reason}" for place, reason in dict(refusals).items()]
        if ran.out_of_memory:
            notes.append(f"killed for using over {self._blueprint.limits.memory_bytes >> 20} MB of memory")
        return replace(ran, output=ran.output + "".join(f"\nregreen: {note}.\n" for note in notes))

    def end_setup(self) -> None:
        if self._setup_env is None:
            return
        (self._machine.cut_network or self._proxy.cut)()
        self._setup_env = None
        recording, self._recording = self._recording, None
        # A server that set-up left running is in no file either. A cache that fails costs only time.
        if recording and not self._ask("processes", "list the sandbox's processes"):
            with suppress(OSError, SandboxError):
                self._save(*recording)

    def _save(self, shelf: cache.Shelf, before: cache.Survey, tree: trees.Fingerprints) -> None:
        folders = [path for path, (_, changed) in before.items() if not changed]
        entry, made = cache.trace(before, self._survey(folders), tree)
        archive = self._plot / "setup.tar"
        with archive.open("w+b") as file:
            self._ask("pack", "cache set-up", reply=file, root="/", paths=made, without=[])
        shelf.add(entry, archive)

    def read(self, path: str) -> bytes:
        content = io.BytesIO()
        self._ask("read", f"read {path}", reply=content, root=WORK, path=path)
        return content.getvalue()

    def write(self, path: str, content: bytes, *, executable: bool = False) -> None:
        self._recording = None
        self._ask("write", f"write {path}", io.BytesIO(content), root=WORK, path=path, executable=executable)

    def remove(self, path: str) -> None:
        self._recording = None
        self._ask("remove", f"remove {path}", root=WORK, paths=[path])

    def export(self, folder: Path, *, without: Sequence[str] = ()) -> None:
        left_out = (".git", *without, *(f"./{name}" for name in self._blueprint.borrowed))
        self._check_alive()
        with tempfile.TemporaryFile(dir=self._plot) as archive:
            self._ask(
                "pack", "copy the work tree out", reply=archive, root=WORK, paths=["."], without=left_out
            )
            trees.unpack(archive, folder)

    def destroy(self) -> None:
        self._is_destroyed = True
        self._destroy()

    def _check_alive(self) -> None:
        if self._is_destroyed:
            raise SandboxError("The sandbox has been destroyed.")

    def _ask(
        self,
        action: str,
        purpose: str,
        content: IO[bytes] | None = None,
        reply: IO[bytes] | None = None,
        patience: float = _PATIENCE_SECONDS,
        **arguments: object,
    ) -> Any:
        """The guest's value. Its content is left in `reply`, ready to read."""
        self._check_alive()
        request = json.dumps({"action": action, "user": self._machine.user, "arguments": arguments}) + "\n"
        reply = reply or io.BytesIO()
        with self._turn:
            self._machine.link.exchange(
                [io.BytesIO(request.encode()), content or io.BytesIO()], reply, patience
            )
        end = reply.seek(max(0, reply.tell() - TRAILER))
        try:
            outcome = dict(json.loads(reply.read()))
        except (ValueError, TypeError):
            raise SandboxError(f"Cannot {purpose}: the sandbox stopped part of the way through.") from None
        if "error" in outcome:
            raise SandboxError(f"Cannot {purpose}: {outcome['error']}.")
        reply.truncate(end)
        reply.seek(0)
        return outcome["value"]
