"""Tells code from strings and comments, in a stretch of a file whose beginning is not known."""

import re
from dataclasses import dataclass

from regreen.weakening.paths import Language

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_SINGLE = r"'(?:[^'\\\n]|\\.)*+'"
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
_BEFORE_AN_OPENING = re.compile(r"(?:[=(\[{,:+?\\]|=>|\breturn|\bin)\s*[a-zA-Z.]{0,12}$")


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
    if not quote or quote not in source:
        return ""
    before, _, after = source.partition(quote)
    start, rest = before.rpartition("\n")[2], after.partition("\n")[0]
    if quote in rest or re.search(r"//|#|['\"]$", start):
        return ""
    followed_by_code = re.match(r"\s*($|[),;}\]]|\.\w+\()", rest)
    opens = _BEFORE_AN_OPENING.search(re.sub(r"\s+#.*", "", before.rstrip()[-200:]))
    return quote if followed_by_code and before.strip() and not opens else ""
