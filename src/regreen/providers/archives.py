"""Takes test reports and small text files out of an artifact, which any pull request can fill.

Members are only ever read as streams: their names are labels, never paths.
"""

import re
import zipfile
import zlib
from dataclasses import dataclass, field

from regreen.providers.spool import Download, Spool
from regreen.records.history import Attachment
from regreen.reports import looks_like_report

MAX_ARCHIVE_BYTES = 20 << 20
MAX_MEMBERS = 5_000
MAX_REPORT_BYTES = 32 << 20
MAX_TEXT_BYTES = 1 << 20
MAX_TEXTS = 20
MAX_UNPACKED_BYTES = 128 << 20

# Text, but written for a browser or a program.
_NOT_FOR_READING = (".html", ".htm", ".css", ".js", ".map", ".svg", ".xml", ".lcov", ".info")
# The other methods inflate without a bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


@dataclass(slots=True)
class Contents:
    reports: list[Attachment] = field(default_factory=list)
    texts: list[Attachment] = field(default_factory=list)
    problem: str = ""


def unpack(name: str, archive: Download, spool: Spool, *, keep_texts: bool) -> Contents:
    contents = Contents()
    try:
        with archive.open() as stream, zipfile.ZipFile(stream) as zipped:
            members = [
                each for each in zipped.infolist() if each.file_size and each.compress_type in _METHODS
            ]
            room = MAX_UNPACKED_BYTES
            for member in members[:MAX_MEMBERS]:
                shelf = _shelf_for(zipped, member, contents, keep_texts)
                if shelf is None:
                    continue
                if member.file_size > min(room, MAX_REPORT_BYTES):
                    contents.problem = "holds more than regreen unpacks"
                    continue
                room -= member.file_size
                shelf.append(Attachment(f"{name}/{_label(member)}", _copy(zipped, member, spool).open))
            if len(members) > MAX_MEMBERS:
                contents.problem = f"holds more than {MAX_MEMBERS:,} files"
    except _DAMAGE:
        contents.problem = "is not a readable zip archive"
    return contents


def _shelf_for(
    zipped: zipfile.ZipFile, member: zipfile.ZipInfo, contents: Contents, keep_texts: bool
) -> list[Attachment] | None:
    with zipped.open(member) as stream:
        head = stream.read(8192)
    name = member.filename.lower()
    if looks_like_report(head):
        return contents.reports
    is_small_text = member.file_size <= MAX_TEXT_BYTES and b"\0" not in head
    if (
        keep_texts
        and is_small_text
        and not name.endswith(_NOT_FOR_READING)
        and len(contents.texts) < MAX_TEXTS
    ):
        return contents.texts
    return None


def _copy(zipped: zipfile.ZipFile, member: zipfile.ZipInfo, spool: Spool) -> Download:
    with zipped.open(member) as stream:
        return spool.add(iter(lambda: stream.read(1 << 16), b""), member.file_size)


def _label(member: zipfile.ZipInfo) -> str:
    return "/".join(part for part in re.split(r"[/\\]", member.filename) if part.strip("."))[-200:]
