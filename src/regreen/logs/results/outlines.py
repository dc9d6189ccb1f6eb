"""Reporters that print a test's name as an indented outline: jest, mocha and RSpec."""

import re
from collections.abc import Iterable, Iterator

from regreen.logs.results.streams import Rule, Seen, Stream, count_of
from regreen.records.testing import Outcome

_FARTHEST_HEADING = 200
_JEST_FILE = re.compile(r" ?(?:PASS|FAIL) ")
_NO_HEADING = re.compile(r"at \S.*:\d|[✓✔√✕×○✎●-] |\d+\) ")
_RSPEC_NOTE = re.compile(r" \((?:(FAILED) - \d+\)$|PENDING: )")


def placed(leaves: Iterable[Seen]) -> Iterator[tuple[Seen, list[str]]]:
    """Each test with its titles, outermost first. No line is read twice."""
    headings: dict[int, str] = {}
    previous = 0
    for seen in leaves:
        view, depth = seen.view, len(seen.match["margin"])
        wanted = depth - 2
        for number in range(seen.line - 1, max(previous, seen.line - _FARTHEST_HEADING), -1):
            if not wanted or _JEST_FILE.match(text := view.text(number)):
                break
            if _indent(text) == wanted and text.strip() and not _NO_HEADING.match(text, wanted):
                headings[wanted] = text.strip()
                wanted -= 2
        headings = {indent: title for indent, title in headings.items() if indent < depth}
        previous = seen.line
        if len(headings) == depth // 2 - 1:
            yield seen, [*(headings[indent] for indent in sorted(headings)), seen.match["test"]]


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip(" "))


def _rspec_report_end(stream: Stream, seen: Seen) -> None:
    stream.report_end = stream.report_end or seen.line


def _rspec_summary(stream: Stream, seen: Seen) -> None:
    """A passing example has no mark at all, so the outline counts only if it has as many as the summary."""
    outline = _rspec_outline(seen, count_of("example", seen.match.string), stream)
    stream.report_start, stream.report_end = seen.line, 0
    titles: list[str] = []
    for depth, title, is_example in outline:
        titles[depth:] = [title]
        if is_example:
            note = _RSPEC_NOTE.search(title)
            titles[-1] = title[: note.start()] if note else title
            outcome = (Outcome.FAILED if note[1] else Outcome.SKIPPED) if note else Outcome.PASSED
            stream.ledger.note(re.sub(r" (?=[#.]\w|::)", "", " ".join(titles), count=1), outcome)


def _rspec_outline(seen: Seen, examples: int, stream: Stream) -> list[tuple[int, str, bool]]:
    view = seen.view
    outline: list[tuple[int, str, bool]] = []
    first = max(stream.report_start, stream.report_end - 5 * examples - 50, view.bounds.start - 1)
    for number in range(stream.report_end - 1, first, -1):
        text = view.text(number)
        depth, odd = divmod(_indent(text), 2)
        if re.fullmatch(r"[.F*]+", text):
            break
        # A blank line comes before each outermost group; other unindented lines are the tests' own output.
        if odd or not text.strip() or (not depth and (not outline or view.text(number - 1))):
            continue
        is_example = depth > 0 and (not outline or outline[-1][0] <= depth)
        outline.append((depth, text.strip(), is_example))
        examples -= is_example
        if not depth and examples <= 0:
            return [] if examples else outline[::-1]
    return []


RSPEC = (
    Rule(
        r"^(?:Failures:$|Pending:(?:$| \(Failures)|Top \d+ slowest examples|Finished in .*\(files took)",
        _rspec_report_end,
    ),
    Rule(r"^\d+ examples?, \d+ failures?", _rspec_summary),
)
