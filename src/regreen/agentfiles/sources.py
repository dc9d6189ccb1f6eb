"""The default branch's files: those that the repository's reviewers have accepted."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from regreen.errors import RegreenError
from regreen.records.history import RepositoryInfo

_DEFAULT_BRANCHES = (
    *(
        f"refs/remotes/{remote}/{name}"
        for remote in ("upstream", "origin")
        for name in ("HEAD", "main", "master")
    ),
    *(f"refs/heads/{name}" for name in ("main", "master", "trunk")),
)


class Files(Protocol):
    def names(self, folder: str) -> Sequence[str]: ...

    def read(self, path: str) -> bytes | None: ...


class _Host(Protocol):
    def repository(self) -> RepositoryInfo: ...

    def file(self, path: str, ref: str) -> bytes | None: ...

    def folder(self, path: str, ref: str) -> list[str] | None: ...


@dataclass
class HostFiles:
    host: _Host

    def names(self, folder: str) -> Sequence[str]:
        return self.host.folder(folder, self._ref) or ()

    def read(self, path: str) -> bytes | None:
        return self.host.file(path, self._ref)

    @property
    def _ref(self) -> str:
        # In full, or a tag of the same name could stand in for the branch.
        return f"refs/heads/{self.host.repository().default_branch}"


@dataclass
class CheckoutFiles:
    """From git's objects, whatever is checked out. Outside a repository there are none."""

    folder: Path

    def names(self, folder: str) -> Sequence[str]:
        listed = self._commit and git(self.folder, "ls-tree", "--full-tree", "-z", f"{self._commit}:{folder}")
        entries = [os.fsdecode(each) for each in (listed or b"").split(b"\0")]
        return [each.partition("\t")[2] for each in entries if each.startswith("100")]

    def read(self, path: str) -> bytes | None:
        return git(self.folder, "cat-file", "blob", f"{self._commit}:{path}") if self._commit else None

    @cached_property
    def _commit(self) -> str | None:
        listed = git(self.folder, "for-each-ref", "--format=%(refname) %(objectname)", *_DEFAULT_BRANCHES)
        commits = dict(line.split(" ") for line in os.fsdecode(listed or b"").splitlines())
        return next((commits[ref] for ref in _DEFAULT_BRANCHES if ref in commits), None)


def git(folder: Path, *arguments: str) -> bytes | None:
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments], capture_output=True, stdin=subprocess.DEVNULL, timeout=60
        )
    except subprocess.TimeoutExpired:
        raise RegreenError(f"git did not answer in {folder}") from None
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None
