"""Takes the CI system's timestamps off the front of lines."""

import re
from datetime import UTC, datetime

_TIME = rb"(\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d\d\d)?)\d*Z"
_GITLAB_STAMP = re.compile(_TIME + rb" ([0-9a-f]{2}[OE])([ +])")
_GITLAB_FIRST = re.compile(rb"\n" + _GITLAB_STAMP.pattern)
_BUILDKITE_STAMP = re.compile(rb"\x1b_bk;t=(\d{13})\x07")
_CLOCK = rb"\[?\d\d:\d\d:\d\d(?:\.\d+)?\]?(?: |(?=\n))"
_ANY_STYLE = re.compile(rb"\n\[?\d(?:\d:|\d..-)")
_SAMPLE_BYTES = 8 << 10


class _Style:
    def __init__(self, stamp: bytes, share: float = 0, quick: bytes | None = None) -> None:
        self.bare = re.compile(rb"\n" + (quick or stamp))
        self.optional = re.compile(rb"\n(?:" + stamp + rb"|)")
        self.share = share

    def fits(self, sample: bytes) -> bool:
        if not self.bare.search(sample):
            return False
        return not self.share or len(self.bare.findall(sample)) >= self.share * (sample.count(b"\n") - 1)


_STYLES = (
    _Style(_TIME + rb" ?", quick=rb"[12]\d..-..-..T..:..:[0-9.]++Z ?"),
    _Style(rb"\[" + _TIME + rb"\] ?"),
    # Tools print bare clock times too, so only one on nearly every line is the CI system's.
    _Style(rb"()" + _CLOCK, share=0.8),
)


class StampSplitter:
    """Learns a log's style of timestamp from the first lines that have one."""

    def __init__(self, *, keep: bool) -> None:
        self._keep = keep
        self._style: _Style | None = None

    def split(self, text: bytes) -> tuple[bytes, bytes]:
        """Return the lines without their timestamps and, if kept, a line holding each one's ISO time."""
        sample = b"\n" + text[:_SAMPLE_BYTES]
        if _GITLAB_FIRST.search(sample, 0, 1024):
            return _join_gitlab_continuations(text)
        if not self._style and _ANY_STYLE.search(sample):
            self._style = next((style for style in _STYLES if style.fits(sample)), None)
        if not (style := self._style):
            return text, b""
        if not self._keep:
            return style.bare.sub(b"\n", b"\n" + text)[1:], b""
        parts = style.optional.split(b"\n" + text[:-1])
        times = [time or b"" for time in parts[1::2]]
        return b"\n".join(parts[2::2]) + b"\n", b"\n".join(times) + b"\n"


def buildkite_stamps(text: bytes) -> bytes:
    """Buildkite's times are escape sequences, so they must be read before those are stripped."""
    if b"\x1b_bk;t=" not in text[:_SAMPLE_BYTES]:
        return b""
    found = (_BUILDKITE_STAMP.search(line) for line in text.split(b"\n")[:-1])
    return "".join(f"{_iso(int(stamp[1])) if stamp else ''}\n" for stamp in found).encode()


def _iso(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")[:23]


def _join_gitlab_continuations(text: bytes) -> tuple[bytes, bytes]:
    """Move each continuation to the line that it continues, leaving a blank so that numbers hold."""
    lines: list[list[bytes]] = []
    times = []
    open_line: dict[bytes, list[bytes]] = {}
    for line in text.split(b"\n")[:-1]:
        stamp = _GITLAB_STAMP.match(line)
        lines.append([])
        times.append(stamp[1] if stamp else b"")
        if not stamp:
            lines[-1].append(line)
            continue
        if stamp[3] == b" " or stamp[2] not in open_line:
            open_line[stamp[2]] = lines[-1]
        open_line[stamp[2]].append(line[stamp.end() :])
    return b"\n".join(map(b"".join, lines)) + b"\n", b"\n".join(times) + b"\n"
