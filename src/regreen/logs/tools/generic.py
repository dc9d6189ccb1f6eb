"""Wording that any tool uses, so that one we do not know still gets a good answer."""

from regreen.logs.rules import Role, Rule, Tool, clue, epilogue, noise, success, warning
from regreen.records.failures import Category

_SETTING = "Check the job's secrets, its token's permissions and the settings named here."

_CLUES = (
    clue(
        59,
        r"(?:\.sh|gradlew|mvnw): Permission denied",
        Category.CONFIG,
        advice="Commit the script as executable: git update-index --chmod=+x FILE",
    ),
    clue(
        58,
        r"(?i:resource not accessible by|bad credentials|input required and not supplied"
        r"|authentication (?:failed|required)"
        r"|permission (?:to \S+ )?denied|access (?:is )?denied|\bunauthorized\b|\b403:? forbidden"
        r"|could not load credentials"
        r"|unable to locate credentials|insufficient (?:permission|scope)|not authorized to"
        r"|password required|no \w+ token specified|could not read username"
        r"|(?:key|token) (?:is|has) (?:invalid|expired))|\bENEEDAUTH\b",
        Category.CONFIG,
        advice=_SETTING,
    ),
    clue(
        58,
        r": (?:command )?not found$|command not found: |is not recognized as (?:an? |the name)"
        r"|executable file not found"
        r"|(?i:unable to locate executable|unknown (?:flag|option|argument|command)"
        r"|unrecogni[sz]ed (?:option|argument)"
        r"|flag provided but not defined|no rule to make target|missing script: |unbound variable)",
        Category.CONFIG,
    ),
    clue(
        60,
        r"Segmentation fault|\(core dumped\)|SIG(?:SEGV|ABRT|BUS|ILL)\b|Fatal Python error|Assertion `"
        r"|terminate called after|Illegal instruction|\bBus error|[Ss]tack overflow",
        after=40,
        until=r"##\[|\$ ",
    ),
    clue(
        58,
        r"^\s*(?:(?:ModuleNotFound|Import)Error: |Error: Cannot find (?:module|package) )",
        Category.DEPENDENCY,
    ),
    clue(57, r"^\s*(?:Syntax|Indentation|Tab)Error: ", Category.BUILD, since=r'\s*File "|\S+:\d+$'),
    clue(
        56,
        r"^\s*(?:Uncaught |Unhandled |Exception in thread \S+ )?(?:[\w$]+(?:\.|::))*[A-Z]\w*(?:Error"
        r"|Exception)(?: \[\w+\])?(?::|$)",
    ),
    clue(
        54,
        r"^\W{0,6}(?:(?:fatal |FATAL |Fatal )?(?:[Ee]rror|ERROR)|[Ff]atal|FATAL|panic|CRITICAL"
        r"|E)(?:\[\w+\])? ?[:!]\s*\S",
    ),
    clue(52, r"^(?:##\[error\]\s*\S|::error\b)"),
    clue(50, r"^\s*[^\s:]+\.\w+[:(]\d+(?:[:,]\d+)?\)?:? ?(?:- )?\[?(?i:error|fatal)\b"),
    clue(48, r"(?:\S: (?:[Ee]rror|ERROR|fatal|FATAL)(?: error)?: |\w(?:Error|Exception): )\S"),
    clue(46, r"(?i:no such file or directory|assert(?:ion)? ?(?:error|fail))|\bENOENT\b"),
    clue(47, r"^\W{0,8}(?:FAIL(?:ED|URE)?|(?:Test|Case|Spec|Check) (?:[Ff]ailed|FAILED)|Failure)\b\W+\w"),
    clue(
        45,
        r"(?i:\bfailed (?:on|at) line \d|\b(?:caught|unhandled|uncaught) exception"
        r"|\b(?:found errors? in|error found:)|\bassert\w* failed)",
    ),
    clue(44, r"^\s*(?:✖|✗|✘|❌|⨯|×|✕|🚫|⛔|💥) ?\s*\S"),
    clue(
        43,
        r"^\W{0,6}(?:FAIL(?:ED|URE)?|ERROR|Error|error|Failed|Failure|Fatal|Exception|Cannot|Can't|Could not"
        r"|Couldn't|Unable to)\b\W*\w",
    ),
    clue(
        42,
        r"^\s*(?:\./)?[\w@/.\\+-]+\.[A-Za-z]\w{0,9}:\d+(?:(?::\d+)?:(?: +[^\s\d]|[A-Z][a-z]+ )"
        r"|(?::\d+)? +(?:[A-Z][a-z]+ |[A-Z]+\d+))",
    ),
    clue(38, r"\b(?:ERROR|FATAL|FAILED|FAILURE|FAIL|SEVERE|CRITICAL|PANIC)\b"),
    clue(
        34,
        r"(?i)\b(?:failed (?:to|with|on|for|in)|(?:has|have) failed|failed[.:!]|error:|errors? occurr?ed"
        r"|could ?n[o']t|unable to|cannot|can't)",
    ),
    clue(
        28,
        r"(?i)\b(?:fail(?:s|ed|ures?|ing)?|errors?|exception|not found|(?:does|did) ?n[o']t (?:exist|match)"
        r"|invalid|illegal"
        r"|unexpected|undefined|unsupported|missing|mismatch|denied|refused|abort(?:ed|ing)|timed out"
        r"|violations?"
        r"|must (?:be|not|have)|not (?:allowed|permitted|supported|up.to.date)|out.of.(?:date|sync)|broken"
        r"|exceed(?:s|ed|ing)|did not find)\b",
    ),
)

