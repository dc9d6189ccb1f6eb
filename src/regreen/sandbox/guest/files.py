"""Reads and changes files from inside, where a link can lead nowhere that commands cannot go."""

from __future__ import annotations

import os
import stat
import time
from contextlib import suppress
from io import BufferedIOBase

from regreen.sandbox.guest.commands import program, spawn
from regreen.sandbox.guest.wire import CHUNK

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


def unpack(content: BufferedIOBase, root: str, members: list[str]) -> None:
    """By the system's tar, which is several times as quick as Python's."""
    stdin, feed = os.pipe()
    with open(os.memfd_create("errors"), "rb") as errors:
        pid = spawn([program("tar"), "-xf", "-", *members], {}, root, [stdin, 1, errors.fileno()])
        os.close(stdin)
        with suppress(BrokenPipeError), open(feed, "wb") as inlet:  # tar has all it wants, or says why not.
            copy(content, inlet)
        if os.waitpid(pid, 0)[1]:
            errors.seek(0)
            raise ValueError(errors.read(300).decode(errors="replace").strip())


def pack(reply: BufferedIOBase, root: str, paths: list[str], without: list[str]) -> None:
    """`without` holds names at any depth, and whole paths. Not every system's tar can choose so."""
    import tarfile

    def wanted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if member.name in without or os.path.basename(member.name) in without else member

    with tarfile.open(fileobj=reply, mode="w|", format=tarfile.GNU_FORMAT) as archive:
        for path in paths:
            archive.add(os.path.join(root, path), path, filter=wanted)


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
