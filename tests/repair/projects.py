"""Small projects on disk, and the two commands run on them in this process."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

from regreen.cli.app import build_app
from regreen.errors import RegreenError
from tests.support import require

CART = "def total(prices):\n    return sum(prices) + 1\n"
CART_TESTS = """from cart import total


def test_total():
    assert total([1, 2]) == 3


def test_is_a_number():
    assert isinstance(total([]), int)
"""
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"


@pytest.fixture
def sandboxed(monkeypatch):
    """Bubblewrap, with the tools that are installed beside this Python."""
    require("bwrap", "apt install bubblewrap")
    monkeypatch.setenv("REGREEN_SANDBOX", "bubblewrap")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def git(folder, *arguments, stdin=b""):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    command = ["git", *identity, *arguments]
    return subprocess.run(command, cwd=folder, input=stdin, env=env, capture_output=True, check=True).stdout


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
            continue
        content = content.encode() if isinstance(content, str) else content
        path.write_bytes(content)
        path.chmod(0o755 if content.startswith(b"#!") else 0o644)
    return folder


def repository(folder, files):
    write(folder, files)
    for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "start")):
        git(folder, *arguments)
    return folder


def state_of(folder):
    return {
        each: (each.read_bytes(), each.stat().st_mtime_ns) for each in folder.rglob("*") if each.is_file()
    }


@dataclass
class Answer:
    code: int
    out: str
    err: str

    def __getitem__(self, key):
        return json.loads(self.out)[key]


def regreen(*arguments, stdin=None):
    done = CliRunner().invoke(build_app(arguments[0]), list(map(str, arguments)), input=stdin)
    if isinstance(done.exception, RegreenError):
        return Answer(2, done.stdout, str(done.exception))
    if done.exception and not isinstance(done.exception, SystemExit):
        raise done.exception
    return Answer(done.exit_code, done.stdout_bytes.decode(), done.stderr)


def fix(folder, check, *options):
    return regreen("fix", "--json", "--check", check, *options, folder)
