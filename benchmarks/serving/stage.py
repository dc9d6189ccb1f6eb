"""What both parts share: real processes of regreen, and a sender of webhooks."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from tests.fake_github import webhooks

SECRET = "the-benchmark-webhook-secret"
_KEPT = ("PATH", "HOME", "LANG", "TMPDIR")


def environment(folder: Path, github) -> dict[str, str]:
    """None of the caller's credentials."""
    ours = {name: os.environ[name] for name in _KEPT if name in os.environ}
    ours["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{ours['PATH']}"
    ours |= {"REGREEN_HOME": str(folder / "home"), "REGREEN_GITHUB_WEBHOOK_SECRET": SECRET}
    return ours | {"GITHUB_API_URL": github.api_url} | github.app.environment


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start(arguments: list[str], variables: dict[str, str], log: Path) -> subprocess.Popen:
    with log.open("ab") as file:
        command = [sys.executable, "-m", "regreen", *arguments]
        return subprocess.Popen(command, env=variables, stdout=file, stderr=file)


def logged(log: Path) -> list[dict]:
    return [json.loads(line) for line in log.read_text().splitlines() if line[:1] + line[-1:] == "{}"]


def wait_until(condition, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return bool(met)


def signed(github, webhook, **changes) -> tuple[dict, bytes]:
    name, payload = webhook
    return webhooks.signed(
        SECRET, name, payload | changes | {"installation": {"id": github.app.installation}}
    )


def deliver(port: int, headers: dict, body: bytes) -> int:
    """On a connection of its own, as GitHub does. 0 when nobody answers."""
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
            connection.request("POST", "/webhooks/github", body, headers)
            response = connection.getresponse()
            response.read()
            return response.status
    except (OSError, http.client.HTTPException):
        return 0


def report(words: str, is_met: bool) -> bool:
    print(f"{'ok    ' if is_met else 'MISSED'} {words}", flush=True)
    return is_met
