"""Which suite a test belongs to, spelled as its runner spells it when the suite ends."""

import re

_SUITES = re.compile(
    r"(\S+?\.py)(?:::|$)"  # pytest: the file
    r"|(\S+\.[cm]?[jt]sx?)(?: > |$)"  # vitest, and a file that jest could not load
    r"|([\w.~/-]+?)\.(?:Test|Example|Fuzz)\w*(?:/|$)"  # Go: the package
    r"|((?:\w+\.)*[A-Z][\w$]*)\.[\w$]+(?:[\[(]|$)"  # the JVM: the class
)


def suite_of(test_name: str) -> str:
    """Empty when the name does not tell."""
    match = _SUITES.match(test_name[:1000])
    return match[match.lastindex or 0] if match else ""
