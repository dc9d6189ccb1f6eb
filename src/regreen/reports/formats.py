"""The table of report formats, and how each is told from its opening."""

import re

from regreen.reports.decoding import decode

HEAD_BYTES = 64 * 1024
_MOCHA_LIST = '"(?:tests|failures|passes|pending)"'

# A module in this package with `read(chunks) -> Iterator[TestResult]`, and how its documents start.
# Patterns are left as text, so that a log which starts with neither `<` nor `{` compiles none of them.
FORMATS = {
    "junit": r"<(?:\w+:)?testsuites?[\s/>]",
    "trx": r"<(?:\w+:)?TestRun[\s/>]",
    "nunit": r"<test-(?:run|results|suite)[\s/>]",
    # Maven descriptors and Windows manifests are an <assembly> too.
    "xunit": r"<assemblies[\s/>]|<assembly(?=\s)[^>]*\s(?:total|test-framework|run-date)\s*=",
    "mocha": rf'\{{\s*(?:"stats"\s*:\s*\{{[^{{}}]*\}}\s*,\s*{_MOCHA_LIST}|{_MOCHA_LIST}(?s:.*)"fullTitle")',
    "dart": r'\{(?=.*"protocolVersion").*"type"\s*:\s*"start"',
}
_PROLOG = r"(?s)^(?:\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*)?>)*+"


def looks_like_report(head: bytes) -> bool:
    """Say from a file's first few kilobytes whether it is a test report."""
    return find_format(next(decode(head[:HEAD_BYTES]))) is not None


def find_format(head: str) -> str | None:
    if not head.lstrip().startswith(("<", "{")):
        return None
    opening = skip_prolog(head)
    return next((name for name, pattern in FORMATS.items() if re.match(pattern, opening)), None)


def skip_prolog(head: str) -> str:
    """Drop what comes before an XML document's root element."""
    opening = re.sub(_PROLOG, "", head, count=1)
    # A DOCTYPE that runs past the head still names the root.
    return re.sub(r"^<!DOCTYPE\s+", "<", opening)
