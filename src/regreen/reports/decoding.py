"""Bytes to text, trusting the bytes over what the report declares about them."""

import codecs
import re
from collections.abc import Iterable, Iterator

# UTF-32 comes first, as its little-endian mark starts with UTF-16's. The second choice is for no mark at all.
_WIDE_ENCODINGS = (
    ("utf-32-le", rb"\xff\xfe\0\0|[^\0]\0\0\0"),
    ("utf-32-be", rb"\0\0\xfe\xff|\0\0\0[^\0]"),
    ("utf-16-le", rb"\xff\xfe|[^\0]\0[^\0]\0"),
    ("utf-16-be", rb"\xfe\xff|\0[^\0]\0[^\0]"),
)
# Not any codec that Python knows: some, such as ISO-2022, raise on bad input whatever they are told.
_DECLARED_LEGACY = (
    rb"""(?i)\s*<\?xml[^>]*encoding=["']((?:iso.?8859|windows|cp|shift|euc|gb|big5|koi8)[\w-]*)"""
)
_STRAY_BYTE = "[\udc80-\udcff]"


def decode(head: bytes, rest: Iterable[bytes] = ()) -> Iterator[str]:
    """Yield the text of `head`, without byte order marks, and then of each further chunk."""
    encoding = _detect_encoding(head)
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if encoding == "utf-8" else "replace")
    yield _mend(decoder.decode(head)).lstrip("\ufeff")
    for chunk in rest:
        yield _mend(decoder.decode(chunk))


def _detect_encoding(head: bytes) -> str:
    for encoding, opening in _WIDE_ENCODINGS:
        if re.match(opening, head):
            return encoding
    declared = re.match(_DECLARED_LEGACY, head)
    if declared and (head.isascii() or "\ufffd" in head.decode(errors="replace")[:-1]):
        try:
            return codecs.lookup(declared[1].decode()).name
        except LookupError:
            pass
    return "utf-8"


def _mend(text: str) -> str:
    """Bytes that are not UTF-8 nearly always come from a Windows console or editor."""
    if text.isascii():
        return text
    return re.sub(
        f"{_STRAY_BYTE}+",
        lambda run: run[0].encode(errors="surrogateescape").decode("cp1252", "replace"),
        text,
    )
