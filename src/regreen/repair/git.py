"""Git on the host, in a git dir of our own, so that no repository's configuration can make it run code."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from regreen.errors import RegreenError
from regreen.logs.redact import redact

# These outrank any .gitattributes, so that files go in and come out byte for byte.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol diff=ours\n"
_SETTINGS = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "core.looseCompression=0",
    "core.quotePath=true",
    "gc.auto=0",
    "maintenance.auto=false",
)
_KEPT = ("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_EXEC_PATH")
_SECONDS = 1800


class GitError(RegreenError):
    pass


def run_git(*arguments: str, cwd: Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    usual = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name in _KEPT}
    quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C"}
    try:
        done = subprocess.run(
            ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
            cwd=cwd,
            input=stdin,
            capture_output=True,
            env={**usual, **quiet, **(env or {})},
            timeout=_SECONDS,
        )
    except FileNotFoundError:
        raise RegreenError("git is not installed, or not on PATH. Install it and try again.") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git did not finish in {_SECONDS // 60} minutes.") from None
    if done.returncode:
        raise GitError("git: " + redact(done.stderr.decode(errors="replace").strip()[-1000:]))
    return done.stdout


def names_in(listing: bytes) -> list[str]:
    """For output that was asked for with `-z`."""
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


@dataclass(frozen=True, slots=True)
class Git:
    """A bare repository that only regreen writes to. No sandbox sees it."""

    folder: Path

    @classmethod
    def create(cls, folder: Path, object_format: str = "sha1") -> "Git":
        """Safe to repeat."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        git = cls(folder.absolute())
        git.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        (folder / "info").mkdir(exist_ok=True)
        (folder / "info" / "attributes").write_text(_ATTRIBUTES)
        return git

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        work_tree: Path | None = None,
    ) -> bytes:
        ours = {"GIT_DIR": str(self.folder), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        ours |= {"GIT_WORK_TREE": str(work_tree)} if work_tree else {}
        return run_git(*arguments, cwd=work_tree or self.folder, stdin=stdin, env={**ours, **(env or {})})

    def text(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self.run(*arguments, stdin=stdin, env=env).decode(errors="replace").strip()

    def fetch(self, url: str, *refs: str, authorization: str | None = None, depth: int | None = 1) -> None:
        shallow = [f"--depth={depth}"] if depth else []
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", *shallow)
        self.run("fetch", *options, "--", url, *refs, env=remote_access(authorization))


def remote_access(authorization: str | None) -> dict[str, str]:
    """The environment for talking to a remote. It keeps the credential off the command line and the disk."""
    env = {"GIT_ALLOW_PROTOCOL": "https:http:file"}
    if authorization:
        header = f"Authorization: {authorization}"
        env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": header}
    return env
