"""Reads and changes files from inside, where a link can lead nowhere that commands cannot go."""

from __future__ import annotations

import os
import stat
import time
from io import BufferedIOBase

from regreen.sandbox.guest.commands import spawn
from regreen.sandbox.guest.wire import CHUNK, in_background

_MOST_READ = 64 << 20
_UNREAD = 10**9
"""An access time so old that `relatime` replaces it at the first read."""


def inside(root: str, path: str) -> str:
    real = os.path.realpath(os.path.join(root, path))
    if real != root and not real.startswith(root + "/"):
        raise ValueError("it leads out of the work tree")
    return real


def copy(source: BufferedIOBase, target: BufferedIOBase) -> None:
    while data := source.read(CHUNK):
        target.write(data)


def read(reply: BufferedIOBase, root: str, path: str) -> None:
    real = inside(root, path)
    found = os.stat(real)
    if not stat.S_ISREG(found.st_mode):
        raise ValueError("it is not a file")
    if found.st_size > _MOST_READ:
        raise ValueError(f"it is larger than {_MOST_READ >> 20} MB")
    with open(real, "rb") as file:
        copy(file, reply)


def write(content: BufferedIOBase, root: str, path: str, executable: bool) -> None:
    real, now = inside(root, path), time.time()
    os.makedirs(os.path.dirname(real), exist_ok=True)
    if os.path.exists(real):
        # Python trusts its compiled copy of a file whose size and whole second are unchanged.
        now = max(now, int(os.stat(real).st_mtime) + 1)
        os.unlink(real)
    with open(real, "xb") as file:
        copy(content, file)
    os.chmod(real, 0o755 if executable else 0o644)
    os.utime(real, (now, now))


def remove(root: str, paths: list[str]) -> None:
    for path in paths:
        folder, name = os.path.split(os.path.normpath(path))
        if name in ("", ".", ".."):
            raise ValueError("it is not inside the work tree")
        real = os.path.join(inside(root, folder), name)
        if os.path.isdir(real) and not os.path.islink(real):
            import shutil

            shutil.rmtree(real)
        elif os.path.lexists(real):
            os.unlink(real)


def tar(content: BufferedIOBase, reply: BufferedIOBase, root: str, arguments: list[str]) -> None:
    (stdin, feed), (result, stdout) = os.pipe(), os.pipe()
    errors = os.memfd_create("errors")
    pid = spawn(["tar", *arguments], {"PATH": os.defpath}, root, [stdin, stdout, errors])
    os.close(stdin)
    os.close(stdout)
    feeding = in_background(_feed, content, feed)
    with open(result, "rb") as archive, open(errors, "rb") as complaints:
        copy(archive, reply)
        feeding.join()
        if os.waitpid(pid, 0)[1]:
            complaints.seek(0)
            raise ValueError(complaints.read(300).decode(errors="replace").strip())


def _feed(content: BufferedIOBase, pipe: int) -> None:
    try:
        with open(pipe, "wb") as inlet:
            copy(content, inlet)
    except BrokenPipeError:
        pass  # tar has all that it wants, or says why not.


def survey(roots: list[str], known: list[str] | None) -> dict[str, tuple[bool, int]]:
    """For each path, whether it has been read and when it last changed (0 for a folder).

    The first survey marks all as unread. A later one enters only the folders that are `known`.
    """
    found, waiting, entered = {}, list(roots), set(known or ())
    blind = known is not None and not _records_reads(roots[0])
    while waiting:
        path = waiting.pop()
        seen = os.lstat(path)
        is_folder, is_ours = stat.S_ISDIR(seen.st_mode), os.access(path, os.W_OK, follow_symlinks=False)
        if is_folder and is_ours and (known is None or path in entered):
            waiting += [os.path.join(path, name) for name in os.listdir(path)]
        if known is None and is_ours and seen.st_uid == os.getuid():
            os.utime(path, ns=(_UNREAD, seen.st_mtime_ns), follow_symlinks=False)
            seen = os.lstat(path)
        found[path] = (blind or seen.st_atime_ns != _UNREAD, 0 if is_folder else seen.st_ctime_ns)
    return found


def _records_reads(root: str) -> bool:
    folder = os.path.join(root, f".regreen-{time.time_ns()}")
    file = os.path.join(folder, "probe")
    os.mkdir(folder)
    with open(file, "w+b", buffering=0) as probe:
        probe.write(b".")
        for path in (file, folder):
            os.utime(path, ns=(_UNREAD, time.time_ns()))
        os.pread(probe.fileno(), 1, 0)
    os.listdir(folder)
    records = all(os.stat(path).st_atime_ns != _UNREAD for path in (file, folder))
    os.unlink(file)
    os.rmdir(folder)
    return records
