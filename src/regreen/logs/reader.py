"""The one reader: bytes in, clean and redacted lines with their steps out."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

from regreen.logs.clean import settle, strip_escapes
from regreen.logs.decode import NotALogError, read_chunks
from regreen.logs.log import Log
from regreen.logs.redact import Redactor, redact
from regreen.logs.stamps import StampSplitter, buildkite_stamps
from regreen.logs.systems import LayoutReader

# `gh run view --log` puts the job and the step, each followed by a tab, before every line.
_GH_LINE = re.compile(
    rb"^[^\t\n]{1,300}\t[^\t\n]{1,300}\t(?:\xef\xbb\xbf)?(?:\d{4}-\d\d-\d\dT\d\d:|##\[)", re.M
)
_GH_RUN = re.compile(rb"(([^\t\n]{1,300})\t([^\t\n]{1,300})\t).*\n(?:\1.*\n)*|.*\n")
_GH_UNNAMED_STEPS = (b"UNKNOWN STEP", b"UNKNOWN")


class LogBuilder:
    """Feeds runs of raw lines through cleaning and redaction into a `Log`."""

    def __init__(self, name: str, first_line: int = 1, *, stamps: bool = False, lazy: bool = False) -> None:
        """A `lazy` log redacts lines as they are asked for, which pays unless all of them will be."""
        self._lazy = lazy
        self.log = Log(name, first_line)
        self._keep_stamps = stamps
        self._stamps = StampSplitter(keep=stamps)
        self._redactor = Redactor()
        self._layout = LayoutReader()
        self._held: list[bytes] = []
        self._held_lines = 0

    def name_step(self, name: str) -> None:
        """Start a step that the container names, which the log's own text may not."""
        self._layout.name_step(self.log.last_line + 1 + self._held_lines, name)

    def hold(self, lines: bytes) -> None:
        """Queue lines for the next `flush`: cleaning is cheaper in bulk."""
        self._held.append(lines)
        self._held_lines += lines.count(b"\n")

    def flush(self) -> None:
        if self._held:
            self.add(b"".join(self._held))
            self._held, self._held_lines = [], 0

    def add(self, lines: bytes) -> None:
        embedded = buildkite_stamps(lines) if self._keep_stamps else b""
        if self.log.last_line < self.log.first_line:
            self._layout.recognise(lines)
        text, stamps = self._stamps.split(strip_escapes(lines))
        text = settle(self._layout.drop_folds(text))
        redact_now = not (self._lazy and self._redactor.can_skip(text))
        if redact_now:
            text = self._redactor.redact(text)
        self._layout.scan(text, self.log.last_line + 1, redacted=redact_now)
        self.log.append(text, embedded or stamps, redacted=redact_now)

    def finish(self, warnings: list[str]) -> Log:
        self.flush()
        self.log.layout = self._layout.finish(self.log.first_line, self.log.last_line)
        self.log.warnings += warnings
        warnings.clear()
        if self.log.layout.cut_short:
            self.log.warnings.append("the log stops before the job ends, so it was read as far as it goes")
        return self.log


def read_log(stream: IO[bytes], name: str, *, stamps: bool = True) -> Log:
    """Read a stream that holds one job."""
    warnings: list[str] = []
    builder = LogBuilder(name, stamps=stamps)
    try:
        for chunk in read_chunks(stream, warnings):
            builder.add(_without_gh_columns(chunk) if _is_gh_output(chunk) else chunk)
    except BaseException:
        builder.log.close()
        raise
    return builder.finish(warnings)


def read_logs(stream: IO[bytes], name: str) -> Iterator[Log]:
    """Read a stream that may hold several jobs. Each log is closed when the next is asked for."""
    warnings: list[str] = []
    builder = LogBuilder(name, lazy=True)
    job = step = None
    try:
        for chunk in read_chunks(stream, warnings):
            if job is None and not (builder.log.last_line == 0 and _is_gh_output(chunk)):
                builder.add(chunk)
                continue
            for columns, lines in _gh_runs(chunk):
                if columns and columns[0] != job:
                    if job is not None:
                        with builder.finish([]) as log:
                            yield log
                        builder = LogBuilder("", log.last_line + 1, lazy=True)
                    job, step = columns[0], None
                    builder.log.name = _label(job)
                if columns and columns[1] != step and columns[1] not in _GH_UNNAMED_STEPS:
                    step = columns[1]
                    builder.name_step(_label(step))
                builder.hold(lines)
            builder.flush()
        yield builder.finish(warnings)
    finally:
        builder.log.close()


def read_steps(steps: Iterable[tuple[str, IO[bytes]]], name: str) -> Iterator[Log]:
    """Read a job that comes as one named stream a step. Its lines are numbered straight through."""
    warnings: list[str] = []
    builder = LogBuilder(name, lazy=True)
    with builder.log:
        for step, stream in steps:
            builder.name_step(_label(step.encode(errors="replace")))
            with suppress(NotALogError):
                for chunk in read_chunks(stream, warnings):
                    builder.add(chunk)
        yield builder.finish(warnings)


def _is_gh_output(chunk: bytes) -> bool:
    return b"\t" in chunk[:2048] and _GH_LINE.search(chunk, 0, 2048) is not None


def _gh_runs(chunk: bytes) -> Iterator[tuple[tuple[bytes, bytes] | None, bytes]]:
    """Split into runs of lines that share their job and step, and take those columns off."""
    for run in _GH_RUN.finditer(chunk):
        if run[1]:
            yield (run[2], run[3]), run[0][len(run[1]) :].replace(b"\n" + run[1], b"\n")
        else:
            yield None, run[0]


def _without_gh_columns(chunk: bytes) -> bytes:
    return b"".join(lines for _, lines in _gh_runs(chunk))


def _label(column: bytes) -> str:
    return redact(settle(strip_escapes(column + b"\n")).decode().strip())
