"""Experimental: a Firecracker microVM on Blaxel, through its SDK. Its proxy takes the place of ours."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module, util
from pathlib import Path
from typing import IO, Any

from regreen.sandbox import guest
from regreen.sandbox.machine import Machine, last_line, spare_user
from regreen.sandbox.protocol import Abilities, Blueprint, NetworkRules, SandboxError
from regreen.sandbox.proxy import Proxy

DEFAULT_IMAGE = "blaxel/py-app:latest"
FOLDER = "/root/regreen"
"""Only root can enter it, and commands do not run as root."""
_LIFETIME = "24h"
_FROM_THE_VM = re.compile(r"(?i)PATH|\w+_proxy|\w*(?:CERT|CA_BUNDLE|CAINFO)\w*")
_NO_NETWORK = {"firewall": {"rulesets": ["proxy"]}, "proxy": {"allowedDomains": ["nothing.invalid"]}}


class Blaxel:
    abilities = Abilities("blaxel")

    def obstacle(self) -> str | None:
        if not util.find_spec("blaxel"):
            return "its SDK is not installed (install regreen with the `blaxel` extra)"
        missing = [name for name in ("BL_API_KEY", "BL_WORKSPACE", "BL_REGION") if not os.environ.get(name)]
        return f"set {' and '.join(missing)}" if missing else None

    def start(self, blueprint: Blueprint, plot: Path, proxy: Proxy, endings: ExitStack) -> Machine:
        if blueprint.network.private_hosts:
            raise SandboxError(
                "A sandbox on Blaxel cannot reach network.private_hosts. Use a local back end."
            )
        image = os.environ.get("REGREEN_SANDBOX_IMAGE", "").strip() or DEFAULT_IMAGE
        settings = {
            "name": _name(plot),
            "image": image,
            "ttl": _LIFETIME,
            "network": _network(blueprint.network),
        }
        with _explained("create a sandbox"):
            vm = _Vm(sdk().SyncSandboxInstance.create(settings | {"memory": _megabytes(blueprint)}))
            found = json.loads(
                vm.call("python3 -c 'import json, os; print(json.dumps(dict(os.environ)))'", 60)
            )
            vm.instance.fs.write_binary(f"{FOLDER}/guest.py", guest.program())
        env = {"PATH": os.defpath} | {name: found[name] for name in found if _FROM_THE_VM.fullmatch(name)}
        return Machine(link=vm, user=spare_user(), env=env, identity=image, cut_network=vm.cut_network)

    def dispose(self, plot: Path) -> None:
        if obstacle := self.obstacle():
            raise SandboxError(f"Cannot delete {_name(plot)} on Blaxel: {obstacle}.")
        with _explained(f"delete {_name(plot)}, which expires after {_LIFETIME}"):
            try:
                sdk().SyncSandboxInstance.delete(_name(plot))
            except Exception as error:
                if getattr(error, "status_code", None) != 404:
                    raise


class _Vm:
    def __init__(self, instance: Any) -> None:
        self.instance = instance

    def exchange(self, request: Sequence[IO[bytes]], reply: IO[bytes], seconds: float) -> None:
        with _explained("reach the sandbox"):
            self.instance.fs.write_binary(f"{FOLDER}/request", b"".join(part.read() for part in request))
            self.call(f"python3 -I -S -B -X utf8 {FOLDER}/guest.py {FOLDER}/request {FOLDER}/reply", seconds)
            reply.write(self.instance.fs.read_binary(f"{FOLDER}/reply"))

    def call(self, command: str, seconds: float) -> str:
        """The VM is kept awake only meanwhile: Blaxel puts an idle one on standby."""
        process = self.instance.process
        started = process.exec({"command": f"exec {command}", "keepAlive": True, "timeout": int(seconds)})
        ended = process.wait(started.pid, max_wait=int(seconds * 1000), interval=100)
        if ended.exit_code:
            raise SandboxError(f"the image needs python3 and tar, and it said: {last_line(ended.stderr)}")
        return str(ended.stdout)

    def cut_network(self) -> None:
        with _explained("cut the network"):
            change = import_module("blaxel.core.sandbox.types").SandboxUpdateNetwork(network=_NO_NETWORK)
            self.instance.update_network(self.instance.metadata.name, change)


def _network(rules: NetworkRules) -> dict[str, object]:
    proxy: dict[str, object] = {
        "routing": [
            {
                "destinations": [host],
                "headers": {"Authorization": "{{SECRET:key}}"},
                "secrets": {"key": secret},
            }
            for host, secret in rules.credentials.items()
        ]
    }
    proxy |= {"allowedDomains": [*rules.hosts, *rules.credentials]} if rules.hosts else {}
    return _NO_NETWORK | {"proxy": proxy}


def _megabytes(blueprint: Blueprint) -> int:
    """Twice the limit for commands, since the VM's files are in its memory too."""
    return max(1024, blueprint.limits.memory_bytes >> 19)


def _name(plot: Path) -> str:
    return f"regreen-{plot.name}"


@cache
def sdk() -> Any:
    """Importing it would otherwise start its telemetry, and take over this process's logging."""
    os.environ.update(DO_NOT_TRACK="1", BL_ENABLE_OPENTELEMETRY="false")
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    core = import_module("blaxel.core")
    root.handlers[:] = handlers
    root.setLevel(level)
    return core


@contextmanager
def _explained(purpose: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The SDK raises plain `Exception` too.
        raise SandboxError(f"Blaxel could not {purpose}: {last_line(str(error))}") from None
