"""pytest and unittest."""

import re

from regreen.logs.results.streams import Rule, Seen, Stream, count_of
from regreen.records.testing import Outcome

_NODE = r"(?P<test>[^\s:]+\.(?:py|rst|txt|md|ya?ml|ipynb)::[^\s\[]+(?:\[.*?\])?)"
_WORD = r"(?P<outcome>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN)"
_DOTS = r"(?P<dots>[.sxXFER]+)"
_PROGRESS = r" +\[ *\d+(?:%|/\d+)\]"
_CASE = r"(?P<test>\w+) \((?P<owner>\w+(?:\.\w+)+)\)"
_ENDING = r" \.\.\. (?P<outcome>ok|FAIL|ERROR|skipped|expected failure|unexpected success)(?: ['\"].*)?$"


def _collected(stream: Stream, seen: Seen) -> None:
    _reset(stream)
    stream.collected = int(seen.match["count"])


def _reset(stream: Stream) -> None:
    stream.collected, stream.rerunning, stream.heading["pytest"] = -1, False, ""
    stream.dots.clear()
    stream.retries["pytest"].clear()
    stream.retries["pytest summary"].clear()


def _selected(stream: Stream, seen: Seen) -> None:
    stream.ledger.filtered.add("pytest")
    stream.rerunning = "rerun previous" in seen.match.string


def _result(stream: Stream, seen: Seen) -> None:
    name, outcome = seen.match["test"], seen.outcome
    shown, listed = stream.retries["pytest"], stream.retries["pytest summary"]
    if seen.match["outcome"] == "RERUN":
        # The closing summary lists again the reruns that -v showed.
        reruns = listed if seen.match.string.startswith("RERUN") else shown
        reruns[name] += 1
        stream.ledger.note(name, outcome, attempt=reruns[name], final=False)
        return
    failed_before = stream.rerunning and name in stream.pending["pytest"]
    attempt = 1 + failed_before + max(shown.get(name, 0), listed.get(name, 0))
    stream.ledger.note(name, outcome, attempt=attempt, final=False)
    if outcome.is_failure and not stream.rerunning:
        stream.pending["pytest"].add(name)


def _dots(stream: Stream, seen: Seen) -> None:
    if file := seen.match.groupdict().get("file"):
        stream.heading["pytest"] = file.replace("\\", "/")
    dots = seen.match["dots"]
    for letter in set(dots):
        stream.dots[stream.heading["pytest"], letter] += dots.count(letter)


def _summary(stream: Stream, seen: Seen) -> None:
    """Dots that do not add up mean a run that stopped early, or output mixed in among them."""
    counts = seen.match["counts"]
    shown = sum(count for (_, letter), count in stream.dots.items() if letter != "R")
    complete = shown == stream.collected and "deselected" not in counts
    for file, letter in stream.dots:
        stream.ledger.end_suite("pytest", file, whole=complete and letter == "." and bool(file))
    if not re.search("failed|error|skipped|xpassed", counts):
        retried = stream.retries["pytest summary"]
        if stream.rerunning and count_of("passed", counts) == len(stream.pending["pytest"]):
            retried.update(stream.pending.pop("pytest"))
        for name in sorted(retried):
            stream.ledger.note(name, Outcome.PASSED, attempt=retried[name] + 1)
    _reset(stream)


def _unittest(stream: Stream, seen: Seen) -> None:
    """A docstring pushes the outcome to a second line."""
    case = re.match(_CASE, seen.match.string) or re.fullmatch(_CASE, seen.view.text(seen.line - 1))
    if case:
        test, owner = case["test"], case["owner"]
        stream.ledger.note(owner if owner.endswith(f".{test}") else f"{owner}.{test}", seen.outcome)
    elif dotted := re.match(r"\w+(?:\.\w+)*\.test\w*(?= \.\.\. )", seen.match.string):
        stream.ledger.note(dotted[0], seen.outcome)


PYTEST = (
    Rule(rf"^{_NODE} (?:<- \S+ )?{_WORD}\b", _result),
    Rule(rf"^(?:\[gw\d+\] (?:\[ *\d+%\] )?)?{_WORD} {_NODE}(?: - .*| *)$", _result),
    Rule(r"^(?:collecting \.\.\. )?collected (?P<count>\d{1,9}) items?\b", _collected),
    Rule(r"^(?:run-last-failure|stepwise|testmon): ", _selected),
    Rule(rf"^(?P<file>[^\s:]+\.py) {_DOTS}(?:{_PROGRESS})?$", _dots),
    Rule(rf"^{_DOTS}{_PROGRESS}$", _dots),
    Rule(r"^(?:=+ )?(?P<counts>\d+ [a-z]+(?:, \d+ [a-z ]+)*) in [\d.]+ ?s", _summary),
)
UNITTEST = (Rule(_ENDING, _unittest),)
