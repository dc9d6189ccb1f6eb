"""Chooses a back end, and sees a sandbox through from start to destruction."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache as remembered
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from regreen.sandbox.protocol import Abilities, Blueprint, Sandbox, SandboxError, SetupCache

if TYPE_CHECKING:
    from regreen.sandbox.machine import Machine
    from regreen.sandbox.proxy import Proxy

_LOCAL = ("bubblewrap", "podman", "docker")
_NAMES = (*_LOCAL, "blaxel")


class Backend(Protocol):
    @property
    def abilities(self) -> Abilities: ...

    def obstacle(self) -> str | None:
        """Why it cannot be used here, and what to do about that."""

    def start(self, blueprint: Blueprint, plot: Path, proxy: "Proxy", endings: ExitStack) -> "Machine": ...

    def dispose(self, plot: Path) -> None:
        """Remove whatever a sandbox keeps outside its folder. Safe to repeat."""


@contextmanager
def open_sandbox(blueprint: Blueprint, *, home: Path, cache: SetupCache | None = None) -> Iterator[Sandbox]:
    """A sandbox in its set-up phase, unless that was `restored`. `home` is regreen's data folder."""
    backend = _choose(wants_containers=bool(blueprint.image or blueprint.services))
    able = backend.abilities
    if (blueprint.image and not able.images) or (blueprint.services and not able.services):
        wanted = "start services" if blueprint.services and not able.services else "run an image"
        raise SandboxError(
            f"The {able.backend} sandbox cannot {wanted}. That takes podman or docker, under runc or crun."
        )
    from regreen.sandbox import plots
    from regreen.sandbox.proxy import Proxy
    from regreen.sandbox.session import Session

    with ExitStack() as endings:
        plot = endings.enter_context(plots.claim(home, able.backend, _dispose))
        proxy = Proxy(blueprint.network, os.environ)
        endings.callback(proxy.cut)
        session = Session(
            backend.start(blueprint, plot, proxy, endings), blueprint, plot, proxy, endings.close
        )
        try:
            session.load(home, cache)
            yield session
        finally:
            session.destroy()


def abilities(*, wants_containers: bool = False) -> Abilities:
    """Of the back end that a blueprint would get; one with an image or services wants containers."""
    return _choose(wants_containers).abilities


def sweep(home: Path) -> None:
    """Destroy the sandboxes of processes that were killed. Opening a sandbox does this too."""
    if (home / "sandboxes").is_dir():
        from regreen.sandbox import plots

        plots.sweep(home, _dispose)


def _dispose(plot: Path) -> None:
    if (name := plot.name.partition("-")[0]) in _NAMES:
        _backend(name).dispose(plot)


def _choose(wants_containers: bool) -> Backend:
    chosen = os.environ.get("REGREEN_SANDBOX", "").strip().lower()
    if chosen and chosen not in _NAMES:
        raise SandboxError(f"REGREEN_SANDBOX must be one of {', '.join(_NAMES)}, not {chosen!r}.")
    if sys.platform == "win32":
        raise SandboxError("A sandbox needs Linux or macOS. On Windows, run regreen inside WSL 2.")
    # A runtime is chosen for its isolation, so nothing weaker may take its place.
    containers = _LOCAL[1:] if os.environ.get("REGREEN_SANDBOX_RUNTIME", "").strip() else None
    names = (chosen,) if chosen else containers or ((*_LOCAL[1:], _LOCAL[0]) if wants_containers else _LOCAL)
    obstacles = []
    for name in names:
        try:
            _probe(name, os.environ.get("PATH"))
        except SandboxError as obstacle:
            obstacles.append(f"  {name}: {obstacle}.")
        else:
            return _backend(name)
    raise SandboxError(
        "\n".join(["No sandbox is available, and a repository's code runs nowhere else.", *obstacles])
    )


@remembered
def _probe(name: str, _path: str | None) -> None:
    """Raises, so that only success is remembered."""
    if obstacle := _backend(name).obstacle():
        raise SandboxError(obstacle)


def _backend(name: str) -> Backend:
    if name == "bubblewrap":
        from regreen.sandbox.bubblewrap import Bubblewrap

        return Bubblewrap()
    if name == "blaxel":
        from regreen.sandbox.blaxel import Blaxel

        return Blaxel()
    from regreen.sandbox.containers import Containers

    return Containers(name)
