"""MSBuild, NuGet and `dotnet test`."""

from regreen.logs.rules import Tool, epilogue, error, failed_test, summary
from regreen.records.failures import Category

_TEST_END = (
    r"\s*(?:Failed|Passed|Skipped|failed|X|√) \S|(?:Failed|Passed)!|Results File|Test [Rr]un|Total tests"
    r"|\s*Standard Output"
)

DOTNET = Tool(
    "dotnet",
    Category.BUILD,
    (
        failed_test(
            r"^\s*(?:Failed|X) +(?P<test>\S.*?)(?: \[[^\]]*s\])?$",
            followed_by=r"^\s*Error Message:",
            until=_TEST_END,
            after=80,
            message=(r"^\s*Error Message:\n",),
        ),
        failed_test(r"^\s*failed (?P<test>[A-Z]\w*(?:\.\w+)*(?:\(.*\))?) \([\dms ]+s\)$", message=(r"\S",)),
        failed_test(
            r"^\s*(?:\[xUnit\.net [\d:.]+\] +)?(?P<test>(?:\w+\.)+\w.*) \[FAIL\]$", hint=r" \[FAIL\]$"
        ),
        error(r" error NU\d{4}: ", Category.DEPENDENCY, symptom=True),
        error(
            r": error (?:WHITESPACE|IMPORTS|ENDOFLINE|FINALNEWLINE): ",
            Category.FORMAT,
            advice="Run `dotnet format` and commit the result.",
        ),
        error(r": (?:fatal )?error (?:CS|FS|BC|CA|IDE|SA|NETSDK|C|LNK|RZ)\d{4}: "),
        summary(r"^(?:Failed! +- Failed:|Test Run Failed)", Category.TEST),
        epilogue(r"^\s*Build FAILED"),
    ),
    rerun=lambda test: ["dotnet", "test", "--filter", test.partition("(")[0]],
)

TOOLS = (DOTNET,)
