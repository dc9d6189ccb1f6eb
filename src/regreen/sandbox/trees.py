"""A folder of files as an archive, on its way into a sandbox or out."""

import hashlib
import io
import os
import shutil
import stat
import tarfile
import time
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
        with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
            while waiting:
                name, path = waiting.pop()
                mode = os.lstat(path).st_mode
                member = tarfile.TarInfo(name)
                member.mtime, member.mode = modified, 0o755 if mode & stat.S_IXUSR else 0o644
                if stat.S_ISDIR(mode):
                    names = sorted(entry.name for entry in os.scandir(path) if entry.name != ".git")
                    waiting += [(f"{name}/{n}".removeprefix("./"), f"{path}/{n}") for n in names]
                    member.type, digest = tarfile.DIRTYPE, _digest("/".join(names))
                    tar.addfile(member)
                elif stat.S_ISLNK(mode):
                    member.type, member.linkname = tarfile.SYMTYPE, str(Path(path).readlink())
                    digest = _digest(member.linkname)
                    tar.addfile(member)
                elif stat.S_ISREG(mode):
                    with io.FileIO(path) as file:
                        digest = hashlib.file_digest(file, "sha256").hexdigest()
                        member.size = file.tell()
                        file.seek(0)
                        tar.addfile(member, file)
                else:
                    continue
                fingerprints[name] = f"{member.type.decode()}{member.mode:o}{digest}"
    except OSError as error:
        raise SandboxError(
            f"Cannot copy {error.filename or tree} to the sandbox: {error.strerror}."
        ) from None
    return fingerprints


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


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
