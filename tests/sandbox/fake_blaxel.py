"""A stand-in for regreen's calls to Blaxel, written from its SDK. Each VM is a bubblewrap sandbox."""

import email
import io
import json
import os
from contextlib import ExitStack, contextmanager
from unittest import mock

from regreen.sandbox import blaxel, open_sandbox
from regreen.sandbox.protocol import Blueprint
from tests.fake_github.loopback import Response, Server

ENV = {"REGREEN_SANDBOX": "blaxel", "BL_API_KEY": "stand-in", "BL_WORKSPACE": "tests", "BL_REGION": "nowhere"}
_FOLDER = "/dev/shm"


class FakeBlaxel:
    def __init__(self, folder):
        self.folder, self.records, self.networks = folder, {}, []
        self._vms, self._processes, self._endings = {}, [], ExitStack()
        self.refuses = False
        self.server = Server(self._answer)

    def close(self):
        self.server.close()
        self._endings.close()

    def _answer(self, request):
        if self.refuses or "Bearer stand-in" not in request.headers.values():
            return _json({"error": "Unauthorized", "code": 401, "message": "Bad key"}, 401)
        _, area, *rest = request.path.split("/", 3)
        if area == "sandboxes" and request.method == "POST":
            return self._create(json.loads(request.body))
        if rest[0] not in self.records:
            return _json({"error": "Sandbox not found", "code": 404}, 404)
        return self._manage(request, rest[0]) if area == "sandboxes" else self._inside(request, *rest)

    def _create(self, record):
        name = record["metadata"]["name"]
        record["metadata"]["url"] = f"{self.server.url}/vms/{name}"
        (self.folder / "empty").mkdir(exist_ok=True)
        with mock.patch.dict(os.environ, REGREEN_SANDBOX="bubblewrap", PATH=os.environ["PATH"]):
            opening = open_sandbox(Blueprint(self.folder / "empty"), home=self.folder)
            self._vms[name] = self._endings.enter_context(opening)
        self._vms[name].end_setup()
        return self._store(name, record)

    def _store(self, name, record):
        self.networks.append(record["spec"]["network"])
        self.records[name] = record | {"status": "DEPLOYED"}
        return _json(self.records[name])

    def _manage(self, request, name):
        if request.method == "PUT":
            return self._store(name, json.loads(request.body))
        if request.method == "DELETE":
            self._vms.pop(name).destroy()
            return _json(self.records.pop(name))
        return _json(self.records[name])

    def _inside(self, request, name, route):
        vm, (kind, _, rest) = self._vms[name], route.partition("/")
        path = rest.replace(blaxel.FOLDER, _FOLDER)
        if kind == "filesystem" and request.method == "PUT":
            form = email.message_from_bytes(
                f"content-type: {request.headers['content-type']}\r\n\r\n".encode() + request.body[:1]
            )
            parts = request.body.split(b"\r\n--" + form.get_boundary().encode())
            content = next(part for part in parts if b"filename=" in part[:200]).partition(b"\r\n\r\n")[2]
            vm._ask("write", "write", io.BytesIO(content), root=_FOLDER, path=path, executable=False)
            return _json({"message": "File written", "path": rest})
        if kind == "filesystem":
            content = io.BytesIO()
            vm._ask("read", "read", reply=content, root=_FOLDER, path=path)
            return Response(200, content.getvalue())
        if request.method == "GET":
            return _json(self._processes[int(rest.partition("/")[0])])
        command = json.loads(request.body)["command"]
        ran = vm.run(command.replace(blaxel.FOLDER, _FOLDER))
        process = dict.fromkeys(("completedAt", "startedAt", "name", "workingDir"), "")
        process |= dict.fromkeys(("logs", "stdout", "stderr"), ran.output)
        process |= {"command": command, "pid": str(len(self._processes)), "exitCode": ran.exit_code}
        self._processes.append(process | {"status": "failed" if ran.exit_code else "completed"})
        return _json(process | {"status": "running", "exitCode": 0, "stdout": ""})


def _json(value, status=200):
    return Response(status, json.dumps(value).encode(), {"content-type": "application/json"})


@contextmanager
def fake_blaxel(folder):
    """Every address that the SDK knows leads to the stand-in. `sdk` switches its telemetry off."""
    fake = FakeBlaxel(folder)
    # The SDK makes a client for each call, and each would load all of the machine's certificates.
    (folder / "none").mkdir()
    quick = {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(folder / "none"), "NO_PROXY": "*", "no_proxy": "*"}
    with mock.patch.dict(os.environ, ENV | quick):
        core = blaxel.sdk()
        assert not core.settings.tracking
        assert not core.settings.enable_opentelemetry
        core.client.with_base_url(fake.server.url)
        with mock.patch.multiple(type(core.settings), base_url=fake.server.url, run_url=fake.server.url):
            try:
                yield fake
            finally:
                core.client.get_httpx_client().close()
                core.client.set_httpx_client(None)
                fake.close()
