"""Disk space for downloads that are not yet redacted.

The files have no names, so the system removes them however the process ends. Downloads share a few files,
since a batch holds more of them than a process may keep open.
"""

import io
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, BinaryIO

from regreen.errors import RegreenError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class _SharedFile:
    def __init__(self, folder: Path | None) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._lock = threading.Lock()
        self.size = 0

    def append(self, data: bytes) -> None:
        with self._lock:
            self._file.seek(self.size)
            self._file.write(data)
            self._file.flush()
            self.size += len(data)

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def close(self) -> None:
        with suppress(OSError):  # On a full disk, closing repeats the write that already failed.
            self._file.close()


@dataclass(frozen=True, slots=True)
class Download:
    file: _SharedFile
    offset: int
    size: int
    cut_short: bool

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Reader(self), buffer_size=1 << 16)


class _Reader(io.RawIOBase):
    def __init__(self, download: Download) -> None:
        self._download = download
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._download.size}[whence]
        if origin + offset < 0:
            raise OSError("seek before the start")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        size = max(0, min(len(view), self._download.size - self._position))
        view[:size] = self._download.file.read(self._download.offset + self._position, size)
        self._position += size
        return size


class Spool:
    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._idle: list[_SharedFile] = []

    def add(self, chunks: Iterable[bytes], limit: int) -> Download:
        """Keep the first `limit` bytes."""
        try:
            file = self._idle.pop()
        except IndexError:
            with self._needing_room():
                file = _SharedFile(self._folder)
        start = file.size
        try:
            for chunk in chunks:
                room = start + limit - file.size
                with self._needing_room():
                    file.append(chunk[:room])
                if len(chunk) > room:
                    return Download(file, start, limit, cut_short=True)
            return Download(file, start, file.size - start, cut_short=False)
        finally:
            self._idle.append(file)

    def clear(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _needing_room(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            folder = self._folder or tempfile.gettempdir()
            raise RegreenError(f"cannot keep a download in {folder}: {error.strerror}") from None
