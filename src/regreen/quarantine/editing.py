"""Changes the quarantine file's text in place, so that people's comments and order stay."""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import yaml

from regreen.errors import RegreenError
from regreen.quarantine.entries import Entry, fields_of, read_document

_HEADER = """\
# These tests still run. `regreen gate` lets a build pass when they fail with the error given here,
# up to and including the day on which their entry expires.
version: 1
"""


def with_entries(text: str, entries: Iterable[Entry]) -> str:
    """The file's new text; `text` is empty where there is no file. An entry that is there is renewed."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    text += "" if text.endswith("\n") or not text else "\n"
    document = read_document(text)
    if document.tests is None:
        text += ("" if re.search(r"(?m)^\W*version\W*:", re.sub("#.*", "", text)) else _HEADER) + "tests:\n"
        document = read_document(text)
    waiting = {entry.identity: entry for entry in entries}
    wanted, edits = [], []
    for old, node in zip(document.entries, document.tests.value, strict=True):
        new = waiting.pop(old.identity, old)
        wanted.append(replace(old, expires=new.expires))
        if new is not old:
            expires = fields_of(node)["expires"]
            edits.append((expires.start_mark.index, expires.end_mark.index, new.expires.isoformat()))
    if waiting:
        if document.entries:
            start, end = _extent(text, document.tests.value[-1])
            indent = re.split(r"\S", text[start:end], maxsplit=1)[0]
        else:
            edits.append((document.tests_key.end_mark.index, document.tests.end_mark.index, ":"))
            end, indent = text.index("\n", document.tests.end_mark.index) + 1, "  "
        edits.append((end, end, "".join(_written(entry, indent) for entry in waiting.values())))
    return _edited(text, edits, [*wanted, *waiting.values()]).replace("\n", newline)


def without_entries(text: str, unwanted: Callable[[Entry], bool]) -> str:
    document = read_document(text)
    nodes = document.tests.value if document.entries else []
    edits = [
        (*_extent(text, node), "")
        for entry, node in zip(document.entries, nodes, strict=True)
        if unwanted(entry)
    ]
    return _edited(text, edits, [entry for entry in document.entries if not unwanted(entry)])


def _extent(text: str, node: Any) -> tuple[int, int]:
    """An entry's whole lines. YAML's own end for it lies past the comments that follow."""
    last = node if node.flow_style else node.value[-1][1]
    end = text.find("\n", len(text[: last.end_mark.index].rstrip()))
    dash = text.rfind("-", 0, node.start_mark.index)
    return text.rfind("\n", 0, max(dash, 0)) + 1, len(text) if end < 0 else end + 1


def _written(entry: Entry, indent: str) -> str:
    fields = {"test": entry.test, "error": entry.error, "owner": entry.owner, "expires": entry.expires}
    fields |= {"reason": entry.reason} if entry.reason else {}
    node = yaml.representer.SafeRepresenter(sort_keys=False).represent_data([fields])
    for _, value in node.value[0].value:
        value.style = "|" if "\n" in value.value else None
    # YAML takes some other characters for line breaks, and keeps them only if they are escaped.
    is_plain = not re.search("[\x85\u2028\u2029]", "".join(map(str, fields.values())))
    text = yaml.serialize(node, allow_unicode=is_plain, width=sys.maxsize)
    return "".join(f"{indent}{line}\n" for line in text.removesuffix("\n").split("\n"))


def _edited(text: str, edits: list[tuple[int, int, str]], wanted: list[Entry]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    try:
        found = read_document(text).entries
    except RegreenError:
        found = None
    if found is None or [(e.identity, e.expires) for e in found] != [(e.identity, e.expires) for e in wanted]:
        raise RegreenError("it cannot be edited safely. Write `tests` as a plain list of `- test: …` items.")
    return text
