"""Tells code from strings and comments, in a stretch of a file whose beginning is not known."""

import re
from dataclasses import dataclass
from itertools import pairwise

from regreen.weakening.paths import Language

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_SINGLE = r"'(?:[^'\\\n]|\\.)*+'"
_SHORT = f"{_STRING}|{_SINGLE}"
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n]{1,8}?)'"
_TRIPLE = r'"""(?:[^\\]|\\.)*?(?:"""|\Z)'
_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_REGEX = r"(?:(?<=[(,=:])|(?<=[(,=:] ))/(?![/*>])(?:[^/\\\n]|\\.){1,200}+/"
_HASH = r"(?<!\S)#[^\n]*"
_SYNTAX = {
    Language.PYTHON: (r"#[^\n]*", _TRIPLE, _TRIPLE.replace('"', "'"), _STRING, _SINGLE),
    Language.JAVASCRIPT: (_SLASHES, r"`(?:[^`\\]|\\.)*+`?", _STRING, _SINGLE, _REGEX),
    Language.GO: (_SLASHES, r"`[^`]*`?", _STRING, _CHARACTER),
    Language.RUST: (_SLASHES, r'r#+".*?(?:"#+|\Z)', _STRING, _CHARACTER),
    Language.JAVA: (_SLASHES, _TRIPLE, _STRING, _SINGLE),
    Language.OTHER_CODE: (_SLASHES + r"|(?<!\S)# [^\n]*", _STRING, _SINGLE),
    Language.SCRIPT: (_HASH, _STRING, _SINGLE),
    Language.CONFIG: (
        _HASH + r"|(?<!\S)//[^\n]*|(?<!\S)/\*\s.*?\*/|<!--.*?(?:-->|\Z)|(?<![^\n]);[^\n]*",
        _STRING,
        _SINGLE,
    ),
    Language.IGNORE_LIST: (_HASH + r"|<!--.*?(?:-->|\Z)", _STRING),
}
_LONG_QUOTE = {
    Language.PYTHON: '"""',
    Language.JAVA: '"""',
    Language.JAVASCRIPT: "`",
    Language.GO: "`",
}
_BEFORE_AN_OPENING = re.compile(r"(?:[=(\[{,:+?\\]|=>|\breturn|\bin)\s*(?:[rfbu]{1,2}|html|sql|gql|dedent)?$")

_LOOKS_LIKE_CODE = re.compile(
    r"\s*(?:[)@]|(?:assert|def|class|with|for|if|import|from|return|pass)\b|[\w.]+(?:\(| = ))"
)
_MOST_QUOTES = 40


@dataclass(slots=True)
class LexedLine:
    text: str = ""
    """Without its comment."""
    code: str = ""
    """The same with every string emptied."""
    comment: str = ""
    in_string: bool = False
    """True when it begins inside a string."""


def lex(lines: list[str], language: Language, *, from_the_top: bool) -> list[LexedLine]:
    source = "\n".join(lines)
    if not from_the_top:
        source = _left_open(source, language) + source
    comment, *strings = _SYNTAX[language]
    lexed = [LexedLine()]
    for index, piece in enumerate(re.split(f"({comment})|({'|'.join(strings)})", source, flags=re.DOTALL)):
        is_code, is_comment = index % 3 == 0, index % 3 == 1
        for number, part in enumerate(piece.split("\n") if piece else ()):
            if number:
                lexed.append(LexedLine(in_string=not is_code and not is_comment))
            if is_comment:
                lexed[-1].comment += part
            else:
                lexed[-1].text += part
                lexed[-1].code += part if is_code else "" if number else '""'
    return lexed


def _left_open(source: str, language: Language) -> str:
    """The opening of the comment or string that the stretch seems to begin in."""
    if _SYNTAX[language][0] == _SLASHES and re.match(r"\s*\*(\s|/)", source):
        return "/* "
    quote = _LONG_QUOTE.get(language)
    first = next((line for line in source.split("\n") if quote and quote in line), "")
    # A pair on one line, or a quote inside a short string, cannot be the end of a long one.
    if not quote or not first.count(quote) % 2 or (quote == "`" and "`" not in re.sub(_SHORT, "", first)):
        return ""
    pieces = source.split(quote, _MOST_QUOTES)
    # Quotes open and close in turn, so each one's role also tells the first one's.
    votes = sum(
        _opens(before[-200:], after[:200]) * (-1) ** at for at, (before, after) in enumerate(pairwise(pieces))
    )
    return quote if votes < 0 else ""


def _opens(before: str, after: str) -> int:
    """Above 0 for a quote that seems to open a string, below for one that seems to close it."""
    start, (rest, _, below) = before.rpartition("\n")[2], after.partition("\n")
    if re.search(r"(^|\s)(//|#|\*) |['\"]$", start):
        return 0
    if _BEFORE_AN_OPENING.search(re.sub(r"\s+#.*", "", before.rstrip())):
        return 2
    if not re.match(r"\s*($|[),;}\]]|\.\w+\(|% )", rest):
        return 1
    return -1 if before.strip() or rest.strip() or _LOOKS_LIKE_CODE.match(below) else 0
