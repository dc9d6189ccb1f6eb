"""One job's log: clean, numbered lines that need not fit in memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from tempfile import TemporaryFile
from typing import IO, Self

from regreen.errors import RegreenError
from regreen.logs.layout import Layout
from regreen.logs.matching import LineFinder
from regreen.logs.redact import redact_lines
from regreen.records.failures import Step

_IN_MEMORY_BYTES = 64 << 20
_OPEN_BLOCKS = 8
_PAGE_LINES = 32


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


@dataclass(frozen=True, slots=True)
class _Split:
    lines: list[bytes]
    pages: dict[int, list[str]]
    """Runs of those lines, redacted and decoded, by their offset."""


class Log:
    """Built by the reader. Close it, since a large one keeps its redacted text in a temporary file.

    An answer reads few of a log's lines, so text in memory may be redacted on its way out, not its way in.
    Every public method that returns text must pass it through `_safe`.
    """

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
        self._unredacted: set[int] = set()
        self._splits: dict[int, _Split] = {}
        self._page: tuple[int, list[str]] = (0, [])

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

    def append(self, text: bytes, stamps: bytes = b"", *, redacted: bool = True) -> None:
        """Text that is not yet redacted must be outside any PEM block: see `Redactor.can_skip`."""
        block = Block(self.last_line + 1, text.count(b"\n"), text, stamps)
        self._size += len(text) + len(stamps)
        if self._size > _IN_MEMORY_BYTES:
            self._blocks.append(self._write(block if redacted else replace(block, text=redact_lines(text))))
        else:
            if not redacted:
                self._unredacted.add(len(self._blocks))
            self._blocks.append(block)
        self._first_lines.append(block.first_line)
        self.last_line += block.line_count

    def blocks(self) -> Iterator[Block]:
        for index in range(len(self._blocks)):
            block = self._block(index)
            yield replace(block, text=self._safe(index, block.text))

    def texts(self, lines: range) -> Iterator[tuple[int, bytes]]:
        """Exactly these lines, as runs of text, each with the number of its first line."""
        return ((first, self._safe(index, text)) for index, first, text in self._runs(lines))

    def search(self, finder: LineFinder, lines: range) -> Iterator[tuple[int, bytes]]:
        """The number and text of each line found. The finder may see a line before its redaction."""
        for index, number, text in self._runs(lines):
            counted = 0
            for start, end in finder.spans(text):
                number += text.count(b"\n", counted, start)
                counted = start
                yield number, self._safe(index, text[start : end + 1])[:-1]

    def line(self, number: int) -> str:
        """The text of one line, or nothing for a number outside the log."""
        first, page = self._page
        if not 0 <= number - first < len(page):
            if not self.first_line <= number <= self.last_line:
                return ""
            first, page = self._page = self._page_with(number)
        return page[number - first]

    def _safe(self, index: int, text: bytes) -> bytes:
        return redact_lines(text) if index in self._unredacted else text

    def _page_with(self, number: int) -> tuple[int, list[str]]:
        index = bisect_right(self._first_lines, number) - 1
        first, split = self._first_lines[index], self._split(index)
        offset = (number - first) // _PAGE_LINES * _PAGE_LINES
        if offset not in split.pages:
            text = self._safe(index, b"\n".join([*split.lines[offset : offset + _PAGE_LINES], b""]))
            split.pages[offset] = text[:-1].decode().split("\n")
        return first + offset, split.pages[offset]

    def _runs(self, lines: range) -> Iterator[tuple[int, int, bytes]]:
        start = max(0, bisect_right(self._first_lines, lines.start) - 1)
        for index in range(start, bisect_left(self._first_lines, lines.stop)):
            first, count = self._first_lines[index], self._blocks[index].line_count
            if lines.start <= first and first + count <= lines.stop:
                yield index, first, self._block(index).text
            elif part := self._split(index).lines[max(0, lines.start - first) : lines.stop - first]:
                yield index, max(first, lines.start), b"\n".join([*part, b""])

    def _split(self, index: int) -> _Split:
        if (split := self._splits.get(index)) is None:
            if len(self._splits) == _OPEN_BLOCKS:
                del self._splits[next(iter(self._splits))]
            split = self._splits[index] = _Split(self._block(index).text.split(b"\n"), {})
            split.lines.pop()
        return split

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
