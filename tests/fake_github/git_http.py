"""Git over HTTP, by git's own `http-backend`, behind GitHub's checks.

Like GitHub, it lets a token with write access force-push, delete, and write to any unprotected branch.
"""

import base64
import os
import subprocess
from urllib.parse import urlencode

from tests.fake_github.access import HttpError, Token
from tests.fake_github.loopback import Request, Response
from tests.fake_github.model import Repository

_HOOK = """#!/bin/sh
while read -r old new ref; do
    case " $PROTECTED " in *" ${ref#refs/heads/} "*) echo "GH006: Protected branch"; exit 1;; esac
    changed=$(git log --format= --name-only "$new" --not --all)
    if [ -z "$WORKFLOWS" ] && echo "$changed" | grep -q '^.github/workflows/'; then
        echo "refusing to create or update a workflow without the workflows permission"; exit 1
    fi
done
"""


def password(request: Request) -> str:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    return base64.b64decode(encoded).decode().partition(":")[2] if scheme == "Basic" else ""


def serve(repository: Repository, path: str, request: Request, token: Token) -> Response:
    is_push = "receive-pack" in request.query.get("service", path)
    if not token.sees(repository.path):
        raise HttpError
    if not token.may("contents", "write" if is_push else "read"):
        raise HttpError(403, "Write access to repository not granted.")
    hook = repository.git.folder / "hooks" / "pre-receive"
    if is_push and not hook.exists():
        hook.parent.mkdir()
        hook.write_text(_HOOK)
        hook.chmod(0o755)
    environment = {
        "PATH": os.environ["PATH"],
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROJECT_ROOT": str(repository.git.folder),
        "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
        "PATH_INFO": path,
        "QUERY_STRING": urlencode(request.query),
        "REQUEST_METHOD": request.method,
        "REMOTE_USER": token.login,
        "CONTENT_TYPE": request.headers.get("content-type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        "PROTECTED": " ".join(repository.protected_branches),
        "WORKFLOWS": "1" * token.may("workflows", "write"),
    }
    command = ["git", "-c", "receive.autogc=false", "http-backend"]
    done = subprocess.run(command, input=request.body, env=environment, capture_output=True)
    head, _, body = done.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Response(int(headers.pop("Status", "200")[:3]), body, headers)
