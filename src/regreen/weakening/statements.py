"""Each side of a hunk as whole statements, so that wrapping and indentation change nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from regreen.logs.redact import redact
from regreen.weakening.diffs import Hunk
from regreen.weakening.kinds import Kind, Weakening
from regreen.weakening.lexing import LexedLine, lex
from regreen.weakening.paths import Language

MAX_LINE = 1000
"""Characters of a line that are read, after its indentation and runs of spaces."""

_MOST_LINES_JOINED = 300
_QUOTED_CHARACTERS = 90
_BY_LINE = (Language.CONFIG, Language.SCRIPT, Language.IGNORE_LIST)
_OPENS_BLOCK = re.compile(r"(\)|=>|->|\||\b(else|try|async|move|do)|\) ?(->|:)? ?[\w<>\[\].*]+) ?\{$")
_BRANCH = re.compile(r"(\} ?)?(if|elif|else)\b")
_FOLLOWS_ON = re.compile(r"\.[A-Za-z]|&&|\|\||\? |: ")
_WORD = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?")


@dataclass(eq=False)
class Statement:
    path: str
    language: Language
    line: int
    indent: int
    text: str
    code: str
    """`text` with every string emptied."""
    comment: str = ""
    changed: bool = False
    """Whether the diff marks any of its lines, or the other side has nothing like it."""
    hunk: int = 0
    """The same number on both sides."""
    parent: "Statement | None" = field(default=None, repr=False)
    previous: "Statement | None" = field(default=None, repr=False)
    next: "Statement | None" = field(default=None, repr=False)
    test_name: str | None = None
    """Set on the statement that opens a test."""

    @cached_property
    def key(self) -> str:
        """What a formatter leaves alone."""
        text = re.sub(r"[\"'`]+", '"', re.sub(r"[\s;\\]", "", self.text))
        return re.sub(r",(?=[\]})]|$)|(?<!\w)\(|\((?!\))|\)", "", text)

    @cached_property
    def words(self) -> frozenset[str]:
        return words_in(self.text)

    @property
    def is_annotation(self) -> bool:
        return self.code.startswith(("@", "#[")) or bool(
            self.language is Language.JAVA and re.fullmatch(r"\[\w.*\]", self.code)
        )

    @property
    def is_branch(self) -> bool:
        return bool(_BRANCH.match(self.code))

    @cached_property
    def subject(self) -> "Statement":
        """What an annotation or a lone comment is about. Anything else is its own subject."""
        found = self
        for _ in range(_MOST_LINES_JOINED):
            if not found.next or found.test_name or (found.code and not found.is_annotation):
                break
            found = found.next
        return found

    @cached_property
    def test(self) -> "Statement | None":
        """The innermost test that it opens, annotates or lies in, where the hunk shows one."""
        return next((each for each in (self.subject, *self.parents()) if each.test_name is not None), None)

    def parents(self) -> Iterator["Statement"]:
        found = self.parent
        while found:
            yield found
            found = found.parent

    def following(self) -> Iterator["Statement"]:
        found = self.next
        while found:
            if found.code:
                yield found
            found = found.next

    def body(self) -> Iterator["Statement"]:
        for each in self.following():
            if each.indent <= self.indent and each.code != "{":
                return
            yield each

    def weakens(self, kind: Kind, what: str, quote: str | None = None) -> Weakening:
        shown = redact(" ".join((quote or self.text or self.comment).split()))
        shown = shown if len(shown) <= _QUOTED_CHARACTERS else f"{shown[: _QUOTED_CHARACTERS - 1]}…"
        return Weakening(self.path, max(self.line, 1), kind, f"{what}: {shown}")


def words_in(text: str) -> frozenset[str]:
    """Names fall into their parts, so that `total_price` is `totalPrice`."""
    return frozenset(_WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def likeness(one: frozenset[str], other: frozenset[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def read_side(hunk: Hunk, sign: str, path: str, language: Language, number: int) -> list[Statement]:
    """The old side for `-`, the new one for `+`. Git's heading is a parent but not among the results."""
    lines = [line for line in hunk.lines if line.sign in (sign, " ")]
    if not lines:
        return []
    first = lines[0].old if sign == "-" else lines[0].new
    texts = [line.text.removeprefix("\ufeff") for line in lines]
    texts = [text if len(text) < MAX_LINE else re.sub(r"(?<=\S)\s+", " ", text) for text in texts]
    lexed = lex([text[:MAX_LINE] for text in texts], language, from_the_top=first == 1)
    statements = []
    for span in _spans(lexed, language):
        lead = texts[span.start].expandtabs(4)
        marked = next((at for at in span if lines[at].sign == sign), None)
        indent = len(lead) - len(lead.lstrip())
        statement = Statement(
            path,
            language,
            line=first + (span.start if marked is None else marked),
            indent=indent + (language is Language.CONFIG and lead.lstrip().startswith("- ")),
            text=_joined([lexed[at].text for at in span]),
            code=abridged(_joined([lexed[at].code for at in span])),
            comment=" ".join(lexed[at].comment for at in span).strip(),
            changed=marked is not None,
            hunk=number,
        )
        if statement.text or statement.comment:
            statements.append(statement)
    heading = lex([hunk.heading[:MAX_LINE]], language, from_the_top=True)[0]
    _link(statements, Statement(path, language, first, 0, heading.text.strip(), heading.code.strip()))
    return statements


def abridged(text: str) -> str:
    """Patterns that backtrack must not meet a huge literal. What matters in one is at its ends."""
    return text if len(text) <= 2 * MAX_LINE else f"{text[:MAX_LINE]} {text[-MAX_LINE:]}"


def _joined(parts: list[str]) -> str:
    return re.sub(r"(?<=[(\[]) | (?=[)\]]|\.[A-Za-z])", "", " ".join(" ".join(parts).split()))


def _spans(lexed: list[LexedLine], language: Language) -> Iterator[range]:
    start = depth = 0
    for at, line in enumerate(lexed):
        code = line.code.strip()
        after = lexed[at + 1] if at + 1 < len(lexed) else None
        goes_on = code.endswith("\\") or bool(after and after.in_string)
        if language not in _BY_LINE:
            # Outside brackets, a brace opens a block or a table, whose lines are statements of their own.
            for bracket in re.findall(r"[()\[\]{}]", code):
                if bracket in ")]}":
                    depth = max(0, depth - 1)
                elif depth or bracket != "{" or language is Language.PYTHON:
                    depth += 1
            if language is not Language.PYTHON and _OPENS_BLOCK.search(code[-80:]):
                depth = 0
            goes_on |= depth > 0 or code.endswith(("&&", "||", "=", "."))
            goes_on |= bool(code and after and _FOLLOWS_ON.match(after.code.lstrip()))
        if not (goes_on and after) or at - start == _MOST_LINES_JOINED:
            yield range(start, at + 1)
            start, depth = at + 1, 0


def _link(statements: list[Statement], heading: Statement) -> None:
    open_blocks = [heading] if heading.code else []
    previous = None
    for statement in statements:
        statement.previous = previous
        if previous:
            previous.next = statement
        previous = statement
        counts = statement.code not in ("", "{")
        while counts and open_blocks and open_blocks[-1].indent >= statement.indent:
            open_blocks.pop()
        statement.parent = open_blocks[-1] if open_blocks else None
        if counts:
            open_blocks.append(statement)
