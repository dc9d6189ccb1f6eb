"""Maven, Gradle, Ant and sbt, with the compilers that they run."""

import re

from regreen.logs.rules import ANY_TEXT, Tool, epilogue, error, failed_test, recovered, summary, weak_error
from regreen.logs.view import View
from regreen.records.failures import Category

_LIST_HEADING = r"^(?:\[ERROR\] )?(?:Failed tests|Tests in error|Failures|Errors): ?"
_GRADLE_FRAME = r"^\s+at (?:\S*/)?((?:\w+\.)+){}[.$]"


def _surefire_name(match: re.Match[str], view: View, line: int) -> str | None:
    """Surefire 2 writes `method(Class)`, 3 `Class.method`, and with JUnit 5 once just `method`."""
    test = match["test"]
    if test.startswith("Tests run:"):
        return None
    if old := re.fullmatch(r"(.+)\(((?:\w+\.)+[\w$]+|[A-Z][\w$]*(?:Tests?|TestCase|IT|Spec))\)", test):
        return f"{old[2]}.{old[1]}"
    if not re.match(r"(?:\w+\.)+[\w$]", test) and (
        suite := view.find(r"<<< FAILURE! --? in (\S+)", range(line - 1, line - 600, -1))
    ):
        return f"{suite[1]}.{test}"
    return test


def _listed_name(match: re.Match[str], view: View, line: int) -> str | None:
    """The closing list, which is all that a quiet build prints. `Class>Parent.test` is inherited."""
    if not view.landmark(r"Tests run: \d+", line) or not view.find(
        _LIST_HEADING, range(line, line - 300, -1)
    ):
        return None
    return re.sub(r">\w+", "", match["test"]) if match["test"] else f"{match['owner']}.{match['method']}"


def _gradle_name(match: re.Match[str], view: View, line: int) -> str | None:
    *suites, test = match["test"].split(" > ")
    test = test.removesuffix("()")
    if (
        not suites
        or suites[0].startswith(("Gradle suite", "Gradle test", "Gradle Test"))
        or "." in test.partition("[")[0]
    ):
        suites = [suite for suite in suites if "." in suite and not test.startswith(suite)]
    name = ".".join([*suites, test])
    # Gradle drops the package, which reports keep; a full stack trace still has it.
    frame = suites and view.find(_GRADLE_FRAME.format(re.escape(suites[0])), range(line + 1, line + 25))
    return frame[1] + name if frame else name


def _ant_name(match: re.Match[str], view: View, line: int) -> str:
    suite = view.find(r"^Testsuite: (\S+)", range(line - 1, line - 2000, -1))
    owner = match["owner"] or (suite[1] if suite else "")
    return f"{owner}.{match['test']}".lstrip(".")


MAVEN = Tool(
    "Maven",
    Category.BUILD,
    (
        failed_test(
            r"^(?:\[ERROR\] )?(?P<test>[^\s\[].*?)(?: --| ) Time elapsed: [\d.,]+ s(?:ec)? +<<< (?:FAILURE"
            r"|ERROR)!$",
            hint=" <<< (?:FAILURE|ERROR)!$",
            name=_surefire_name,
            until=r"\[(?:INFO|ERROR|WARNING)\]|.*Time elapsed: |Running |Results ?:",
            after=150,
            message=(ANY_TEXT,),
        ),
        failed_test(
            r"^(?:\[ERROR\] )?(?:  |Failed tests: {3})(?:(?P<test>[A-Z][\w$]*(?:\.|>\w+\.)[a-z]\w*)(?::\d+"
            r"| »)|(?P<method>\w+(?:\[.*?\])?)\((?P<owner>[\w.$]+)\)(?::|$))",
            name=_listed_name,
            after=0,
        ),
        recovered(r"^\[WARNING\] (?P<test>(?:\w+\.)+\w+)(?:\(.*\))?$", followed_by=r"Run 1: ", after=0),
        error(r"^(?:\[ERROR\] )?\S+\.(?:java|kt|scala|groovy):\[\d+(?:,\d+)?\] "),
        error(r"^\[(?:ERROR|WARN)\] \S+\.java:\d+(?::\d+)?: .* \[[A-Z]\w+\]$", Category.LINT),
        weak_error(
            r"^\[ERROR\] .*(?:Could not (?:resolve dependencies|find artifact|transfer artifact)"
            r"|Non-resolvable|could not be resolved)",
            Category.DEPENDENCY,
            symptom=True,
        ),
        summary(r"^(?:\[ERROR\] )?Tests run: \d+, Failures: (?:[1-9]|0, Errors: [1-9])", Category.TEST),
        summary(
            r"^\[ERROR\] Failed to execute goal .*(?:There (?:are|were) test failures|Compilation failure)"
        ),
        weak_error(
            r"^\[ERROR\] Failed to execute goal ",
            symptom=True,
            until=r"(?!\[ERROR\])|.*(?:-> \[Help|To see the full)",
            after=25,
        ),
        epilogue(
            r"^\[(?:ERROR|INFO)\] *(?:$|-> \[Help|\[Help \d|To see the full|Re-run Maven"
            r"|For more information|After correcting|Please refer to|mvn <|BUILD FAILURE|COMPILATION ERROR"
            r"|.* FAILURE \[)"
        ),
    ),
)

