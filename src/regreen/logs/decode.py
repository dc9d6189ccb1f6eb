"""Turns a byte stream into runs of whole UTF-8 lines, or says why it is not a log."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

from regreen.errors import RegreenError

CHUNK_BYTES = 64 << 10
MAX_LINE_BYTES = 1 << 20
MAX_JSON_BYTES = 64 << 20

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# PowerShell decodes a program's UTF-8 in the console's code page. The garbled BOM tells which.
_GARBLED_BOMS = tuple((codecs.BOM_UTF8.decode(page).encode(), page) for page in ("cp437", "cp850", "cp1252"))
_TEXT_BYTES = bytes(range(32, 256)) + b"\a\b\t\n\f\r\x1b"
_OTHER_FORMATS = (
    (rb"\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\x00 ]", "archive"),
    (rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a|\x7fELF", "binary"),
    (rb"(?is)\s*(?:<\?xml[^>]*>\s*|<!--.{0,999}?-->\s*)*<(?:!doctype html|html|head|body)[\s>]", "html"),
    (rb"\s*(?:<\?xml[^>]*>\s*)?<Error>\s*<Code>(\w+)", "service"),
    (
        rb'\s*\{\s*"(?:message|error)"\s*:\s*"([\w .,:-]{1,200})"\s*(?:\}\s*\Z|,\s*"documentation_url")',
        "service",
    ),
    (rb"version https://git-lfs", "pointer"),
)
_NOT_A_LOG = {
    "archive": "this kind of archive is not read, only zip and gzip are. Unpack it and pass the folder",
    "binary": "this is a binary file, not a log",
    "html": "this is an HTML page, not a log: probably a sign-in or error page. Download the raw log",
    "service": "this is a service's error reply ({}), not a log. Download the log again",
    "pointer": "this is a Git LFS pointer, not the log itself. Run `git lfs pull`",
}
_JSON_LOG = re.compile(rb'\s*(?:\[\s*\{\s*"(?:message|type|time|truncated)"|\{\s*"(?:url|content)")\s*:')


class NotALogError(RegreenError):
    """The input is empty or some other kind of file. Among many files, such a one is passed over."""


def read_chunks(stream: IO[bytes], warnings: list[str]) -> Iterator[bytes]:
    """Yield the stream as UTF-8 (not yet validated), each piece ending in a newline."""
    pieces = _as_utf8(iter(partial(stream.read, CHUNK_BYTES), b""))
    head = next(pieces, b"").removeprefix(codecs.BOM_UTF8)
    while not head.strip() and len(head) < CHUNK_BYTES and (more := next(pieces, b"")):
        head += more
    _refuse_other_files(head)
    if _JSON_LOG.match(head):
        pieces = _unwrap_json(chain([head], pieces))
        head = next(pieces, b"")
    if b"\n" not in head.rstrip() and head.count(b"\r") > 1 and len(head) < CHUNK_BYTES:
        warnings.append("it has no line feeds, so carriage returns were counted as line ends")
        head = head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    chunks = _whole_lines(chain([head], pieces), warnings)
    page = next((page for garbled, page in _GARBLED_BOMS if garbled in head[:512]), None)
    return (_ungarble(chunk, page) for chunk in chunks) if page else chunks


def _as_utf8(pieces: Iterator[bytes]) -> Iterator[bytes]:
    head = next(pieces, b"")
    encoding = next((name for bom, name in _BOMS if head.startswith(bom)), None) or _bare_utf16(head[:400])
    if not encoding:
        return chain([head], pieces)
    return (text.encode() for text in codecs.iterdecode(chain([head], pieces), encoding, "replace"))


def _bare_utf16(sample: bytes) -> str | None:
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) < len(sample) * 0.4 or min(even, odd) >= len(sample) * 0.05:
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _refuse_other_files(head: bytes) -> None:
    if len(head) < CHUNK_BYTES and not head.strip():
        raise NotALogError("it is empty. Check that the download or the redirection worked")
    for pattern, kind in _OTHER_FORMATS:
        if match := re.match(pattern, head[:4096]):
            raise NotALogError(_NOT_A_LOG[kind].format(*(group.decode() for group in match.groups())))
    sample = head[:8192]
    if len(sample.translate(None, _TEXT_BYTES)) > max(2, len(sample) * 0.05) and not _reads_as_text(head):
        raise NotALogError(_NOT_A_LOG["binary"])


def _reads_as_text(head: bytes) -> bool:
    """A job may print binary data, or a crash may leave NULs, in a log that begins as plain lines."""
    return re.match(rb"(?:[^\x00-\x06\x0e-\x1a\n]{1,2000}\n+){2}", head) is not None


def _unwrap_json(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """CircleCI serves a step's output as a list of messages, and Buildkite a log as one field."""
    held = bytearray()
    for piece in pieces:
        held += piece
        if len(held) > MAX_JSON_BYTES:
            return chain([bytes(held)], pieces)
    try:
        document: Any = json.loads(held.decode(errors="replace"))
        text = document["content"] if isinstance(document, dict) else "".join(m["message"] for m in document)
        held = bytearray(text.encode(errors="replace"))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass  # A log whose lines merely look like JSON.
    return (bytes(held[start : start + CHUNK_BYTES]) for start in range(0, len(held), CHUNK_BYTES))


def _whole_lines(pieces: Iterable[bytes], warnings: list[str]) -> Iterator[bytes]:
    pending = b""
    too_long = f"the middle of a line longer than {MAX_LINE_BYTES >> 20} MB was left out"
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if end:
            yield pending + piece[:end]
            pending = piece[end:]
            continue
        pending += piece
        if len(pending) > MAX_LINE_BYTES:
            pending = pending[: MAX_LINE_BYTES // 2] + " … ".encode() + pending[-MAX_LINE_BYTES // 2 :]
            if too_long not in warnings:
                warnings.append(too_long)
    if pending:
        yield pending + b"\n"


def _ungarble(chunk: bytes, page: str) -> bytes:
    def restore(line: bytes) -> bytes:
        try:
            return line.decode().encode(page).decode().encode()
        except UnicodeError:
            return line

    return b"\n".join(line if line.isascii() else restore(line) for line in chunk.split(b"\n"))
