"""What a file is, by its path alone."""

import re
from enum import Enum, auto


class Language(Enum):
    PYTHON = auto()
    JAVASCRIPT = auto()
    GO = auto()
    RUST = auto()
    JAVA = auto()
    """With the languages that mark tests alike: Kotlin, Scala, Groovy and C#."""
    OTHER_CODE = auto()
    SCRIPT = auto()
    CONFIG = auto()
    IGNORE_LIST = auto()


_NOT_OURS = re.compile(
    r"(^|/)(node_modules|vendor|_vendor|vendored|third[_-]?party|\.yarn|__snapshots__|__generated__)/|^dist/"
    r"|\.(min\.js|snap|lock|map|pb\.go|pb\.gw\.go|gen\.\w+|generated\.\w+|patch|diff|mdx?|rst|adoc|svg|po)$"
    r"|_pb2(_grpc)?\.pyi?$|(^|/)(zz_generated[\w.]*|[\w-]+-lock\.(json|ya?ml)|npm-shrinkwrap\.json"
    r"|mvnw|gradlew)$"
)
_SAMPLE = re.compile(r"(^|/)(testdata|test[-_]data|_*fixtures_*|tests?/(resources|data|ui))/")
_LANGUAGES = (
    (
        Language.IGNORE_LIST,
        r"\.(eslint|prettier|stylelint|markdownlint|semgrep|trivy|gitleaks|biome|codespell|tf|sqlfluff|ruff)"
        r"-?ignore$|(?i:(^|/)[\w.-]*(suppressions?|baseline|known[_-]?failures|expected[_-]?fail\w*|xfails?"
        r"|skip[_-]?list|skipped[_-]?tests|(flaky|failing|disabled)[_-]?tests|(spot|find)bugs-?exclude)"
        r"[\w.-]*\.(txt|xml|json|ya?ml|lst|list|neon)$)",
    ),
    (
        Language.CONFIG,
        r"\.(ya?ml|toml|ini|cfg|json[c5]?|xml|gradle(\.kts)?|properties|props|csproj|sbt|bazel|status)$"
        r"|(^|/)(\.\w+rc(\.[cm]?js)?|\.flake8|\.bandit|pylintrc|Jenkinsfile|BUILD)$"
        r"|(^|/)(jest|vitest|vite|eslint|playwright|cypress|karma|stylelint|nyc|ava|next|wdio)[\w.-]*"
        r"\.conf(ig)?[\w.]*\.[cm]?[jt]s$",
    ),
    (Language.PYTHON, r"\.py[ix]?$"),
    (Language.JAVASCRIPT, r"\.([cm]?[jt]sx?|vue|svelte|astro)$"),
    (Language.GO, r"\.go$"),
    (Language.RUST, r"\.rs$"),
    (Language.JAVA, r"\.(java|kts?|scala|groovy|cs)$"),
    (Language.OTHER_CODE, r"\.(c|cc|cpp|h|hpp|swift|php|rb|dart|s?css|less)$"),
    (
        Language.SCRIPT,
        r"\.(sh|bash|bats|zsh|ps1|bat|cmd|mk|cmake)$|(?i:(^|/)(\w*makefile|justfile|dockerfile)[\w.]*$)"
        r"|(^|/)CMakeLists\.txt$|(^|/)(\.?ci|scripts?|bin|hack|tools|\.husky)/([\w-]+/)*[\w-]+$",
    ),
)
_RUN_AS_TESTS = (
    r"(^|/)(test[^/]*|[^/]*_tests?)\.py$",
    r"([._-](test|spec|cy|e2e)|(^|/)test(-[^/]*)?)\.[cm]?[jt]sx?$|(^|/)__tests__/.*\.[cm]?[jt]sx?$",
    r"_test\.go$",
    r"(^|/)(Test\w*|\w*(Tests?|TestCase|IT|Spec))\.(java|kt|scala|groovy|cs)$",
    r"(^|/)tests/.*\.rs$|(^|/|_)tests?\.rs$",
)
_AMONG_TESTS = re.compile(
    r"(?i)(^|/)(\w*[_.-])?(tests?|specs?|e2e|testing|testsuite|cypress|integration|(android"
    r"|integration|unit)tests?)"
    r"([_.-][\w-]*)?/|conftest\.py$|[._-](test-d|spec|test)\.\w+$"
)


def language_of(path: str) -> Language | None:
    """None for prose, data, and what a tool or another project wrote."""
    if _NOT_OURS.search(path) or (_SAMPLE.search(path) and not is_run_as_tests(path)):
        return None
    return next((language for language, pattern in _LANGUAGES if re.search(pattern, path)), None)


def is_run_as_tests(path: str) -> bool:
    """Whether the usual runners collect a file of this name."""
    return any(re.search(pattern, path) for pattern in _RUN_AS_TESTS)


def is_test_code(path: str) -> bool:
    return is_run_as_tests(path) or bool(_AMONG_TESTS.search(path))