GRADLE = Tool(
    "Gradle",
    Category.BUILD,
    (
        failed_test(
            r"^(?P<test>[^\s>:].* > .+|(?:\w+\.){2,}\w+(?:\[.*\])?) FAILED$",
            hint=" FAILED$",
            name=_gradle_name,
            message=(ANY_TEXT,),
        ),
        weak_error(
            r"^\* What went wrong:",
            symptom=True,
            until=r"\* Try:",
            after=40,
            message=(r"^\s*> (?!.*:$)\S", ANY_TEXT),
        ),
        summary(r"^\d+ tests? completed, \d+ failed", Category.TEST),
        summary(r"^(?:> Task )?:\S+ FAILED$"),
        epilogue(
            r"^(?:FAILURE: Build (?:failed|completed)|BUILD FAILED|> Run with --|Run with --"
            r"|Gradle build failed)"
        ),
    ),
)

ANT = Tool(
    "Ant",
    Category.TEST,
    (
        failed_test(
            r"^Testcase: (?P<test>[^\s(]+)(?:\((?P<owner>[\w.$]+)\):\s+(?:FAILED|Caused an ERROR)$)",
            name=_ant_name,
            until=r"Test(?:case|suite)?:? ",
            after=60,
            message=(ANY_TEXT,),
        ),
        failed_test(
            r"^Testcase: (?P<test>\S+) took [\d.]+ sec(?P<owner>)$",
            followed_by=r"^\s*(?:FAILED|Caused an ERROR)$",
            name=_ant_name,
            until=r"Test(?:case|suite)?:? ",
            after=60,
            message=(r"^(?!\s*(?:FAILED|Caused an ERROR)$)\s*\S",),
        ),
    ),
)

JUNIT_CONSOLE = Tool(
    "JUnit",
    Category.TEST,
    (
        failed_test(
            r"^\s*MethodSource \[className = '(?P<owner>[^']+)', methodName = '(?P<test>[^']+)'",
            name=lambda match, *_: f"{match['owner']}.{match['test']}",
            until=r"\s*(?:JUnit \w+:|Test run finished)",
            after=60,
            message=(r"=> ",),
        ),
    ),
)

SBT = Tool(
    "sbt",
    Category.BUILD,
    (
        failed_test(r"^\s*- (?P<test>.+) \*\*\* FAILED \*\*\*", message=(ANY_TEXT,)),
        failed_test(r"^\[error\] Test (?P<test>\S+) failed: "),
        error(
            r"^\[error\] (?:-- .*Error: )?\S+\.(?:scala|java):\d+",
            until=r"(?!\[error\])|\[error\] \S+\.(?:scala|java):\d+",
            after=20,
        ),
        summary(r"^(?:\*\*\* \d+ TESTS? FAILED|\[error\] Failed(?: tests)?: )", Category.TEST),
        epilogue(r"^\[error\] (?:Total time|\(.*\) (?:Compilation failed|sbt\.TestsFailed))"),
    ),
)

COMPILERS = Tool(
    "javac",
    Category.BUILD,
    (error(r"^(?:\S+\.java:\d+: error: |e: \S+\.kts?:)"), summary(r"^\d+ errors?$")),
)

TOOLS = (MAVEN, GRADLE, ANT, JUNIT_CONSOLE, SBT, COMPILERS)
