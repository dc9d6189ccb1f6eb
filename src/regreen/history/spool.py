"""Rows that wait on disk between analysis and insertion, so that a batch need not fit in memory."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

_CHUNK_BYTES = 1 << 20


class Piece(NamedTuple):
    """Whole rows, somewhere in a spool."""

    start: int
    size: int


class Spool:
    """Written to its end, then read in any order."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = 0

    def append(self, chunks: Iterable[bytes]) -> Piece:
        start = self._size
        self._size += sum(map(self._file.write, chunks))
        return Piece(start, self._size - start)

    def read(self, pieces: Iterable[Piece]) -> Iterator[bytes]:
        for start, size in pieces:
            self._file.seek(start)
            for done in range(0, size, _CHUNK_BYTES):
                yield self._file.read(min(_CHUNK_BYTES, size - done))
