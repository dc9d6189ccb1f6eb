"""Other people's text in a code host's Markdown: redacted, and unable to mention, link, load or break out."""

import re
from urllib.parse import quote

from regreen.logs.redact import redact

# Controls, line separators, lone surrogates, and the marks that reorder text on screen.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Hosts find mentions, references and addresses after rendering, when backslashes are gone.
_LINKED = re.compile(r"(?i)(?<=[@#!])(?=\w)|(?<=:)(?=//|[a-z]\w*[:@])|(?<=www)(?=\.)|(?<=gh-)(?=\d)")
_JOINER = "\u2060"


def prose(text: str, limit: int = 1000) -> str:
    """Words on one line."""
    unlinked = _LINKED.sub(_JOINER, _line(text, limit))
    return re.sub(r"[\\`*_\[\]<>&|~$#]|^[-+=]|(?<=\d)[.)](?= |$)", r"\\\g<0>", unlinked)


def code(text: str, limit: int = 200) -> str:
    """Leave a space or punctuation on both sides of it."""
    line = _line(text, limit) or " "
    ticks = _longer_than_any_in(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def block(text: str, language: str = "text", limit: int = 6000) -> str:
    """It must begin its line, outside any list or quote."""
    lines = _bounded(text, limit).removesuffix("\n")
    fence = _longer_than_any_in(lines, 3)
    return f"{fence}{language}\n{lines}\n{fence}"


def link(label: str, url: str | None) -> str:
    """`label` is Markdown. `url` must come from the code host, never from a log or a model."""
    if not url or not url.startswith(("https://", "http://")):
        return label
    return f"[{label}]({quote(url[:500], safe=':/?#=&%')})"


def fits(text: str, limit: int) -> bool:
    """Whether `block` shows it exactly."""
    return _bounded(text, limit) == text


def subject(text: str) -> str:
    """For a title or a commit's message, which have no escapes: no mention, reference or `[skip ci]`."""
    words = re.sub(r"(?i)(?:\w*://|www\.)\S*|(?<=gh)-(?=\d)|[@#!\[\]<>]|\*\*+", " ", _line(text, 500))
    return _line(words, 72)


def _line(text: str, limit: int) -> str:
    return " ".join(_bounded(text.replace("\r", " "), limit).split())


def _bounded(text: str, limit: int) -> str:
    # A fence longer than 255 marks is not matched by GitHub's renderer, nor a span's longer than 80.
    safe = re.sub("`{40,}", "`" * 40, _UNSAFE.sub("\ufffd", redact(text)))
    return safe if len(safe) <= limit else safe[: limit - 1] + "…"


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
