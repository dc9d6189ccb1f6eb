"""Helpers that tests of every package share."""

import io
import os
import shutil
import subprocess
import sys

import pytest

from regreen.logs.diagnose import diagnose
from regreen.logs.reader import read_log

STAMP = "2026-03-04T05:06:07.1234567Z "


def require(program, install_line):
    """The program's path. Without it the test skips, except in CI, where a skip would hide a gap."""
    if path := shutil.which(program):
        return path
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {program}: {install_line}")
    return None


def run_regreen(*arguments, stdin=b"", env=None, cwd=None):
    """Run the command in a process of its own, as a user does. Its output is decoded."""
    done = subprocess.run(
        [sys.executable, "-m", "regreen", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=300,
    )
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def open_log(content):
    return read_log(io.BytesIO(content.encode() if isinstance(content, str) else content), "job")


def lines_of(content):
    with open_log(content) as log:
        return [log.line(number) for number in range(1, log.last_line + 1)]


def explain(content, **options):
    with open_log(content) as log:
        return diagnose(log, **options)


def github_log(*steps, finished=True):
    """A job's log from steps of (script, output, exit code)."""
    lines = ["Current runner version: '2.330.0'", "Complete job name: check"]
    for script, output, code in steps:
        lines += [f"##[group]Run {script.splitlines()[0]}", *script.splitlines()]
        lines += ["shell: /usr/bin/bash -e {0}", "##[endgroup]"]
        lines += output.removesuffix("\n").split("\n") if output else []
        lines += [f"##[error]Process completed with exit code {code}."] if code else []
    lines += ["Post job cleanup.", "Cleaning up orphan processes"] if finished else []
    return "".join(f"{STAMP}{line}\n" for line in lines)
