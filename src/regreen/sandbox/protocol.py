"""What every back end offers. `tests/sandbox/test_contract.py` holds each to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from regreen.errors import RegreenError

WORK = "/srv/sandbox/work"
"""Where the work tree is, as commands see it. Toolchains keep their paths, so few machines may use this."""
HOME = "/srv/sandbox/home"


class SandboxError(RegreenError):
    """The sandbox cannot start or go on, or it refuses a path."""


@dataclass(frozen=True, slots=True)
class Limits:
    memory_bytes: int = 4 << 30
    processes: int = 2048
    """Threads count too."""
    output_bytes: int = 4 << 20


@dataclass(frozen=True, slots=True)
class NetworkRules:
    """What set-up may reach."""

    hosts: tuple[str, ...] = ()
    """Empty for every public host."""
    private_hosts: tuple[str, ...] = ()
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    """From a registry's host to the `Authorization` that the proxy adds."""


@dataclass(frozen=True, slots=True)
class Service:
    name: str
    image: str
    env: Mapping[str, str] = field(default_factory=dict)
    ports: Mapping[int, int] = field(default_factory=dict)
    """From the port that the check uses on localhost to the container's."""
    health_command: str | None = None


@dataclass(frozen=True, slots=True)
class Blueprint:
    tree: Path
    """Files without `.git`. They are copied in: the sandbox never changes this folder."""
    limits: Limits = Limits()
    network: NetworkRules = field(default_factory=NetworkRules)
    image: str | None = None
    services: Sequence[Service] = ()
    checkout: Path | None = None
    """The user's folder that `tree` came from. It is hidden, and its paths lead to the work tree."""
    borrowed: Sequence[str] = ()
    """Installed dependencies in the checkout, such as `.venv` and `web/node_modules`. Under bubblewrap they
    appear in the work tree, and take changes that never reach the checkout. They are not exported."""
    toolchains: Sequence[Path] = ()
    """Folders of programs to treat as if they were last on PATH."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SetupCache:
    repository: str
    branch: str | None
    """None only for a commit of the default branch, whose entries all may read. Others keep to their own."""
    recipe: str
    """Everything that set-up will run, with its variables."""


@dataclass(frozen=True, slots=True)
class Abilities:
    backend: str
    images: bool = False
    services: bool = False


@dataclass(frozen=True, slots=True)
class Ran:
    exit_code: int
    output: str
    """Both streams, in order. Past the limit, its start and its end."""
    seconds: float
    timed_out: bool = False
    truncated: bool = False
    out_of_memory: bool = False


class Sandbox(Protocol):
    """Suspended whenever no command runs. Paths are relative to the work tree, and no link leads out."""

    @property
    def restored(self) -> bool:
        """Set-up came from the cache and has ended: do not run it."""

    def run(
        self, script: str, *, cwd: str = ".", env: Mapping[str, str] | None = None, seconds: float = 600
    ) -> Ran:
        """By `bash -e`, or `sh -e` where there is no bash."""

    def end_setup(self) -> None:
        """Cut the network, for good. Set-up is cached if every command passed and nothing was written."""

    def read(self, path: str) -> bytes: ...

    def write(self, path: str, content: bytes, *, executable: bool = False) -> None: ...

    def remove(self, path: str) -> None: ...

    def export(self, folder: Path, *, without: Sequence[str] = ()) -> None:
        """Copy the work tree out, with links as links, without any `.git` or the names in `without`."""

    def destroy(self) -> None:
        """End every process and delete the code. Safe to repeat."""
