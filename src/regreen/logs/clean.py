"""Turns terminal output into the text that a person would have seen, keeping every `\\n`."""

import re

# Codes come in runs, and each match has a fixed cost.
_COLOUR = re.compile(rb"\x1b\[[0-9;]*+[mK](?:\x1b\[[0-9;]*+[mK])*+")
_TO_FIRST_COLUMN = re.compile(rb"\x1b\[[01]?G")
_REDRAW = re.compile(rb"\r[^\r\n].*")
_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]_P^X][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?")
# `cat -v`, the GitHub CLI and web pages write the escape character out as text.
_SPELLED_ESCAPES = tuple(
    (rarest_byte, re.compile(re.escape(spelling.encode()) + rb"(?:\[[0-9;?]*[A-Za-z]|\(B|_bk;t=\d+\^G)"))
    for spelling, rarest_byte in (("^[", b"^"), ("\ufffd", b"\xbd"), ("␛", b"\x9b"))
)
# For reversed text: `re` skips ahead to a pattern's first byte only if that is a literal.
_STRUCK_OVER_BACKWARDS = re.compile(rb"\x08[ -~]")
_CONTROLS = bytes(set(range(32)) - set(b"\t\n")) + b"\x7f"
_C1_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")
_BOM = "\ufeff".encode()


def strip_escapes(text: bytes) -> bytes:
    if b"\xef" in text:
        text = text.replace(_BOM, b"")
    if b"\x1b" in text:
        text = _COLOUR.sub(b"", text)
    if b"\x1b" in text:
        # Moving the cursor to the first column is a carriage return by another name.
        text = _ESCAPE.sub(b"", _TO_FIRST_COLUMN.sub(b"\r", text))
    for rarest_byte, spelled in _SPELLED_ESCAPES:
        if rarest_byte in text:
            text = spelled.sub(b"", text)
    return text


def settle(text: bytes) -> bytes:
    """Apply carriage returns and drop control characters, leaving valid UTF-8."""
    if b"\r" in text:
        text = _keep_last_redraw(text)
    if b"\x08" in text:
        text = _STRUCK_OVER_BACKWARDS.sub(b"", text[::-1])[::-1]
    text = text.translate(None, _CONTROLS)
    if text.isascii():
        return text
    try:
        text.decode()
    except UnicodeDecodeError:
        text = text.decode(errors="replace").encode()
    return _C1_CONTROL.sub(b"", text) if b"\xc2" in text else text


def clean_text(text: str) -> str:
    return settle(strip_escapes(text.encode(errors="replace") + b"\n"))[:-1].decode()


def _keep_last_redraw(text: bytes) -> bytes:
    pieces: list[bytes] = []
    done = 0
    for redraw in _REDRAW.finditer(text):
        start, end = text.rfind(b"\n", 0, redraw.start()) + 1, redraw.end()
        pieces += (text[done:start], text[start:end].rstrip().rpartition(b"\r")[2])
        done = end
    return b"".join([*pieces, text[done:]])
