import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.fake_github.loopback import Response, Server
from tests.sandbox.fake_blaxel import ENV, fake_blaxel
from tests.sandbox.image import private_podman
from tests.support import require


@pytest.fixture(autouse=True)
def _no_proxy_of_this_machine(monkeypatch):
    for scheme in ("http", "https", "all"):
        monkeypatch.delenv(f"{scheme}_proxy", raising=False)
        monkeypatch.delenv(f"{scheme.upper()}_PROXY", raising=False)


@pytest.fixture(scope="session")
def podman():
    """Its folder has a short name, as podman's sockets need."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        private_podman(Path(folder)) as env,
    ):
        yield env


@pytest.fixture(scope="module")
def backend(request, tmp_path_factory):
    """The variables that choose the back end named by the parameter."""
    with ExitStack() as endings:
        if request.param == "podman":
            yield request.getfixturevalue("podman")
            return
        require("bwrap", "apt install bubblewrap")
        if request.param == "blaxel":
            endings.enter_context(fake_blaxel(tmp_path_factory.mktemp("blaxel")))
        yield ENV if request.param == "blaxel" else {"REGREEN_SANDBOX": "bubblewrap"}


@pytest.fixture
def bubblewrap(monkeypatch):
    require("bwrap", "apt install bubblewrap")
    monkeypatch.setenv("REGREEN_SANDBOX", "bubblewrap")


@pytest.fixture
def site():
    """A web server on loopback that keeps its requests."""
    server = Server(lambda request: server.requests.append(request) or Response(200, server.body))
    server.requests, server.body, server.place = [], b"package\n", f"127.0.0.1:{server.server_port}"
    yield server
    server.close()
