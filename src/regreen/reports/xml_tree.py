"""XML to a bounded tree, forgiving the illegal characters that test runners write."""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

from regreen.errors import RegreenError
from regreen.reports import limits

_DECLARATION = re.compile(r"(?s)(?:\s|<!--.*?-->)*+<\?xml\s[^>]*\?>")
# XML cannot hold ESC. Its picture stands in, so that whole colour codes can be removed later.
_CONTROLS = dict.fromkeys({*range(32), 0xFFFE, 0xFFFF} - {9, 10, 13}, "") | {0x1B: "␛"}
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]+")
_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,8}));")
_LONGEST_REFERENCE = len("&#x00000000;")
_UNUSED_TEXT = frozenset({"output", "StdOut", "StdErr", "DebugTrace"})
_OUTPUT = ("system-out", "system-err")


def parse_xml(chunks: Iterable[str]) -> Element:
    """Tags lose their namespace prefix, and an element's `text` is all the text directly inside it."""
    builder = _Builder()
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.add_text
    parser.StartDoctypeDeclHandler = _refuse_definitions
    fed = parsed = 0
    try:
        for chunk in _make_legal(chunks):
            data = chunk.encode(errors="replace")
            parser.Parse(data, False)
            fed, parsed = fed + len(data), max(parsed, parser.CurrentByteIndex)
            # expat rescans an unfinished tag for every chunk, which is quadratic.
            if fed - parsed > limits.MAX_TAG_BYTES:
                size = limits.MAX_TAG_BYTES // limits.MEGABYTE
                raise RegreenError(f"the XML has a tag or comment larger than {size} MB")
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        reason = expat.errors.messages[error.code]
        if reason.startswith(("no element found", "unclosed")):
            raise RegreenError(
                f"the XML is cut short at line {error.lineno}: was the test run killed while writing it?"
            ) from None
        raise RegreenError(f"the XML is malformed at line {error.lineno}: {reason}") from None
    return builder.document[0]


def text_at(element: Element, path: str) -> str:
    return element.findtext(path) or ""


def _refuse_definitions(name: str, system: str | None, public: str | None, has_definitions: bool) -> None:
    if has_definitions:
        raise RegreenError("the XML declares entities or a DTD of its own, which can expand without bound")


def _make_legal(chunks: Iterable[str]) -> Iterator[str]:
    held = ""
    for number, chunk in enumerate(chunks):
        text = held + chunk
        if number == 0 and (declaration := _DECLARATION.match(text)):
            # It is illegal after a blank line or a comment, and the encoding is settled already.
            text = text.replace(declaration[0], "\n" * declaration[0].count("\n"), 1)
        split = text.rfind("&", -_LONGEST_REFERENCE)
        text, held = (text, "") if split < 0 else (text[:split], text[split:])
        yield _replace_illegal(text)
    yield _replace_illegal(held)


def _replace_illegal(text: str) -> str:
    return _REFERENCE.sub(_replace_reference, _CONTROL.sub(lambda run: run[0].translate(_CONTROLS), text))


def _replace_reference(reference: re.Match[str]) -> str:
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    return "\ufffd" if 0xD800 <= code <= 0xDFFF or code > 0x10FFFF else _CONTROLS.get(code, reference[0])


class _Builder:
    def __init__(self) -> None:
        self.document = Element("")
        self._open = [self.document]
        self._count = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._count += 1
        if len(self._open) > limits.MAX_DEPTH:
            raise RegreenError(f"the XML is nested more than {limits.MAX_DEPTH} levels deep")
        if self._count > limits.MAX_ELEMENTS:
            raise RegreenError(f"the XML has more than {limits.MAX_ELEMENTS:,} elements: split the report")
        self._open.append(SubElement(self._open[-1], tag.rpartition(":")[2], attributes))

    def add_text(self, text: str) -> None:
        element = self._open[-1]
        if (element.text or not text.isspace()) and element.tag not in _UNUSED_TEXT:
            text = (element.text or "") + text
            # The slack keeps a long text from being cut again for every piece.
            too_long = len(text) > 2 * limits.MAX_RAW_TEXT
            element.text = limits.shorten(text, limits.MAX_RAW_TEXT) if too_long else text

    def end(self, tag: str) -> None:
        element = self._open.pop()
        # What passing tests printed is most of a large report, and is never shown.
        passed = element.tag == "testcase" and element.get("status", "run") == "run"
        if passed and all(child.tag in _OUTPUT for child in element):
            del element[:]
