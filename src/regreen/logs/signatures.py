"""A failure's identity: what stays the same when the same thing goes wrong again."""

import re
import unicodedata
from functools import cache
from hashlib import sha256

from regreen.logs.matching import PatternSet
from regreen.records.failures import Signature
from regreen.records.testing import identify_test

VERSION = 1
"""Raise it with any change to what this module computes: stored signatures are then recomputed."""

_ROOTS = "home|Users|root|builds?|tmp|var|opt|usr|srv|mnt|private|app|src|work|workspace|__w|github"
# What a line must hold for the rule to be worth running, the rule's pattern, and its replacement.
_VOLATILE = (
    (r"\d[-/:]\d", r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d\S*)?|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?", "<time>"),
    (
        r"-....-|0x|@",
        r"(?i)\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b0x[\da-f]{5,}|(?<=\w@)[\da-f]{6,8}\b",
        "<id>",
    ),
    (r"\?", r"(?<=\w)\?[\w.%-]+=[^\s\"')]*", ""),
    (
        r"\.\d+\.\d+\.|::1|localhost",
        r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\[::1?\]|(?<![\w:])::1\b|\blocalhost\b",
        "<host>",
    ),
    (r"', \d", r"(?<=<host>'), \d+", ""),
    (
        r"/tmp/|/var/",
        r"(?<![\w/.:>-])(?:/private)?/(?:tmp|var/folders"
        r"|var/tmp)/(?:[^\s/'\"]+/)*[^\s/.:'\")]+(?![^\s:'\"),])",
        "<tmp>",
    ),
    (
        r"[/\\]",
        # A file's folder goes, but a route such as /cart/view stays.
        rf"(?:file://|(?<![\w/.:>@-]))(?:[A-Za-z]:|~|\.\.?|(?=/(?:{_ROOTS})/)|(?=[^\s'\"]*\.\w))"
        r"(?:[/\\]++[\w@.+~-]++)+[/\\]+(?=[\w.<])",
        "",
    ),
    (r"[/\\]", r"(?<![\w/.:>@-])(?:[\w@.+~-]++[/\\])+(?=[\w.-]+\.\w+(?:[:(]\[?\d| line))", ""),
    (r":\[?\d", r"^\d+:\d+\b|:(?<=[\w>\] :]:)(?:\d+(?::\d+)*\b|\[\d+,\d+\])", ""),
    (r"\d\)", r"\((?<=\w\()\d+, ?\d+(?:,\d+,\d+)?\)(?=:)|\((?<=' \()\d+\)|^\d+\) ", ""),
    (
        r"\d ?[^\d ]",
        r"\b\d+(?:\.\d+)? ?(?:[mµnu]?s|secs?|(?:milli)?seconds?|m|mins?|minutes?|h"
        r"|[kKMGT]i?B)(?:\d+(?:\.\d+)?[ms])*\b",
        "<n>",
    ),
    (
        r"(?i)(?:line|col|port|id|process|worker|thread|routine|attempt|seed|job|run|gw|agent|runner"
        r"|node)\w{0,3}[ =:#(-]*\d",
        r"(?i)\b(lines?|col|column|port|pid|process|id|worker|thread|goroutine|attempt|seed|job|run"
        r"|gw)([ =:#(-]*)\d+",
        r"\1\2<n>",
    ),
    (
        r"(?i)(?:request|trace|correlation).?id",
        r"(?i)\b((?:request|trace|correlation)[ _-]?id[ =:'\"]+)[\w:-]+",
        r"\1<id>",
    ),
    (r"==\d|te?mp", r"==\d+==|\bte?mp[._-]?(?=[a-z_]*[A-Z\d])\w{6,}", ""),
    (
        r"\d[A-Za-z]|[a-f]\d\d",
        r"(?<![A-Za-z0-9])(?:(?=[a-f]*+\d)(?=\d*+[a-f])[0-9a-f]{7,}"
        r"|(?=(?:[A-Za-z]*+\d++){2}[A-Za-z])[A-Za-z0-9]{10,})\b",
        "<id>",
    ),
)
_MANY_DIGITS = re.compile(r"\d{4}")
_LONG_NUMBER = re.compile(r"(?<![A-Za-z\d.-])\d{5,}\b|(?<=[a-z]-)\d{4,}\b|\d{9,}")
_COMPARES = re.compile(r"(?i)assert|expect|\bwant|\bgot\b|\bleft:")
_STOCK_WORDS = re.compile(
    r"(?i)\b(?:errors?|err|fatal|fail\w*|exit\w*|return\w*|non|zero|code|status|signal|process|command"
    r"|script|job"
    r"|build|tests?|step|task|container|completed?|finished|terminated|aborted|with|an?|the|has|was|were"
    r"|some|there"
    r"|occurr?ed|unknown|unexpected|something|went|wrong|see|above|for|more|details|exception|timeout|timed"
    r"|out)\b"
    r"|<\w+>|[\W\d_]"
)


def sign(
    message: str, test: str | None = None, file: str | None = None, *, generic: bool = False
) -> Signature:
    """A test's failure is known by the test and the message; any other by its file's name instead."""
    text = "\n".join(map(normalise, message.splitlines()))
    where = identify_test(test) if test else (file or "").rpartition("/")[2]
    digest = sha256(unicodedata.normalize("NFC", f"{where}\n{text}").encode(errors="replace")).hexdigest()[
        :16
    ]
    return Signature(
        digest, VERSION, generic or (not test and len(text) < 200 and not _STOCK_WORDS.sub("", text))
    )


def normalise(line: str) -> str:
    """Blank out what differs between two runs of one failure. Small numbers stay: 404 is not 500."""
    text = line[:400].strip()
    for index in sorted(_worth_running().matches(text.encode(errors="replace"))):
        text = re.sub(*_VOLATILE[index][1:], text)
    if _MANY_DIGITS.search(text) and not _COMPARES.search(text):
        text = _LONG_NUMBER.sub("<n>", text)
    return " ".join(text.split())


@cache
def _worth_running() -> PatternSet:
    return PatternSet(f"^.*(?:{hint})" for hint, _, _ in _VOLATILE)
