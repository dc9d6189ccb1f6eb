"""C, C++ and Swift compilers, their build systems and their test runners."""

import re

from regreen.logs.rules import ANY_TEXT, Tool, epilogue, error, failed_test, recovered, summary, weak_error
from regreen.logs.view import View
from regreen.records.failures import Category

_INNER_ERROR = (
    r": Failure$\n",
    r"^\s*(?:\w+\.)*\w*(?:Error|Exception)\b",
    r"(?i)\b(?:error|assert|fail(?:ed)?:)",
    r"(?i)fail",
)


def _gtest_output(view: View, line: int) -> range:
    start = view.number_of(r"^\[ +(?:RUN|OK|FAILED|PASSED) +\]", range(line - 1, line - 300, -1))
    return range(start + 1 if start and "RUN" in view.text(start) else line, line + 1)


COMPILERS = Tool(
    "compiler",
    Category.BUILD,
    (
        error(
            r"^\s*(?:(?:❌|⛔)\S* +)?[^\s:]+(?::\\[^\s:]+)?"
            r":\d+:(?:\d+(?:-\d+)?:)? (?:fatal )?[Ee]rror(?::|$)",
            until=r"(?!\s|$|\S+:\d+:\d+: note|\d+ \|)|\s*\S+: (?:fatal )?error",
            after=40,
        ),
        error(r"^(?:\S*ld: )?(?P<file>[^\s:]+):\(\S+\): undefined reference to "),
        error(
            r"undefined reference to |multiple definition of |Undefined symbols for arch"
            r"|\bld(?:\.\w+)?: (?:error|cannot find|library not found)"
        ),
        weak_error(r"^CMake Error", until=r"\S", after=15, message=(ANY_TEXT,)),
        error(r"^(?:configure: error: |meson\.build:\d+:\d+: ERROR)", Category.BUILD),
        error(
            r"(?:ERROR|WARNING): (?:Address|Leak|Thread|Memory)Sanitizer|: runtime error: ",
            Category.TEST,
            until=r".*ABORTING|Shadow bytes",
            after=60,
        ),
        summary(r"^\d+ (?:warnings? and \d+ )?errors? generated"),
        epilogue(
            r"^(?:g?make(?:\[\d+\])?: (?:\*\*\* (?:\[|Waiting)|Target .* not remade)|\S+: recipe for target"
            r"|ninja: build stopped|collect2: error|compilation terminated|clang\S*: error: linker command)"
        ),
    ),
)

GTEST = Tool(
    "gtest",
    Category.TEST,
    (
        failed_test(
            r"^\[  FAILED  \] (?P<test>[\w/]+\.[\w/]+)(?:, where .*)?(?: \(\d+ ms\))?$",
            extent=_gtest_output,
            message=(r": Failure$\n", r": error: ", ANY_TEXT),
        ),
    ),
)

CTEST = Tool(
    "ctest",
    Category.TEST,
    (
        failed_test(
            r"^ *(?:\d+/\d+ )?Test +#\d+: (?P<test>.+?) \.*(?:\*\*\*(?:Failed|Exception|Timeout|Not Run  )"
            r"|Subprocess aborted|Child aborted)",
            until=r" +Start +\d+: | *\d+/\d+ Test +#|\d+% tests passed",
            after=200,
            message=_INNER_ERROR,
        ),
        failed_test(
            r"^\s+\d+ - (?P<test>.+) \((?:Failed|SEGFAULT|Timeout|ILLEGAL|(?:Subprocess|Child) aborted"
            r"|Not Run|OTHER_FAULT)\)",
            after=0,
        ),
        summary(r"^\d+% tests passed, [1-9]"),
        epilogue(r"^Errors while running CTest"),
    ),
    rerun=lambda test: ["ctest", "--output-on-failure", "-R", re.escape(test)],
)

XCTEST = Tool(
    "XCTest",
    Category.TEST,
    (
        failed_test(r"^\S+:\d+: error: (?:-\[)?(?P<test>[\w.]+[ .]test\w*)\]? : ", after=0),
        failed_test(r"^(?:✘|􀢄) +Test (?P<test>.+?) recorded an issue"),
        summary(r"^\s*Executed \d+ tests?, with [1-9]"),
        epilogue(r"^\*\* (?:TEST|BUILD|ARCHIVE) FAILED"),
    ),
)

BAZEL = Tool(
    "Bazel",
    Category.BUILD,
    (
        failed_test(
            r"^(?:FAIL|TIMEOUT): (?P<test>@*\w*//\S+) \(",
            until=r"={80}$|(?:FAIL|TIMEOUT): @*\w*//|@*\w*//\S+  ",
            after=400,
            message=_INNER_ERROR[:2],
        ),
        failed_test(r"^(?P<test>@*\w*//\S+) +(?:FAILED|TIMEOUT) in ", after=0),
        recovered(r"^(?P<test>@*\w*//\S+) +FLAKY, ", after=0),
        weak_error(r"^ERROR: \S+(?:BUILD(?:\.bazel)?|\.bzl|WORKSPACE|MODULE\.bazel):\d+:\d+: ", symptom=True),
        summary(r"^Executed \d+ out of \d+ tests?: .*fail", Category.TEST),
        epilogue(r"^(?:ERROR|FAILED): Build did NOT complete"),
    ),
    rerun=lambda test: ["bazel", "test", "--test_output=errors", test],
)

TOOLS = (COMPILERS, GTEST, CTEST, XCTEST, BAZEL)
