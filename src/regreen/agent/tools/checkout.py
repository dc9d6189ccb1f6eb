"""A local repository as a code host: committed objects only, through git's plumbing."""

import os
import re
import subprocess
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from regreen.errors import RegreenError
from regreen.records.history import Commit
from regreen.records.runs import FileChange

_MOST_BYTES = 16 << 20
_MOST_SECONDS = 30
_MOST_ANCESTORS = 100
# Plumbing runs no hook, pager or signature check. These close what is left: helpers and the network.
_GIT = ("git", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never")
_SETTINGS = {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_TERMINAL_PROMPT": "0"}
_DIFF = ("diff-tree", "-r", "--root", "--no-commit-id", "-M", "--no-ext-diff", "--no-textconv", "--no-color")
_STATUS = {"A": "added", "D": "removed", "R": "renamed"}
_PATCH_HEADER = re.compile(rb"^(diff --git .*)\n", re.M)


@dataclass(frozen=True, slots=True)
class Checkout:
    root: Path

    @classmethod
    def at(cls, folder: Path) -> "Checkout | None":
        """None outside a repository, or in one without a commit."""
        checkout = cls(folder)
        return checkout if checkout._git("rev-parse", "--verify", "--quiet", "HEAD") else None

    def commit(self, sha: str) -> Commit:
        [found] = self._log(sha, 1)
        paths = (path for names in self._names(self._ends(found)) for path in names[1:])
        files = tuple(dict.fromkeys(paths))
        return Commit(found.sha, found.parents, found.author, found.committed_at, found.message, files)

    def ancestors(self, sha: str) -> list[Commit]:
        return self._log(sha, _MOST_ANCESTORS)

    def diff(self, head: str, base: str | None = None) -> list[FileChange]:
        [commit] = self._log(head, 1)
        ends = self._ends(commit)
        if base:
            other = self._resolve(base)
            ends = ((self._git("merge-base", other, commit.sha) or b"").decode().strip() or other, commit.sha)
        parts = _PATCH_HEADER.split(self._git(*_DIFF, "-p", *ends) or b"")
        # A file that became a link is printed twice, under one header.
        patches: dict[bytes, str] = {}
        for header, body in zip(parts[1::2], parts[2::2], strict=True):
            hunks = body.decode(errors="replace").partition("\n@@")[2]
            patches[header] = patches.get(header, "") + (f"@@{hunks}" if hunks else "")
        return [
            FileChange(
                names[-1],
                _STATUS.get(names[0][0], "modified"),
                patch,
                names[1] if len(names) > 2 else None,
                patch.count("\n+"),
                patch.count("\n-"),
            )
            for names, patch in zip(self._names(ends), patches.values(), strict=True)
        ]

    def file(self, path: str, ref: str) -> bytes | None:
        return self._git("cat-file", "blob", f"{self._resolve(ref)}:{path}")

    def folder(self, path: str, ref: str) -> list[str] | None:
        listing = self._git("ls-tree", "-z", "--full-tree", f"{self._resolve(ref)}:{path}")
        if listing is None:
            return None
        entries = (each.partition("\t") for each in listing.decode(errors="replace").split("\0") if each)
        return [name + "/" * (" tree " in kind) for kind, _, name in entries]

    def _ends(self, commit: Commit) -> tuple[str, ...]:
        return (*commit.parents[:1], commit.sha)

    def _names(self, ends: tuple[str, ...]) -> list[list[str]]:
        """For each changed file, its status and then its path, or its old and new ones."""
        listing = (self._git(*_DIFF, "--name-status", "-z", *ends) or b"").decode(errors="replace")
        fields = iter(listing.split("\0")[:-1])
        return [[status, *(next(fields) for _ in range(2 if status[0] == "R" else 1))] for status in fields]

    def _log(self, ref: str, most: int) -> list[Commit]:
        form = "--format=%x00%H%x00%P%x00%an%x00%ct%x00%B%x00"
        listing = self._git("rev-list", f"--max-count={most}", form, self._resolve(ref), "--") or b""
        fields = listing.decode(errors="replace").split("\0")
        return [
            Commit(
                sha, tuple(parents.split()), author, datetime.fromtimestamp(int(time or 0), UTC), text.strip()
            )
            for sha, parents, author, time, text in (
                fields[at : at + 5] for at in range(1, len(fields) - 5, 6)
            )
        ]

    def _find(self, ref: str) -> str | None:
        found = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return found.decode().strip() if found else None

    def _resolve(self, ref: str) -> str:
        """Only the SHA that this returns is ever passed on. A stash holds work that was never committed."""
        sha = None if re.search(r"(?:^|/)stash\b|[:@]", ref) else self._find(ref)
        if sha is None:
            raise RegreenError(f"The checkout has no commit {ref}. It may not have been fetched.")
        return sha

    def _git(self, *arguments: str) -> bytes | None:
        """None when it fails."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            process = subprocess.Popen(
                [*_GIT, *arguments],
                cwd=self.root,
                env=inherited | _SETTINGS,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        except (OSError, ValueError):
            return None
        deadline = threading.Timer(_MOST_SECONDS, process.kill)
        deadline.start()
        with process:
            assert process.stdout
            output = process.stdout.read(_MOST_BYTES + 1)
        deadline.cancel()
        if len(output) > _MOST_BYTES or process.returncode < 0:
            raise RegreenError("That is too large to read. Ask for one commit or one file.")
        return None if process.returncode else output
