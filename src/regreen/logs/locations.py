"""Finds the place in the project's own source that an error or a stack trace points to."""

import re
from collections.abc import Iterable

from regreen.logs.matching import detector

_PATH = r"(?!\[)(?:[A-Za-z]:)?[\w@~./\\+\[\]-]*[\w\]]\.[A-Za-z][A-Za-z+]{0,6}"
_PYTHON_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_PLACE = re.compile(
    rf"(?:^|(?<=[\s('\"=\[])|(?<=/\./)|(?<=::)|(?<=file://))({_PATH})(?::line |:\[|:|\(| line |, line "
    rf"| (?=\d+:\d))(\d+)(?![\dx]"
    rf"|\.\d)"
)
_may_name_place = detector(r'(?:\.[A-Za-z+]+(?::\[?|\(| |[:, ] ?line )|", line )\d')
_in_library = detector(
    r"site-packages|dist-packages|node_modules|node:|/lib/python\d|<frozen "
    r"|/usr/(?:local/)?(?:lib|share|include|go)/"
    r"|/rustc/|\.cargo/registry|/pkg/mod/|/gems/|/vendor/|\b(?:_testmain|testing)\.go"
    r"|\binternal/(?:process|modules|timers)"
    r"|\bat (?:[\w.@/]*/)?(?:javax?|jdk|sun|scala|kotlin|junit"
    r"|org\.(?:junit|opentest4j|assertj|hamcrest|testng"
    r"|gradle|mockito|spockframework|apache\.maven)|System|Microsoft|Xunit|NUnit)\."
    r"|/src/(?:runtime|testing|time|sync|reflect|net|os)/\S*\.go:"
)
_HOST_ENDINGS = (".com", ".org", ".net", ".io", ".dev", ".local", ".internal", ".example", ".invalid")
CHECKOUT = re.compile(r"(?:/home/runner/work|/Users/runner/work|/__w|/home/travis/build)/[^/\s]+/[^/\s]+/")
_WORKSPACE = re.compile(
    r"^(?:file://)?(?:(?:/home/runner/work|/Users/runner/work|/__w|/?[A-Z]:/a|/(?:home|Users)/travis/build"
    r"|/builds"
    r"|.*/_work)/[^/]+/[^/]+/|.*\.runfiles/[^/]+/|/github/workspace/|/home/circleci/[^/]+/"
    r"|.*/jenkins[^/]*/workspace/[^/]+/|\./)"
)


def locate(lines: Iterable[str]) -> tuple[str, int | None] | None:
    """The innermost project frame: the last of a Python traceback, the first of any other."""
    python_frame = None
    for whole in lines:
        line = whole[:400]
        if not (python_frame or _may_name_place(line)) or _in_library(line):
            continue
        if frame := _PYTHON_FRAME.search(line):
            python_frame = (project_path(frame[1]), int(frame[2][:9]))
        elif python_frame and not line.startswith((" ", "\t")):
            break
        elif not python_frame and (place := _PLACE.search(line)) and not place[1].endswith(_HOST_ENDINGS):
            return project_path(place[1]), int(place[2][:9])
    return python_frame


def is_library_frame(line: str) -> bool:
    return _in_library(line[:400])


def project_path(path: str) -> str:
    """Drop the checkout folder of the well-known runners, leaving a path in the repository."""
    return _WORKSPACE.sub("", path.replace("\\", "/"))
