import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from regreen.cli.app import build_app

SUITE = """
import os, pytest

WAY = os.environ["WAY"]

def test_steady():
    assert WAY != "new"

@pytest.fixture
def till():
    yield
    if WAY == "teardown":
        raise RuntimeError("the till was left open")

def test_status(till):
    status = {"green": "paid", "other": "lost"}.get(WAY, "pending")
    assert status == "paid"

def test_chained():
    try:
        {}["port"] if WAY != "green" else None
    except KeyError as error:
        raise ConnectionError(f"refused by 127.0.0.1:{os.getpid()}") from error

class TestCart:
    @pytest.mark.parametrize("item", ["plum - 1.5"])
    def test_ready(self, item):
        ready = WAY in ("green", "later")
        assert ready
        stocked = WAY == "green"
        assert stocked

def test_last():
    if WAY == "killed":
        os._exit(1)
    if WAY == "interrupted":
        raise KeyboardInterrupt
"""


@pytest.fixture(scope="session")
def real_run(tmp_path_factory):
    """Runs pytest once for each way and set of options, and gives its log and report."""
    root = tmp_path_factory.mktemp("shop")
    (root / "tests").mkdir()
    (root / "tests/test_shop.py").write_text(SUITE)

    def run(way, *options):
        log, report = (root / f"{way}{''.join(options)}.{kind}" for kind in ("log", "xml"))
        if not log.exists():
            done = subprocess.run(
                [sys.executable, "-m", "pytest", f"--junitxml={report}", *options],
                cwd=root,
                env={"PATH": os.environ["PATH"], "WAY": way, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
                capture_output=True,
            )
            log.write_bytes(done.stdout + done.stderr)
        return {"log": log, "report": report}

    return run


@pytest.fixture
def regreen(tmp_path, monkeypatch):
    """The commands, in this process, in an empty checkout."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(
            build_app(arguments[0]), list(map(str, arguments)), catch_exceptions=False
        )
        result.records = [json.loads(line) for line in result.stdout.splitlines() if "--json" in arguments]
        return result

    return run
