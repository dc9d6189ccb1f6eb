"""Gathers the lines that name failed tests into one entry a test."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from regreen.logs.findings import Finding
from regreen.logs.rules import Role
from regreen.records.testing import identify_test


@dataclass(eq=False)
class FailedTest:
    name: str
    mentions: list[Finding] = field(default_factory=list)

    @property
    def finding(self) -> Finding:
        """The mention that says most: runners name a test in passing, in detail, and in a summary."""
        detailed = (mention for mention in self.mentions if mention.mark.rule.message)
        explained = next((m for m in detailed if m.headline.number != m.mark.line), None)
        return explained or max(self.mentions, key=lambda mention: len(mention.mark.text))


def failed_tests(findings: Iterable[Finding]) -> tuple[list[FailedTest], list[Finding]]:
    """The tests that failed, and the mentions of those that then passed on a retry."""
    tests: dict[str, FailedTest] = {}
    for finding in findings:
        if name := _name(finding):
            tests.setdefault(identify_test(name), FailedTest(name)).mentions.append(finding)
    _merge_short_names(tests)
    failed, excused = [], []
    for test in tests.values():
        test.mentions.sort(key=lambda mention: mention.mark.line)
        if test.mentions[-1].mark.rule.role is Role.RECOVERED:
            excused += test.mentions
        else:
            test.mentions = [mention for mention in test.mentions if mention.mark.rule.role is Role.TEST]
            failed.append(test)
    return sorted(failed, key=lambda test: test.mentions[0].mark.line), excused


def _name(finding: Finding) -> str | None:
    mark = finding.mark
    match = re.search(mark.rule.pattern, mark.text)
    if not match:
        return None
    name = mark.rule.name(match, finding.view, mark.line) if mark.rule.name else match["test"]
    return name and name.strip()


def _merge_short_names(tests: dict[str, FailedTest]) -> None:
    """A heading's `test_total` is the summary's `tests/test_cart.py::test_total`."""
    by_ending: dict[str, list[FailedTest]] = defaultdict(list)
    for test_id, test in tests.items():
        for separator in re.finditer(r"\.", test_id[:300]):
            by_ending[test_id[separator.end() :]].append(test)
    for test_id in sorted(tests.keys() & by_ending.keys(), key=len):
        short = tests[test_id]
        rule = short.mentions[0].mark.rule
        longer = [test for test in by_ending[test_id] if all(m.mark.rule is not rule for m in test.mentions)]
        if longer:
            for index, mention in enumerate(short.mentions):
                longer[index % len(longer)].mentions.append(mention)
            del tests[test_id]
