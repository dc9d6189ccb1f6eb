"""Commands beside a server that holds the embedded engine."""

import json
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from regreen.errors import RegreenError, StoreError
from regreen.history import guests, open_history
from regreen.history.embedded import Embedded
from regreen.history.engine import EngineError
from regreen.history.guests import SOCKET, Guest
from regreen.settings import Settings
from regreen.state import open_state
from tests.history.samples import write_history

OPTIONS = {"max_threads": 1}
COMMAND = """
import sys
from regreen.cli import main
for line in sys.stdin:
    sys.argv = ["regreen", *line.rstrip().split("|")]
    try:
        main()
    except SystemExit as stop:
        print(f"exit {stop.code}", flush=True)
"""
HOLDER = """
import sys
from regreen.history import open_history
from regreen.settings import Settings
with open_history(Settings.from_environment()) as history, history.holding():
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("REGREEN_HOME", str(tmp_path / ("deep" * 30)))
    return Settings.from_environment()


@pytest.fixture(scope="class")
def held(tmp_path_factory):
    home = tmp_path_factory.mktemp("held")
    with open_history(Settings(home=home)) as history, history.holding():
        history.seeing().execute("CREATE TABLE numbers (n UInt8) ENGINE = MergeTree ORDER BY n")
        yield history, home / "history"


def python(program):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([sys.executable, "-c", program], text=True, bufsize=1, **pipes)


def entered(folder, *, only_reads=False):
    guest = Guest.knock(folder)
    assert guest.enter(only_reads=only_reads)
    return closing(guest)


def test_a_command_works_before_during_and_after_a_server(settings, tmp_path, monkeypatch):
    def run(*arguments):
        command.stdin.write("|".join(map(str, arguments)) + "\n")
        said = [command.stdout.readline()]
        while said[-1] and not said[-1].startswith("exit "):
            said.append(command.stdout.readline())
        return "".join(said)

    count = ("sql", "--json", "SELECT count() AS n FROM jobs")
    with python(COMMAND) as command, open_state(settings) as state, open_history(settings) as history:
        assert run("ingest", write_history(tmp_path, jobs=3)).endswith("exit 0\n")
        with history.holding():
            monkeypatch.setattr(Embedded, "_open", None)
            assert stat.S_IMODE((settings.home / "history" / SOCKET).stat().st_mode) == 0o600
            assert run("ingest", write_history(tmp_path, jobs=6)).endswith("exit 0\n")
            assert history.job(state.get("acme/shop"), "6")
            assert json.dumps({"n": 6}) in run(*count)
            refused = run("sql", "SELECT * FROM stored_jobs")
            assert refused.endswith("exit 2\n")
            assert "jobs has " in run("sql", "SELECT nope FROM jobs")
        assert json.dumps({"n": 6}) in run(*count)
        command.stdin.close()


def test_a_waiting_command_outlives_a_killed_server(settings):
    folder = settings.home / "history"
    with python(HOLDER) as server, ThreadPoolExecutor() as pool:
        try:
            assert server.stdout.readline() == "\n"
            with open_history(settings) as history:
                with pytest.raises(RegreenError, match="Another `regreen serve`"), history.holding():
                    pass
                with entered(folder) as busy:
                    waiting = pool.submit(history.size)
                    server.kill()
                    server.wait()
                    with pytest.raises(StoreError, match="run the same command again"):
                        busy.query("SELECT 1", OPTIONS, "TSV")
                assert waiting.result() > 0
                assert (folder / SOCKET).exists()
                with history.holding(), entered(folder) as guest:
                    assert guest.query("SELECT 1", OPTIONS, "TSV") == b"1\n"
        finally:
            server.kill()


def test_a_stopping_server_lets_a_turn_finish(settings):
    with open_history(settings) as history, ThreadPoolExecutor() as pool:
        holding = history.holding()
        holding.__enter__()
        with entered(settings.home / "history") as guest:
            stopping = pool.submit(holding.__exit__, None, None, None)
            while (settings.home / "history" / SOCKET).exists():
                guest.query("SELECT 1", OPTIONS, "TSV")
            assert guest.query("SELECT 2", OPTIONS, "TSV") == b"2\n"
            assert not stopping.done()
        stopping.result()


class TestGuests:
    def test_a_turn_keeps_the_server_and_other_guests_out(self, held):
        history, folder = held

        def another_guest():
            with entered(folder) as guest:
                return guest.query("SELECT count() FROM numbers WHERE n < 3", OPTIONS, "TSV")

        def the_server():
            with history.seeing().engine.turn():
                return history.seeing().text("SELECT count() FROM numbers WHERE n < 3")

        with ThreadPoolExecutor() as pool:
            with entered(folder) as first:
                own = pool.submit(the_server)
                other = pool.submit(another_guest)
                for row in (b"1\n", b"2\n"):
                    first.insert("numbers", [b"", row], OPTIONS, "TSV")
            assert own.result() == other.result() == b"2\n"

    def test_a_persons_query_needs_no_turn_and_cannot_write(self, held):
        history, folder = held
        with history.seeing().engine.turn(), entered(folder, only_reads=True) as guest:
            assert guest.query("SELECT 1", {"readonly": 1}, "TSV") == b"1\n"
            with pytest.raises(EngineError) as refusal:
                guest.query("INSERT INTO numbers VALUES (9)", {"readonly": 1}, "TSV")
        assert refusal.value.code == "READONLY"

    def test_half_an_insert_stores_nothing(self, held):
        def interrupted():
            yield b"7\n" * 100_000
            raise KeyboardInterrupt

        history, folder = held
        with entered(folder) as guest, pytest.raises(KeyboardInterrupt):
            guest.insert("numbers", interrupted(), OPTIONS, "TSV")
        assert history.seeing().column("SELECT count() FROM numbers WHERE n = 7") == [0]

    def test_a_suspended_command_loses_its_turn(self, held, monkeypatch):
        history, folder = held
        monkeypatch.setattr(guests, "SILENCE_SECONDS", 0.2)
        with closing(Guest.knock(folder)) as guest:
            guest.enter(only_reads=False)
            with history.seeing().engine.turn(), pytest.raises(StoreError, match="suspended"):
                guest.query("SELECT 1", OPTIONS, "TSV")
