"""One job's log: clean, numbered lines that need not fit in memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Self

from regreen.errors import RegreenError
from regreen.logs.layout import Layout
from regreen.records.failures import Step

_IN_MEMORY_BYTES = 64 << 20
_OPEN_BLOCKS = 8


@dataclass(frozen=True, slots=True)
class Block:
    first_line: int
    line_count: int
    text: bytes
    """Valid UTF-8, cleaned and redacted. Every line ends in a newline."""
    stamps: bytes = b""
    """One line per line of text, holding its ISO time in UTC or nothing. Empty when no line has one."""


@dataclass(frozen=True, slots=True)
class _Spilled:
    offset: int
    line_count: int
    text_size: int
    stamps_size: int


class Log:
    """Built by the reader. Close it, since a large one keeps its redacted text in a temporary file."""

    def __init__(self, name: str, first_line: int = 1) -> None:
        self.name = name
        self.first_line = first_line
        self.last_line = first_line - 1
        self.layout = Layout()
        self.warnings: list[str] = []
        self._blocks: list[Block | _Spilled] = []
        self._first_lines: list[int] = []
        self._size = 0
        self._spill: IO[bytes] | None = None
        self._split: dict[int, list[bytes]] = {}
        self._latest: tuple[int, list[bytes]] = (0, [])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._spill:
            self._spill.close()

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.layout.steps

    def append(self, text: bytes, stamps: bytes = b"") -> None:
        block = Block(self.last_line + 1, text.count(b"\n"), text, stamps)
        self._size += len(text) + len(stamps)
        self._blocks.append(block if self._size <= _IN_MEMORY_BYTES else self._write(block))
        self._first_lines.append(block.first_line)
        self.last_line += block.line_count

    def blocks(self) -> Iterator[Block]:
        return map(self._block, range(len(self._blocks)))

    def texts(self, lines: range) -> Iterator[tuple[int, bytes]]:
        """Exactly these lines, as runs of text, each with the number of its first line."""
        start = max(0, bisect_right(self._first_lines, lines.start) - 1)
        for index in range(start, bisect_left(self._first_lines, lines.stop)):
            first, count = self._first_lines[index], self._blocks[index].line_count
            if lines.start <= first and first + count <= lines.stop:
                yield first, self._block(index).text
            elif part := self._lines(index)[max(0, lines.start - first) : lines.stop - first]:
                yield max(first, lines.start), b"\n".join([*part, b""])

    def line(self, number: int) -> str:
        """The text of one line, or nothing for a number outside the log."""
        first, lines = self._latest
        if not 0 <= number - first < len(lines):
            if not self.first_line <= number <= self.last_line:
                return ""
            index = bisect_right(self._first_lines, number) - 1
            first, lines = self._latest = (self._first_lines[index], self._lines(index))
        return lines[number - first].decode()

    def _lines(self, index: int) -> list[bytes]:
        if (lines := self._split.get(index)) is None:
            if len(self._split) == _OPEN_BLOCKS:
                del self._split[next(iter(self._split))]
            lines = self._split[index] = self._block(index).text.split(b"\n")
            lines.pop()
        return lines

    def _block(self, index: int) -> Block:
        kept = self._blocks[index]
        if isinstance(kept, Block):
            return kept
        assert self._spill
        self._spill.seek(kept.offset)
        text = self._spill.read(kept.text_size)
        return Block(self._first_lines[index], kept.line_count, text, self._spill.read(kept.stamps_size))

    def _write(self, block: Block) -> _Spilled:
        try:
            self._spill = self._spill or TemporaryFile(buffering=0)  # noqa: SIM115
            offset = self._spill.seek(0, 2)
            pending = memoryview(block.text + block.stamps)
            while pending:
                pending = pending[self._spill.write(pending) :]
        except OSError as error:
            raise RegreenError(
                f"a log this large needs room in the temporary folder ({error.strerror}). "
                "Free some, or point TMPDIR elsewhere"
            ) from error
        return _Spilled(offset, block.line_count, len(block.text), len(block.stamps))
