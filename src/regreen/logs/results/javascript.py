"""JavaScript's test runners, and TAP."""

import re

from regreen.logs.results.outlines import placed
from regreen.logs.results.streams import (
    TIME,
    TIME_AND_UNIT,
    Rule,
    Seen,
    Stream,
    count_of,
    heading_of,
    pending_in,
)
from regreen.records.testing import Outcome

_VITEST_PROJECT = r"(?:\|[^|]+\| | \S+  )?"
_SCRIPT = r"\S+\.[cm]?[jt]sx?"
_PLAYWRIGHT_TEST = r"(?P<file>(?:\[[^\]]+\] › )?[^\s:]+):\d+:\d+(?P<title> › .*?)"


def _leaf(stream: Stream, seen: Seen) -> None:
    stream.leaves.append(seen)


def _note_leaves(stream: Stream, separator: str, passed: int, skipped: int) -> None:
    """Build tools print ticks and dashes too, so only as many count as the summary vouches for."""
    room = {Outcome.PASSED: passed, Outcome.SKIPPED: skipped, Outcome.FAILED: len(stream.leaves)}
    kept = []
    for seen in reversed(stream.leaves):
        room[seen.outcome] -= 1
        if room[seen.outcome] >= 0:
            kept.append(seen)
    for seen, titles in placed(reversed(kept)):
        attempt = 1 + stream.retries["jest"][" ".join(titles)]
        stream.ledger.note(separator.join(titles), seen.outcome, seen.seconds, attempt)
    stream.leaves.clear()


def _jest_summary(stream: Stream, seen: Seen) -> None:
    counts = seen.match.string
    passed = count_of("passed", counts)
    stream.leaves[:] = (leaf for leaf in stream.leaves if leaf.match["outcome"] != "-")
    _note_leaves(stream, " › ", passed, count_of("skipped", counts) + count_of("todo", counts))
    for file in stream.pending.pop("jest", ()):
        stream.ledger.end_suite("jest", file, whole=passed == count_of("total", counts))
    if "failed" not in counts:
        for name, count in stream.retries["jest"].items():
            stream.ledger.note(name, Outcome.PASSED, attempt=count + 1)
    stream.retries["jest"].clear()


def _jest_retry(stream: Stream, seen: Seen) -> None:
    if name := stream.heading["jest"]:
        stream.retries["jest"][name] = attempt = int(seen.match["attempt"])
        stream.ledger.note(name, Outcome.FAILED, attempt=attempt, final=False)


def _mocha_summary(stream: Stream, seen: Seen) -> None:
    pending = count_of("pending", seen.view.text(seen.line + 1))
    _note_leaves(stream, " ", count_of("passing", seen.match.string), pending)


def _vitest_file(stream: Stream, seen: Seen) -> None:
    whole = seen.outcome is Outcome.PASSED and not seen.match["others"]
    stream.ledger.end_suite("vitest", seen.match["file"], whole=whole)


def _vitest_test(stream: Stream, seen: Seen) -> None:
    stream.ledger.note(seen.match["test"], seen.outcome, seen.seconds, 1 + int(seen.match["retries"] or 0))


def _playwright_test(stream: Stream, seen: Seen) -> None:
    match = seen.match
    attempt = 1 + int(match["retries"] or 0)
    stream.ledger.note(match["file"] + match["title"], seen.outcome, seen.seconds, attempt, final=False)


def _playwright_listed(stream: Stream, seen: Seen) -> None:
    name = seen.match["file"] + seen.match["title"]
    if stream.heading["playwright"] == "flaky":
        stream.ledger.note(name, Outcome.PASSED, attempt=2)
    elif stream.heading["playwright"] == "failed":
        stream.ledger.note(name, Outcome.FAILED)


def _bun_test(stream: Stream, seen: Seen) -> None:
    stream.ledger.note(seen.match["test"], seen.outcome, seen.seconds, int(seen.match["attempt"] or 1))


