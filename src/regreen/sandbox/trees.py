"""A folder of files as an archive, on its way into a sandbox or out."""

import hashlib
import io
import os
import shutil
import stat
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from regreen.sandbox.protocol import SandboxError

Fingerprints = dict[str, str]
"""From a relative path to a digest of a file, of a link's target, or of a folder's names. The root is `.`."""


def pack(tree: Path, archive: IO[bytes]) -> Fingerprints:
    fingerprints = {}
    # In the past, so that whatever a command builds or changes is newer.
    modified = int(time.time()) - 2
    waiting = [(".", os.path.realpath(tree))]
    try:
        while waiting:
            name, path = waiting.pop()
            facts, member, digest = os.lstat(path), tarfile.TarInfo(name), hashlib.sha256()
            member.mtime, member.mode = modified, 0o755 if facts.st_mode & stat.S_IXUSR else 0o644
            if stat.S_ISDIR(facts.st_mode):
                names = sorted(entry.name for entry in os.scandir(path) if entry.name != ".git")
                waiting += [(f"{name}/{each}".removeprefix("./"), f"{path}/{each}") for each in names]
                member.type = tarfile.DIRTYPE
                digest.update(os.fsencode("/".join(names)))
            elif stat.S_ISLNK(facts.st_mode):
                member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)  # noqa: PTH115 (Path edits it)
                digest.update(os.fsencode(member.linkname))
            elif stat.S_ISREG(facts.st_mode):
                member.size = facts.st_size
            else:
                continue
            # Not `TarFile.addfile`, so that each file is read only once.
            archive.write(member.tobuf(tarfile.GNU_FORMAT))
            for data in _content(path, member.size):
                archive.write(data)
                digest.update(data)
            archive.write(bytes(-member.size % tarfile.BLOCKSIZE))
            fingerprints[name] = f"{member.type.decode()}{member.mode:o}{digest.hexdigest()}"
        archive.write(bytes(2 * tarfile.BLOCKSIZE))
    except OSError as error:
        raise SandboxError(
            f"Cannot copy {error.filename or tree} to the sandbox: {error.strerror}."
        ) from None
    return fingerprints


def _content(path: str, size: int) -> Iterator[bytes]:
    if not size:
        return
    with io.FileIO(path) as file:
        while size:
            if not (data := file.read(min(size, 1 << 20))):
                raise SandboxError(f"{path} changed while it was being copied to the sandbox.")
            size -= len(data)
            yield data


def unpack(archive: IO[bytes], folder: Path) -> None:
    """Only into folders that this call made sure of, so that no link is ever followed."""
    safe, files = {PurePosixPath()}, set()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tarfile.open(fileobj=archive, mode="r:") as tar:
            for member in tar:
                name = PurePosixPath(member.name)
                if name.parent not in safe or name.name.lower() in ("", "..", ".git"):
                    continue
                path = folder / name
                if path.is_symlink() or path.is_file():
                    path.unlink()
                if member.isdir():
                    path.mkdir(exist_ok=True)
                    safe.add(name)
                elif member.issym():
                    path.symlink_to(member.linkname)
                elif member.isreg() or (member.islnk() and member.linkname in files):
                    with path.open("xb") as file:
                        shutil.copyfileobj(tar.extractfile(member) or io.BytesIO(), file)
                    path.chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)
                    files.add(member.name)
    except (OSError, tarfile.TarError) as error:
        raise SandboxError(f"Cannot copy the work tree to {folder}: {error}.") from None