_COUNTS = (
    Rule(
        Role.SUMMARY,
        24,
        r"(?i:\b(?:[1-9]\d*(?: (?:out )?of \d+|/\d+)?|one or more|some) (?:tests? "
        r"|test (?:cases?|files?|suites?|programs?) |specs? |examples? |checks? |subtests? )?(?:failed"
        r"|failures?|failing)(?:[,.!)]|$| \(| in )"
        r"|\b(?:failed|failures|failed tests?): +[1-9]\d*(?:[, ]|$)"
        r"|\bfound [1-9]\d* (?:errors?|failures?|problems?|issues?)\W*$"
        r"|\bfailed [1-9]\d*/\d+ |\b[1-9]\d* errors?$)",
    ),
)

_EPILOGUES = (
    epilogue(r"^\++ exit [1-9]"),
    epilogue(
        r"(?:\" exited with \d+\.$|Command failed with status|Execution halted$"
        r"|\S: exit status \d+$|Leaving directory|Non-zero exit status: )"
    ),
    epilogue(
        r"(?:Process completed with exit code|' failed with exit code|The command \"|\" failed \d times"
        r"|Done\. Your build exited|Your build has been stopped"
        r"|ERROR: Job failed: (?:exit|command terminated)"
        r"|Exited with code|Error: The command exited|user command error|script returned exit code"
        r"|marked build as failure|Finished: [A-Z]+$|\w exited with code '\d+'"
        r"|Cleaning up (?:project|orphan|file))"
    ),
    epilogue(
        r"(?i:(?:failed with|exited with|returned)"
        r" (?:a )?(?:non-?zero )?(?:exit |error )?(?:code|status):? ?\(?-?\d+\)?(?:\.|$))"
        r"|returned non-zero exit status"
    ),
    epilogue(
        r"^\W*(?i:(?:error:? )?(?:exit (?:code|status):? \d+"
        r"|(?:\w+ ){0,2}(?:build|tests?|job|script|pipeline|run|checks?) fail(?:ed|ure)))\W*$"
    ),
    epilogue(r"^\W*(?:FAIL(?:ED|URES?)?|ERRORS?|Failed|Failures?|Errors?|Abort(?:ed|ing))\W*$"),
)

_NOISE = (
    noise(
        r"^(?:\++ ?[\w\[:./'(]\S* |\$ \S|\[command\]|##\[(?:group|debug|command|notice|start-action"
        r"|end-action)|> \S+@\S+ )",
        unless=r"^\++ exit [1-9]",
    ),
    noise(
        r"^\s*(?:(?:then |else |\|\| )?(?:echo|printf) |raise |throw |except\b|catch\b|if |elif |def "
        r"|import |console\.\w+\(|return )"
    ),
    noise(
        r"^\s*(?:>? ?\d+ ?(?:\||│)|at \S+(?: \[as \w+\])? ?\(|at \S+:\d+|File \".*\", line |from \S+:\d+:in )"
    ),
    noise(
        r"^\s*(?:✓|✔|√|✅|○|↓|\(pass\)|\(skip\)|ok \d|PASS(?:ED)?\b|\[ *(?:PASS(?:ED)?|OK|RUN|SKIPPED) *\]"
        r"|Passed |SKIP|XFAIL|=== (?:RUN|PAUSE|CONT|NAME)|--- (?:PASS|SKIP)|# Subtest: )"
    ),
    noise(
        r" (?:PASSED|SKIPPED|XFAIL|XPASS|STARTED|RERUN)(?: +\[ *\d+%\]| ?)$| (?:SKIPPED|XFAIL) \("
        r"|\.\.\. ?(?:ok|OK|ignored)$|\.\.\. skipped|\.\.\. +Passed|\.\.Passed$|\d s = [.S]$"
    ),
    noise(
        r"^\s*(?:Download(?:ing|ed)|Collecting|Compiling|Checking|Install(?:ing|ed)|Unpacking|Setting up"
        r"|Selecting|Preparing|Fetching|Using"
        r"|Requirement already|Successfully|Adding|Removing|Get:\d+|[Cc]opying|creating|inflating|adding"
        r"|checking|go: downloading|-- (?:Looking|Performing|Could NOT)"
        r"|\* \[new |HEAD is now at|Progress \(|(?:CC|CXX|gcc|g\+\+|cc|clang|libtool:) )"
    ),
    noise(
        r"(?i:\b(?:0|no) (?:errors?|failures?|issues|problems"
        r"|vulnerabilities)(?: (?:were )?(?:found|detected))?\.?$)|Error\(s\)$|\b0 failed, \d+ skipped"
        r"|\(ignored\)$"
    ),
    warning(
        r"(?:(?:^|[\s\[(#:])(?:[Ww]arn(?:ing)?|WARN(?:ING)?)(?::| [A-Z]+\d+:)|\[(?:WARN(?:ING)?|warning)\]"
        r"|\wWarning: |npm (?:WARN|warn) |(?i:\bretrying\b|will retry|trying again|deprecated))"
    ),
    # A warning that names a place is the cause more often than not when it comes just before the exit code.
    Rule(Role.WARNING, 30, r"^\s*[^\s:]+\.\w+:\d+:(?:\d*:)? ?[Ww]arning:"),
    warning(r"^\s*(?:warning|WARN(?:ING)?|W:|w:|note:|hint:|debconf:|DEBUG|\[DEBUG\]) "),
)

_SUCCESSES = (
    success(r"^\W*(?:BUILD SUCCESS(?:FUL)?\b|Build succeeded|All tests passed|OK \(\d+ tests?|Result: PASS)"),
)

TOOLS = (Tool("", None, (*_CLUES, *_COUNTS, *_EPILOGUES, *_NOISE, *_SUCCESSES)),)
