"""The one pass over a log that fills its ledger."""

import re
from functools import lru_cache

from regreen.logs.log import Log
from regreen.logs.prefixes import BUILD_STAGE, VARYING
from regreen.logs.results import compiled, javascript, outlines, python
from regreen.logs.results.ledger import Ledger
from regreen.logs.results.streams import Rule, Seen, Stream
from regreen.logs.scanning import Place, Scanner
from regreen.logs.view import Stretch

_MOST_BYTES = 256 << 20
_BYTES_PER_LINE = 600
"""Roughly what remembering a line costs, beyond its text."""


def _command(pattern: str, runner: str) -> Rule:
    return Rule(pattern, lambda stream, _: stream.ledger.commands.add(runner))


def _filter(pattern: str, runner: str) -> Rule:
    return Rule(pattern, lambda stream, _: stream.ledger.filtered.add(runner))


# These hold in echoed scripts too. A variable or a list of arguments may hide a filter.
_COMMANDS = (
    _filter(r"\bpy\.?test (?:.*(?:\.py::|\$)|@)|xargs .*pytest|PYTEST_ADDOPTS.*::", "pytest"),
    _filter(r"^\s+['\"]?[^\s:]+\.py::\S+(?: \\)?$", "pytest"),
    _filter(r"(?:[ '\"=]--?(?:test\.)?(?:run|skip)[ =]|[ '\"=]-(?:test\.)?short\b|\bgo test .*\$[^(])", "go"),
    _filter(
        r"-D(?:test|it\.test|groups|excludedGroups|surefire\.(?:skipAfter|includes|excludes)\w*)=", "surefire"
    ),
    _command(r"\b(?:go test|gotestsum)\b", "go"),
)


def _replay(stream: Stream, seen: Seen) -> None:
    stream.replaying = bool(seen.match["replay"])


_CACHES = (
    Rule(
        r"^(?:(?P<replay>cache hit\b.*(?:replaying|suppressing))|cache (?:miss|bypass), | Tasks: +\d+ succ)",
        _replay,
    ),
    Rule(r"> nx run \"?(?P<project>[^\s:\"]+)\S*(?P<replay> +\[(?:\w+ cache|existing outputs))?", _replay),
    # Bazel prints the saved output of cached tests as it does that of fresh ones.
    Rule(r"^(?:={20} (?P<replay>Test output for )|={80}$)", _replay),
)
_RESULTS = (*python.PYTEST, *compiled.RULES, *javascript.RULES, *outlines.RSPEC, *python.UNITTEST)
_SCANNER = Scanner((*_CACHES, *_RESULTS, *_COMMANDS))


def read_ledger(log: Log) -> Ledger:
    ledger = Ledger()
    stretch = Stretch(log, range(log.first_line, log.last_line + 1))
    streams: dict[str, Stream] = {}
    current_step = spent = 0

    def stream_of(source: str) -> Stream:
        return streams.get(source) or streams.setdefault(
            source, Stream(ledger, report_start=current_step - 1)
        )

    place = Place(log)
    for fits in _SCANNER.scan(place):
        if place.step_start != current_step:
            current_step = place.step_start
            streams.clear()
        rule, match, prefix = fits[0]
        seen = Seen(match, place.line, prefix, stretch)
        stream = stream_of(_source(prefix))
        if place.echoed or rule in _COMMANDS:
            for fit in fits:
                if fit.rule in _COMMANDS:
                    fit.rule.read(stream, seen)
        elif rule in _CACHES:
            rule.read(stream, seen)
            # When Nx streams, it announces a task without the prefix that it gives the task's lines.
            if project := match.groupdict().get("project"):
                rule.read(stream_of(f"{project}: "), seen)
        elif not stream.replaying:
            rule.read(stream, seen)
        spent += _BYTES_PER_LINE + len(match.string)
        if spent > _MOST_BYTES:
            ledger.forget_suites()
            break
    return ledger


@lru_cache(maxsize=1024)
def _source(prefix: str) -> str:
    """The part of a prefix that says who printed the line."""
    prefix = re.sub(r"^##\[\w+\]", "", prefix)
    stage, varying = BUILD_STAGE.match(prefix), VARYING.match(prefix)
    # A tag such as `[web] ` names a task, but `[INFO] ` does not.
    kept = (
        prefix
        if not varying or re.fullmatch(r"\[[^A-Z]*[a-z][^A-Z]*\] ", varying[0])
        else prefix[varying.end() :]
    )
    return (stage[0] if stage else "") + kept
