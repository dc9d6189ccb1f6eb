"""One job's log: clean, numbered lines that need not fit in memory."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Self

from regreen.errors import RegreenError
from regreen.logs.layout import Layout
from regreen.records.failures import Step

_IN_MEMORY_BYTES = 64 << 20
_OPEN_BLOCKS = 4


@dataclass(frozen=True, slots=True)
class Block:
    first_line: int
    line_count: int
    text: bytes
    """Valid UTF-8, cleaned and redacted. Every line ends in a newline."""
    stamps: bytes = b""
    """One line per line of text, holding its ISO time in UTC or nothing. Empty when no line has one."""


class Log:
    """Built by the reader. Close it, since a large one keeps its redacted text in a temporary file."""

    def __init__(self, name: str, first_line: int = 1) -> None:
        self.name = name
        self.first_line = first_line
        self.last_line = first_line - 1
        self.layout = Layout()
        self.warnings: list[str] = []
        self._spool = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._first_lines: list[int] = []
        self._extents: list[tuple[int, int, int, int]] = []
        self._split: dict[int, list[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._spool.close()

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.layout.steps

    def append(self, text: bytes, stamps: bytes = b"") -> None:
        line_count = text.count(b"\n")
        self._first_lines.append(self.last_line + 1)
        self._extents.append((self._spool.seek(0, 2), len(text), len(stamps), line_count))
        self.last_line += line_count
        try:
            self._spool.write(text)
            self._spool.write(stamps)
        except OSError as error:
            raise RegreenError(
                f"a log this large needs room in the temporary folder ({error.strerror}). "
                "Free some, or point TMPDIR elsewhere"
            ) from error

    def blocks(self, first: int | None = None, last: int | None = None) -> Iterator[Block]:
        """The blocks that hold any of the lines from `first` to `last`; all of them by default."""
        start = 0 if first is None else max(0, bisect_right(self._first_lines, first) - 1)
        stop = len(self._first_lines) if last is None else bisect_right(self._first_lines, last)
        return map(self._block, range(start, stop))

    def line(self, number: int) -> str:
        """The text of one line, or nothing for a number outside the log."""
        if not self.first_line <= number <= self.last_line:
            return ""
        index = bisect_right(self._first_lines, number) - 1
        if (lines := self._split.get(index)) is None:
            if len(self._split) == _OPEN_BLOCKS:
                del self._split[next(iter(self._split))]
            lines = self._split[index] = self._block(index).text.split(b"\n")
        return lines[number - self._first_lines[index]].decode()

    def _block(self, index: int) -> Block:
        offset, text_size, stamps_size, line_count = self._extents[index]
        self._spool.seek(offset)
        text = self._spool.read(text_size)
        return Block(self._first_lines[index], line_count, text, self._spool.read(stamps_size))
