"""An OCI container through podman or docker. Nothing of this machine is mounted, and it has no network."""

import json
import os
import re
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from regreen.sandbox import guest
from regreen.sandbox.machine import Machine, Piped, failure_of, last_line, spare_user
from regreen.sandbox.protocol import Abilities, Blueprint, Limits, SandboxError, Service
from regreen.sandbox.proxy import Proxy

DEFAULT_IMAGE = "python:3.12-bookworm"
HEALTH_SECONDS = 120.0
_REFERENCE = re.compile(r"\w[\w./:@-]{0,500}", re.ASCII)
# Podman would read such an image from a file of this machine.
_TRANSPORT = re.compile(
    r"(?:dir|oci|oci-archive|docker-archive|docker-daemon|containers-storage|ostree|sif|tarball):"
)
_FIND_PYTHON = 'command -v python3 >/dev/null && exec python3 "$@"; echo "its image has no python3." >&2'
_GUEST_NEEDS = ("SETUID", "SETGID", "CHOWN", "DAC_OVERRIDE")
_GUEST_THREADS = 256
_GUEST_BYTES = 256 << 20


class Containers:
    def __init__(self, engine: str) -> None:
        self._engine = engine
        self._runtime = os.environ.get("REGREEN_SANDBOX_RUNTIME", "").strip()
        # Under gVisor or Kata each container has a network stack of its own, so none shares localhost.
        shares_localhost = Path(self._runtime).name in ("", "runc", "crun")
        self.abilities = Abilities(engine, images=True, services=shares_localhost)

    def obstacle(self) -> str | None:
        failure = failure_of(self._engine, ["ps", "--quiet"])
        return failure and f"{failure} (`{self._engine} ps` must work for this user)"

    def start(self, blueprint: Blueprint, plot: Path, proxy: Proxy, endings: ExitStack) -> Machine:
        image, env = self._image(
            blueprint.image or os.environ.get("REGREEN_SANDBOX_IMAGE", "").strip() or DEFAULT_IMAGE
        )
        name, services = _name(plot), blueprint.services
        names = [f"{name}-{number}" for number in range(len(services))]
        (plot / "containers").write_text(" ".join([*names, name]))
        command = [self._engine, "run", "--rm", "--interactive", f"--name={name}", "--network=none"]
        command += [*self._confinement(blueprint.limits), "--log-driver=none", "--init=false", "--user=0"]
        command += ["--cap-drop=ALL", *(f"--cap-add={capability}" for capability in _GUEST_NEEDS)]
        command += [f"--add-host={s.name}:127.0.0.1" for s in services if re.fullmatch(r"[\w.-]+", s.name)]
        command += ["--entrypoint=/bin/sh", image, "-c", _FIND_PYTHON, "sh"]
        link = Piped(command, guest.program(), None, proxy.serve, lambda _: self.dispose(plot))
        endings.callback(link.close)
        if services:  # They go first: the engine keeps a container whose network others use.
            endings.callback(self._remove, names)
        return Machine(
            link=link,
            user=spare_user(),
            env={"PATH": "/usr/local/bin:/usr/bin:/bin"} | env,
            identity=image,
            forwarded_ports={a: b for service in services for a, b in service.ports.items() if a != b},
            start_services=partial(
                self._start_services, dict(zip(names, services, strict=True)), blueprint, name
            ),
            pause_services=partial(self._pause, names),
        )

    def dispose(self, plot: Path) -> None:
        with suppress(FileNotFoundError):
            *services, sandbox = (plot / "containers").read_text().split() or [_name(plot)]
            self._remove(services)
            self._remove([sandbox])

    def _confinement(self, limits: Limits) -> list[str]:
        """The guest holds commands to the limits. Where there are control groups, these back it up."""
        options = ["--security-opt=no-new-privileges", "--shm-size=512m", "--stop-timeout=0"]
        options += [f"--memory={limits.memory_bytes * 2 + _GUEST_BYTES}"]
        options += [f"--pids-limit={limits.processes + _GUEST_THREADS}"]
        options += [f"--runtime={self._runtime}"] if self._runtime else []
        if self._engine == "podman" and Path(self._runtime).name == "runsc":
            options.append("--runtime-flag=network=none")  # Or gVisor looks for a network, and fails.
        # Either engine would pass on this machine's proxy settings, with their password.
        proxies = (f"{scheme}_proxy" for scheme in ("http", "https", "ftp", "all"))
        blanks = [f"--env={name}=" for proxy in proxies for name in (proxy, proxy.upper())]
        return options + (["--http-proxy=false"] if self._engine == "podman" else blanks)

    def _image(self, reference: str) -> tuple[str, dict[str, str]]:
        """Its id and its variables."""
        if not _REFERENCE.fullmatch(reference) or _TRANSPORT.match(reference):
            raise SandboxError(f"{reference[:100]!r} is not the name of an image.")
        if (found := self._call("image", "inspect", reference)).returncode:
            self._must(f"pull the image {reference}", "pull", "--quiet", reference, seconds=1800)
            found = self._must(f"read the image {reference}", "image", "inspect", reference)
        details = json.loads(found.stdout)[0]
        return details["Id"], dict(pair.partition("=")[::2] for pair in details["Config"].get("Env") or ())

    def _start_services(self, services: dict[str, Service], blueprint: Blueprint, sandbox: str) -> None:
        for name, service in services.items():
            options = [
                f"--name={name}",
                f"--network=container:{sandbox}",
                *self._confinement(blueprint.limits),
            ]
            for key, value in service.env.items():
                # The engine takes a bare name, or one with `*`, from this machine's variables.
                if not re.fullmatch(r"[\w.-]+", key) or "\0" in value:
                    raise SandboxError(f"The service {service.name} cannot have a variable {key!r}.")
                options.append(f"--env={key}={value}")
            image, _ = self._image(service.image)
            self._must(f"start the service {service.name}", "run", "--detach", *options, image)
        deadline = time.monotonic() + HEALTH_SECONDS
        for name, service in services.items():
            while not self._is_healthy(name, service):
                running = self._call("inspect", "--format={{.State.Running}}", name).stdout.strip() == "true"
                if not running or time.monotonic() > deadline:
                    logs = self._call("logs", "--tail=5", name)
                    trouble = f"was not healthy after {HEALTH_SECONDS:.0f} seconds" if running else "stopped"
                    raise SandboxError(
                        f"The service {service.name} {trouble}: {last_line(logs.stdout + logs.stderr)}"
                    )
                time.sleep(0.25)

    def _is_healthy(self, name: str, service: Service) -> bool:
        """Without a command of its own: it listens on all of its ports."""
        if service.health_command:
            return self._call("exec", name, "/bin/sh", "-c", service.health_command).returncode == 0
        tables = self._call("exec", name.rpartition("-")[0], "cat", "/proc/net/tcp", "/proc/net/tcp6").stdout
        listening = {int(port, 16) for port in re.findall(r":(\w{4}) \w+:0000 0A", tables)}
        return listening >= set(service.ports.values())

    def _pause(self, names: list[str], paused: bool) -> None:
        """Without control groups the engine cannot, and they run on."""
        if names:
            self._call("pause" if paused else "unpause", *names)

    def _remove(self, names: list[str]) -> None:
        if names:
            self._pause(names, False)  # Some engines cannot remove one that is paused.
            if self._call("rm", "--force", "--volumes", *names).returncode:
                self._must("remove a sandbox's containers", "ps")  # If it answers, they had gone already.

    def _must(self, purpose: str, *arguments: str, seconds: float = 120) -> subprocess.CompletedProcess[str]:
        if (done := self._call(*arguments, seconds=seconds)).returncode:
            raise SandboxError(f"{self._engine} cannot {purpose}: {last_line(done.stderr)}")
        return done

    def _call(self, *arguments: str, seconds: float = 120) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [self._engine, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=seconds,
                cwd="/",
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            reason = error.strerror if isinstance(error, OSError) else f"no answer in {seconds:.0f} seconds"
            raise SandboxError(f"`{self._engine} {arguments[0]}` failed: {reason}.") from None


def _name(plot: Path) -> str:
    return f"regreen-{plot.name}"
