"""Takes the CI system's timestamps off the front of lines."""

import re
from datetime import UTC, datetime

_TIME = rb"(\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d\d\d)?)\d*Z"
_GITLAB_STAMP = re.compile(_TIME + rb" ([0-9a-f]{2}[OE])([ +])")
_GITLAB_FIRST = re.compile(rb"\n" + _GITLAB_STAMP.pattern)
_BUILDKITE_STAMP = re.compile(rb"\x1b_bk;t=(\d{13})\x07")
_CLOCK = rb"\[?\d\d:\d\d:\d\d(?:\.\d+)?\]?(?: |(?=\n))"
_SAMPLE_BYTES = 32 << 10


class _Style:
    def __init__(self, stamp: bytes, share: float) -> None:
        self.bare = re.compile(rb"\n" + stamp)
        self.optional = re.compile(rb"\n(?:" + stamp + rb"|)")
        self.share = share


_STYLES = (
    _Style(_TIME + rb" ?", share=0),
    _Style(rb"\[" + _TIME + rb"\] ?", share=0),
    # Tools print bare clock times too, so only one on nearly every line is the CI system's.
    _Style(rb"()" + _CLOCK, share=0.8),
)


def split_stamps(text: bytes, *, keep: bool) -> tuple[bytes, bytes]:
    """Return the lines without their timestamps and, if kept, a line holding each one's ISO time."""
    text = b"\n" + text
    sample = text[:_SAMPLE_BYTES]
    if _GITLAB_FIRST.search(sample, 0, 1024):
        return _join_gitlab_continuations(text[1:])
    for style in _STYLES:
        if style.bare.search(sample) and (
            not style.share or len(style.bare.findall(sample)) >= style.share * (sample.count(b"\n") - 1)
        ):
            if not keep:
                return style.bare.sub(b"\n", text)[1:], b""
            parts = style.optional.split(text[:-1])
            times = [time or b"" for time in parts[1::2]]
            return b"\n".join(parts[2::2]) + b"\n", b"\n".join(times) + b"\n"
    return text[1:], b""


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
