"""The vulnerable packages that audit tools name in a log."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regreen.logs.prefixes import split_prefixes

_ID = r"(?P<id>GHSA(?:-\w{4}){3}|(?:CVE|PYSEC|RUSTSEC|GO)-\d{4}-\d{2,7})"
SIGNS = ("GHSA-", "CVE-", "PYSEC-", "RUSTSEC-", " GO-2", " vulnerabilities (", "severity vulnerabilit")
"""A log with none of these has no advisory."""

_PACKAGE = r"(?P<package>[@\w][\w@./:+-]*)"
_ON_ONE_LINE = (
    re.compile(rf"^{_PACKAGE} +\d\S* +{_ID}(?: |$)"),  # pip-audit
    re.compile(rf"^[│|] +{_PACKAGE}(?: \(.*\))? +[│|] +{_ID} +[│|](?: +(?P<severity>[A-Z]+) )?"),  # Trivy
    re.compile(
        rf"^{_PACKAGE} +\d\S* +(?:\S.*? +)?[a-z-]+ +{_ID} +(?P<severity>Critical|High|Medium|Low)"
    ),  # Grype
    re.compile(rf"^[│|] +https://osv\.dev/{_ID} +[│|][^│|]*[│|][^│|]*[│|] +{_PACKAGE} "),  # OSV-Scanner
)
# npm, cargo-audit, bundler-audit, pnpm and yarn name the package, and below it the advisory.
_NAMES = re.compile(
    rf"^(?:(?:Crate|Name): +|[│|] Package +[│|] ){_PACKAGE}|^(?P<npm>[@\w][\w@./-]*)  (?:[<>*\d]).*$"
)
_BELOW = re.compile(rf"^(?:(?:ID|CVE|GHSA): +|.*(?: - |[│|] +)https://github\.com/advisories/){_ID}")
_SEVERITY = re.compile(
    r"(?i)^(?:(?:Severity|Criticality): +(?:[\d.]+ \()?|[│|] )(low|medium|moderate|high|critical)\b"
)
# govulncheck has them the other way round.
_GO_ADVISORY = re.compile(rf"^Vulnerability #\d+: {_ID}")
_GO_PACKAGE = re.compile(rf"^ +Found in: {_PACKAGE}@")
_NPM_TOTAL = re.compile(
    r"^\d+ (?:vulnerabilities \(.*\b(high|critical)\)|(high|critical) severity vulnerabilit(?:y|ies))$"
)


class Advisory(NamedTuple):
    package: str
    """Empty for npm's bare count after an install, which is then the `id`."""
    id: str
    severity: str = ""


def advisories_in(lines: Iterable[str]) -> list[Advisory]:
    found = list(dict.fromkeys(_read(line[len(split_prefixes(line)[0]) :].rstrip()[:400] for line in lines)))
    return [each for each in found if each.package] or found[:1]


def _read(lines: Iterable[str]) -> Iterator[Advisory]:
    package = severity = go_advisory = ""
    for line in lines:
        if row := next(filter(None, (pattern.match(line) for pattern in _ON_ONE_LINE)), None):
            yield Advisory(row["package"], row["id"], (row.groupdict().get("severity") or "").lower())
        elif named := _NAMES.match(line):
            package, severity = named["package"] or named["npm"], severity if line[0] in "│|" else ""
        elif graded := _SEVERITY.match(line):
            severity = graded[1].lower()
        elif package and (below := _BELOW.match(line)):
            yield Advisory(package, below["id"], severity)
        elif numbered := _GO_ADVISORY.match(line):
            go_advisory = numbered["id"]
        elif go_advisory and (place := _GO_PACKAGE.match(line)):
            yield Advisory(place["package"], go_advisory)
        elif total := _NPM_TOTAL.match(line):
            yield Advisory("", line, total[1] or total[2])
