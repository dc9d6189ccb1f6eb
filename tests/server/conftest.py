"""One real server on loopback for each module, over a small history."""

import json
import sys
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest
import uvicorn

from regreen.cli import main
from regreen.server.app import create_app
from regreen.server.lifetime import listen
from regreen.service.context import Service, open_service
from regreen.settings import Settings
from tests.fake_github.fixtures import github  # noqa: F401
from tests.history.samples import bundle, write_history

ADMIN, READER = "admin-" + "a1" * 16, "reader-" + "b2" * 16


@dataclass
class Running:
    service: Service
    home: Path
    url: str
    admin: httpx2.Client
    reader: httpx2.Client
    stranger: httpx2.Client


def run_in_process(patch, *arguments):
    patch.setattr(sys, "argv", ["regreen", *map(str, arguments)])
    try:
        main()
    except SystemExit as stop:
        return stop.code
    return 0


@pytest.fixture
def regreen(monkeypatch, capsys):
    """Returns standard output, or standard error when it fails. `err` holds the latter in any case."""

    def run(*arguments, code=0):
        found = run_in_process(monkeypatch, *arguments)
        out, run.err = capsys.readouterr()
        assert found == code, out + run.err
        return run.err if code == 2 else out

    run.json = lambda *arguments, **named: [
        json.loads(line) for line in run(*arguments, "--json", **named).splitlines()
    ]
    return run


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    # Too deep for a socket's address.
    home = tmp_path_factory.mktemp("server") / ("deep" * 30)
    with ExitStack() as opened:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in {"HOME": home, "TOKEN": ADMIN, "READ_TOKEN": READER}.items():
                patch.setenv(f"REGREEN_{name}", str(value))
            for name in ("REGREEN_URL", "REGREEN_DATABASE_URL", "REGREEN_CLICKHOUSE_URL"):
                patch.delenv(name, raising=False)
            service = opened.enter_context(open_service(Settings(home=home)))
            opened.enter_context(service.history.holding())
            assert not run_in_process(patch, "ingest", write_history(home.parent))
            app = create_app(service)
        service.history.add(service.state.register_path("acme/other"), [bundle(50)])
        listener = opened.enter_context(closing(listen("127.0.0.1", 0)))
        http = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=http.run, args=([listener],), daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        clients = [
            opened.enter_context(httpx2.Client(base_url=url, headers=headers, timeout=120, trust_env=False))
            for headers in ({"authorization": f"Bearer {ADMIN}"}, {"authorization": f"bearer {READER}"}, {})
        ]
        yield Running(service, home, url, *clients)
        http.should_exit = True
        thread.join()
