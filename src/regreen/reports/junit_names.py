"""Which runner wrote a JUnit suite, and what that runner calls each test in its log."""

import re
from enum import Enum, auto
from xml.etree.ElementTree import Element


class Runner(Enum):
    PYTEST = auto()
    JEST = auto()
    MOCHA = auto()
    MOCHA_JUNIT_REPORTER = auto()
    PLAYWRIGHT = auto()
    NEXTEST = auto()
    RSPEC = auto()
    GO = auto()
    GRADLE = auto()
    OTHER = auto()


_DEFAULT_TITLES = {
    "pytest": Runner.PYTEST,
    "pytest tests": Runner.PYTEST,
    "jest tests": Runner.JEST,
    "Mocha Tests": Runner.MOCHA,
    "nextest-run": Runner.NEXTEST,
    "rspec": Runner.RSPEC,
}
_SEPARATORS = {Runner.JEST: " ", Runner.MOCHA: " ", Runner.NEXTEST: " ", Runner.PLAYWRIGHT: " › "}
_SCRIPT = re.compile(r"\.(?:[cm]?[jt]sx?)$")
_TEST_MODULE = re.compile(r"test_\w*|\w*_tests?|tests")
_BAZEL_TARGET = re.compile(r"(?m)^Executing tests from (\S*//\S+)")


def detect_runner(root: Element, suite: Element) -> Runner:
    if (root.tag, root.get("name")) == ("testsuites", "Mocha Tests"):
        return Runner.MOCHA_JUNIT_REPORTER
    for element in (root, suite):
        if runner := _DEFAULT_TITLES.get(element.get("name", "")):
            return runner
    if any(entry.get("name") == "go.version" for entry in suite.iterfind("properties/property")):
        return Runner.GO
    if {"id", "name"} <= root.attrib.keys() and _SCRIPT.search(suite.get("name", "")):
        return Runner.PLAYWRIGHT
    # Gradle writes one class to a file, always with these three children, and no properties.
    properties = suite.find("properties")
    has_output = suite.find("system-out") is not None and suite.find("system-err") is not None
    if suite is root and "hostname" in suite.attrib and has_output and properties is not None:
        return Runner.OTHER if len(properties) else Runner.GRADLE
    return Runner.OTHER


def name_case(runner: Runner, suites: tuple[str, ...], case: Element, output: str) -> tuple[str, str | None]:
    """Return a test's full name, and its file if the name gives that away."""
    name, owner = case.get("name", "").strip(), case.get("classname", "").strip()
    if runner is Runner.PYTEST:
        return _name_pytest(owner, name, case.get("file", ""))
    if runner is Runner.RSPEC or owner.startswith("spec.") or owner == "Test suite failed to run":
        return name, None
    if runner is Runner.MOCHA_JUNIT_REPORTER:  # One is the full title, and a setting decides which.
        return max(name, owner, key=len), None
    if php_class := case.get("class"):
        return f"{php_class}::{name}", None
    if _SCRIPT.search(owner) and runner is not Runner.GO:
        return _join(owner, _SEPARATORS.get(runner, " > "), name), owner
    if owner == "test" and runner is Runner.OTHER:  # node:test's constant.
        return " > ".join((*suites, name)), None
    if not owner and runner not in _SEPARATORS:
        if suites[-1:] == (name,) and (target := _BAZEL_TARGET.search(output)):
            return target[1], None
        owner = "" if "." in name or not suites else suites[-1]
    separator = _SEPARATORS.get(runner, " " if " " in owner else ".")
    return _join(owner, separator, name.removesuffix("()") if separator == "." else name), None


def _join(owner: str, separator: str, name: str) -> str:
    if not owner or name == owner or name.startswith(owner + separator):
        return name
    return f"{owner}{separator}{name}" if name else owner


def _name_pytest(owner: str, name: str, file: str) -> tuple[str, str | None]:
    """Undo `tests/test_a.py::TestB` to `tests.test_a.TestB`, unless it is unclear where the file ends."""
    # A module that failed to import has no class, and its dotted path as the name.
    parts, tail = (owner.split("."), [name]) if owner else (name.split("."), [])
    file = file.replace("\\", "/")
    module = file.removesuffix(".py").replace("/", ".").split(".")
    if file.endswith(".py") and parts[: len(module)] == module:
        return "::".join([file, *parts[len(module) :], *tail]), file
    end = len(parts)
    while end and parts[end - 1][:1].isupper():
        end -= 1
    if not end or not _TEST_MODULE.fullmatch(parts[end - 1]) or not all(parts):
        return _join(owner, "::", name), None
    file = "/".join(parts[:end]) + ".py"
    return "::".join([file, *parts[end:], *tail]), file
