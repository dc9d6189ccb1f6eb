"""The simulated shop's tests, and how each language lays it out and installs its packages."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.simulator.model import Test

MODULES = ("cart", "orders", "prices", "stock", "refunds", "search", "coupons", "shipping")
TESTS = tuple(Test(module, case) for module in MODULES for case in ("create", "update", "cancel", "export"))


@dataclass(frozen=True)
class Stack:
    source: str
    test_file: str
    manifest: str
    toolchains: tuple[str, str]
    """The older, then the usual."""
    toolchain_line: str
    install_command: str
    packages: tuple[str, ...]
    """The first two are asked for; the others come with them."""
    install_lines: Callable[[dict[str, str]], list[str]]
    unreachable: str
    test_command: str
    linter: str | None = None

    def source_of(self, module: str) -> str:
        return self.source.format(module=module, Module=module.title())

    def file_of(self, test: Test) -> str:
        return self.test_file.format(module=test.module, Module=test.module.title())


def _pip(installed: dict[str, str]) -> list[str]:
    names = list(installed)
    return [
        *(f"Collecting {name} (from -r requirements.txt (line {n}))" for n, name in enumerate(names[:2], 1)),
        *(f"Collecting {name} (from {names[0]}->-r requirements.txt (line 1))" for name in names[2:]),
        "Successfully installed " + " ".join(f"{name}-{version}" for name, version in installed.items()),
    ]


def _npm(installed: dict[str, str]) -> list[str]:
    first, second, *others = (f"{name}@{version}" for name, version in installed.items())
    below = [f"│ ├── {each}" for each in others]
    return ["added 312 packages in 9s", "shop@1.0.0", f"├─┬ {first}", *below, f"└── {second}"]


def _go(installed: dict[str, str]) -> list[str]:
    return [f"go: downloading example.com/{name} v{version}" for name, version in installed.items()]


def _cargo(installed: dict[str, str]) -> list[str]:
    return [f"   Compiling {name} v{version}" for name, version in installed.items()]


def _maven(installed: dict[str, str]) -> list[str]:
    root = "[INFO] Downloaded from mirror: https://packages.example.com/maven2/org/example"
    return [f"{root}/{name}/{v}/{name}-{v}.jar (84 kB at 2.1 MB/s)" for name, v in installed.items()]


_PACKAGES = ("webclient", "moneyfmt", "urlkit", "tzrules", "charsets")


def _python(test_command: str) -> Stack:
    return Stack(
        "shop/{module}.py",
        "tests/test_{module}.py",
        "requirements.txt",
        ("3.11.9", "3.12.4"),
        "Successfully set up CPython ({})",
        "pip install -r requirements.txt",
        _PACKAGES,
        _pip,
        "ERROR: Could not install packages due to an OSError: HTTPSConnectionPool("
        "host='packages.example.com', port=443): Max retries exceeded with url: /simple/webclient/ "
        "(Caused by ResponseError('too many 503 error responses'))",
        test_command,
        "ruff",
    )


STACKS = {
    "pytest": _python("pytest -v"),
    "pytest-dots": _python("pytest"),
    "jest": Stack(
        "src/{module}.ts",
        "src/{module}.test.ts",
        "package.json",
        ("20.15.1", "22.5.1"),
        "Found in cache @ /opt/hostedtoolcache/node/{}/x64",
        "npm install && npm ls --all",
        _PACKAGES,
        _npm,
        "npm error code ECONNRESET\nnpm error network request to https://packages.example.com/webclient "
        "failed, reason: socket hang up",
        "npx jest --verbose",
        "tsc",
    ),
    "go": Stack(
        "{module}/{module}.go",
        "{module}/{module}_test.go",
        "go.mod",
        ("1.21.12", "1.22.5"),
        "go version go{} linux/amd64",
        "go get -u ./...",
        _PACKAGES,
        _go,
        'go: example.com/webclient: Get "https://packages.example.com/example.com/webclient/@v/list": '
        "dial tcp 192.0.2.17:443: i/o timeout",
        "go test -v ./...",
    ),
    "cargo": Stack(
        "src/{module}.rs",
        "src/{module}/tests.rs",
        "Cargo.toml",
        ("1.78.0", "1.80.1"),
        "rustc {} (3f5fd8dd4 2024-08-06)",
        "cargo build --all-targets",
        _PACKAGES,
        _cargo,
        "error: failed to get `webclient` as a dependency of package `shop v0.1.0`\n\nCaused by:\n"
        "  [6] Couldn't resolve host name (Could not resolve host: packages.example.com)",
        "cargo test",
    ),
    "maven": Stack(
        "src/main/java/shop/{Module}.java",
        "src/test/java/shop/{Module}Test.java",
        "pom.xml",
        ("17.0.12", "21.0.4"),
        "Resolved Java {} from tool-cache",
        "mvn -B dependency:resolve",
        _PACKAGES,
        _maven,
        "[ERROR] Failed to execute goal on project shop: Could not transfer artifact "
        "org.example:webclient:pom from/to mirror (https://packages.example.com/maven2): "
        "status code: 502, reason phrase: Bad Gateway (502) -> [Help 1]",
        "mvn -B test",
    ),
}