def _node_test(stream: Stream, seen: Seen) -> None:
    """A suite closes with a line like a test's."""
    group = seen.match["margin"] + seen.match["test"]
    if group in stream.pending["node"]:
        stream.pending["node"].remove(group)
    else:
        outcome = Outcome.SKIPPED if seen.match["directive"] else seen.outcome
        stream.ledger.note(seen.match["test"], outcome, seen.seconds)


def _tap_test(stream: Stream, seen: Seen) -> None:
    view = seen.view
    if re.match(r"\s+1\.\.\d+$", view.text(seen.line - 1)) or "type: 'suite'" in view.text(seen.line + 3):
        return
    text, _, time = seen.match["test"].partition(" # time=")
    name, *after_directive = re.split(r"(?i)# *(?:skip|todo)\S*", text, maxsplit=1)
    timed = re.search(rf"(?:^|duration_ms: ){TIME}(?:ms)?$", time or view.text(seen.line + 2))
    # Bats puts the name after the directive.
    if name := (name or "".join(after_directive)).strip():
        outcome = Outcome.SKIPPED if after_directive else seen.outcome
        stream.ledger.note(name, outcome, float(timed["time"]) / 1000 if timed else None)


# The runners share their ticks, so the stricter patterns come first.
RULES = (
    Rule(
        rf"^ +(?P<outcome>✓|✘|-|ok|x) +(?:\d+ )?{_PLAYWRIGHT_TEST}"
        rf"(?: \(retry #(?P<retries>\d\d?)\))?(?: \({TIME_AND_UNIT}\))?$",
        _playwright_test,
    ),
    Rule(r"^  \d+ (?P<heading>failed|flaky|interrupted)$", heading_of("playwright")),
    Rule(rf"^    {_PLAYWRIGHT_TEST}(?: (?:─|=)+)? ?$", _playwright_listed),
    Rule(
        rf"^ (?P<outcome>✓|❯|↓) {_VITEST_PROJECT}(?P<file>{_SCRIPT})  ?\(\d+ tests?(?P<others> \|[^)]*)?\)",
        _vitest_file,
    ),
    Rule(
        rf"^ (?P<outcome>✓|×|↓) {_VITEST_PROJECT}(?P<test>{_SCRIPT} > .+?)(?: {TIME_AND_UNIT})?"
        r"(?: \(retry x(?P<retries>\d\d?)\))?(?: \(repeat x\d+\))?(?: \d+ MB heap used)?$",
        _vitest_test,
    ),
    Rule(r"^ Test Files  \d", lambda stream, _: stream.leaves.clear()),
    Rule(
        r"^\((?P<outcome>pass|fail|skip|todo)\) (?P<test>.+?)"
        rf"(?: \(attempt (?P<attempt>[1-9]\d?)\))?(?: \[{TIME_AND_UNIT}\])?$",
        _bun_test,
    ),
    Rule(
        r"^(?P<margin> *)▶ (?P<test>.+)",
        lambda stream, seen: stream.pending["node"].add(seen.match["margin"] + seen.match["test"]),
    ),
    Rule(
        r"^(?P<margin> *)(?P<outcome>✔|✖|﹣|⚠) (?P<test>.+) "
        r"\((?P<time>\d{1,9}\.\d+)(?P<unit>ms)\)(?P<directive> # .*)?$",
        _node_test,
    ),
    Rule(r"^\s*(?P<outcome>ok|not ok) \d+ (?:- )?(?P<test>[^\s-].*)", _tap_test),
    Rule(
        r"^(?P<margin>(?:  )+)(?P<outcome>✓|✔|√|✕|×|○ skipped|✎ todo|-|\d+\)) "
        rf"(?P<test>\S.*?)(?: \({TIME_AND_UNIT}\))?$",
        _leaf,
    ),
    Rule(
        rf"^ ?PASS +(?:\S+ +)??(?P<pending>{_SCRIPT})(?: \(|$)",
        pending_in("jest"),
    ),
    Rule(r"^ LOGGING RETRY ERRORS  (?P<heading>.+)", heading_of("jest")),
    Rule(r"^ RETRY (?P<attempt>[1-9]\d?) ?$", _jest_retry),
    Rule(r"^Tests: +\d.* total$", _jest_summary),
    Rule(r"^  \d+ passing \(", _mocha_summary),
)
