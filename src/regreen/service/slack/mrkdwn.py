"""Other people's text in Slack's markup: redacted, within limits, and unable to mention or link."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from regreen.agent.guards.marking import visible
from regreen.logs.redact import redact

THUMBS = {"regreen_up": "👍", "regreen_down": "👎"}
_LONGEST_SECTION = 3000
_MOST_SECTIONS = 10
_LONGEST_MARKDOWN = 30_000
_FENCE = "```"
_MARKS = {"strong": "*", "em": "_"}


@dataclass(frozen=True, slots=True)
class Message:
    """Its parts are mrkdwn already."""

    summary: str
    """For notifications."""
    paragraphs: tuple[str, ...] = ()
    footer: str = ""
    has_thumbs: bool = False

    def __str__(self) -> str:
        return "\n".join(filter(None, (*(self.paragraphs or [self.summary]), self.footer)))

    def as_arguments(self) -> dict[str, Any]:
        sections = list(_packed(self.paragraphs or (self.summary,)))
        if len(sections) > _MOST_SECTIONS:
            sections[_MOST_SECTIONS:] = ["_The rest was too long for Slack._"]
        blocks: list[dict[str, Any]] = [{"type": "section", "text": _object(each)} for each in sections]
        if self.footer:
            blocks.append({"type": "context", "elements": [_object(fit(self.footer, _LONGEST_SECTION))]})
        if self.has_thumbs:
            buttons = [
                {"type": "button", "action_id": id, "text": {"type": "plain_text", "text": label}}
                for id, label in THUMBS.items()
            ]
            blocks.append({"type": "actions", "elements": buttons})
        return {"text": fit(self.summary, 300), "blocks": blocks, "parse": "none"}


def escape(text: str, limit: int = _LONGEST_SECTION) -> str:
    safe = redact(visible(text)).encode(errors="replace").decode().replace(_FENCE, "'''")
    return fit(safe.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"), limit)


def line(text: str, limit: int = 600) -> str:
    return escape(" ".join(text.split()), limit)


def bold(text: str) -> str:
    return f"*{line(text.replace('*', '∗'), 300)}*"


def code(text: str) -> str:
    return "`" + line(text.replace("`", "'"), 300) + "`"


def link(label: str, url: str | None) -> str:
    """`label` is ours, and `url` the code host's: never a log's or a model's."""
    if not url or not url.startswith(("https://", "http://")) or len(url) > 300:
        return ""
    return f"<{quote(url, safe=':/?#=&%').replace('&', '&amp;')}|{label}>"


def fit(markup: str, limit: int) -> str:
    """Never ends inside an entity or a link. Emoji count twice, in case Slack counts as JavaScript does."""
    units = markup.encode("utf-16-le")
    if len(units) <= 2 * limit:
        return markup
    return re.sub(r"&\w*$|<[^>]*$", "", units[: 2 * limit - 2].decode("utf-16-le", "ignore")) + "…"


def from_markdown(text: str) -> list[str]:
    """As paragraphs. A link becomes its label and its address, in plain sight."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    try:
        paragraphs = [*_paragraphs(SyntaxTreeNode(parser.parse(redact(visible(text))[:_LONGEST_MARKDOWN])))]
    except RecursionError:  # Emphasis nests without limit.
        return [escape(text)]
    return paragraphs + ["…"] * (len(text) > _LONGEST_MARKDOWN)


def _paragraphs(node: SyntaxTreeNode) -> Iterator[str]:
    if node.type in ("fence", "code_block"):
        yield _fenced(node.content)
    elif node.type == "table":
        rows = [[_words(cell) for cell in row.children] for part in node.children for row in part.children]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield _fenced("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    elif node.type == "heading":
        yield "\n" + bold(_words(node))
    elif node.type == "list_item":
        first, *rest = [each for child in node.children for each in _paragraphs(child)] or [""]
        yield f"{node.info}. {first}" if node.info else f"• {first}"
        yield from (f"    {each}" for each in rest)
    elif node.type == "inline":
        yield _inline(node)
    else:
        for child in node.children:
            yield from _paragraphs(child)


def _inline(node: SyntaxTreeNode) -> str:
    if node.type == "code_inline":
        return code(node.content)
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    inner = "".join(map(_inline, node.children)) if node.children else escape(_words(node))
    if node.type == "link" and (address := line(str(node.attrs["href"]))) != inner:
        return f"{inner} ({address})"
    return _MARKS.get(node.type, "") + inner + _MARKS.get(node.type, "")


def _words(node: SyntaxTreeNode) -> str:
    return "".join(each.token.content for each in node.walk() if each.token and not each.children)


def _fenced(text: str) -> str:
    return f"{_FENCE}\n{escape(text.rstrip(), _LONGEST_SECTION - 10)}\n{_FENCE}"


def _packed(paragraphs: tuple[str, ...]) -> Iterator[str]:
    section = ""
    for each in filter(str.strip, paragraphs):
        joined = f"{section}\n{each}" if section else each
        if section and fit(joined, _LONGEST_SECTION) != joined:
            yield section
            joined = each
        section = fit(joined, _LONGEST_SECTION)
    yield section or "…"


def _object(text: str) -> dict[str, Any]:
    # Without `verbatim`, Slack makes links of addresses and mentions of @here.
    return {"type": "mrkdwn", "text": text, "verbatim": True}
