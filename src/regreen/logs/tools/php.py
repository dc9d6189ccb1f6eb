"""PHPUnit, PHP itself and Composer."""

from regreen.logs.rules import ANY_TEXT, Tool, error, failed_test, summary
from regreen.logs.view import View
from regreen.records.failures import Category


def _is_failure(view: View, line: int) -> bool:
    """Skipped, risky and incomplete tests are listed in the same form."""
    heading = view.find(r"^There (?:was|were) \d+ (\w+)", range(line - 1, line - 3000, -1))
    return heading is None or heading[1].startswith(("failure", "error"))


PHPUNIT = Tool(
    "phpunit",
    Category.TEST,
    (
        failed_test(
            r"^\d+\) (?P<test>[\w\\]+::\w+(?: with data set (?:#\d+|\"[^\"]*\"))?)",
            name=lambda match, view, line: match["test"] if _is_failure(view, line) else None,
            until=r"\d+\) |FAILURES!|ERRORS!|--$|There (?:was|were) \d",
            after=150,
            message=(ANY_TEXT,),
        ),
        failed_test(
            r"^ +FAILED  (?P<test>[\w\\]+ > .+?)(?:  +\w+)?$",
            until=r"\s*(?:─{5}|Tests: )",
            after=40,
            message=(ANY_TEXT,),
        ),
        summary(r"^Tests: \d+, Assertions: \d+, (?:Errors|Failures): "),
    ),
    rerun=lambda test: ["vendor/bin/phpunit", "--filter", test.rpartition("\\")[2]],
)

PHP = Tool(
    "php",
    Category.BUILD,
    (
        error(r"^(?:PHP )?(?:Fatal|Parse) error: .* in \S+\.php", until="$", after=20),
        error(
            r"^  Line   (?P<file>\S+\.php)",
            Category.TYPE,
            until=r"\s*(?:Line   |\[ERROR\])",
            after=30,
            message=(r"^  :?\d+ ",),
        ),
        error(r"^Your requirements could not be resolved", Category.DEPENDENCY, message=(r"^\s+- ",)),
    ),
)

TOOLS = (PHPUNIT, PHP)
