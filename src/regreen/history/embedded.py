"""ClickHouse inside this process (chDB). Only one process may open a data folder, so commands take turns."""

import errno
import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from xml.sax.saxutils import escape

from regreen.errors import RegreenError
from regreen.history.engine import EngineError, Options, full_disk
from regreen.history.literals import literal
from regreen.history.tables import SCOPED_TABLES
from regreen.history.views import IN_SCOPE

_DATABASE = "regreen"
_ALLOCATOR = "JE_MALLOC_CONF"
# chDB opens one folder at a time in a process, whichever engine object asks.
_ONE_FOLDER = threading.RLock()
_in_turn: set[Path] = set()
_idle: dict[Path, ExitStack] = {}
"""An engine that stays open between turns, with its lock."""
_GIVE_WAY_SECONDS = 0.05
_PATIENCE_SECONDS = 20.0

_GRANTS = (
    f"SELECT, INSERT, ALTER TABLE, CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP TABLE, DROP VIEW, "
    f"OPTIMIZE, SHOW ON {_DATABASE}.*",
    "SELECT ON system.parts",
    *(f"TABLE ENGINE ON {kind}MergeTree" for kind in ("", "Replacing", "Aggregating")),
    "TABLE ENGINE ON Null",
)
_USERS = f"""<clickhouse>
  <profiles><default/></profiles>
  <quotas><default/></quotas>
  <users><default>
    <password/><networks><ip>::1</ip><ip>127.0.0.1</ip></networks>
    <profile>default</profile><quota>default</quota>
    <grants>{"".join(f"<query>GRANT {grant}</query>" for grant in _GRANTS)}</grants>
    <databases><{_DATABASE}>
      {"".join(f"<{table}><filter>{escape(IN_SCOPE)}</filter></{table}>" for table in SCOPED_TABLES)}
    </{_DATABASE}></databases>
  </default></users>
</clickhouse>
"""
# Closing aborts a background merge and wastes its work, so those are made rare: see `upkeep.settle`.
_CONFIG = """<clickhouse>
  <users_config>{}</users_config>
  <merge_tree>
    <merge_selector_base>1000</merge_selector_base>
    <min_parts_to_merge_at_once>6</min_parts_to_merge_at_once>
  </merge_tree>
</clickhouse>
"""


class Embedded:
    database = _DATABASE
    exclusive = True

    def __init__(self, home: Path) -> None:
        if any(character in str(home) for character in "?&"):
            raise RegreenError(
                f"The history cannot be kept under {home}: set REGREEN_HOME to a path without ? or &."
            )
        try:
            self._chdb = _import_chdb()
        except ImportError as error:
            raise RegreenError(
                f"The embedded ClickHouse does not run here ({error}). It needs Linux with glibc, or macOS. "
                "Set REGREEN_CLICKHOUSE_URL to use a server."
            ) from None
        self._folder = home / "history"
        self._stays: set[threading.Event] = set()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with _ONE_FOLDER:
            if self._folder in _in_turn:
                yield
                return
            with _idle.pop(self._folder, None) or self._open() as held:
                _in_turn.add(self._folder)
                try:
                    yield
                finally:
                    _in_turn.remove(self._folder)
                if self._stays and not _someone_waits(self._folder):
                    _idle[self._folder] = held.pop_all()

    @contextmanager
    def staying_open(self) -> Iterator[None]:
        # Opening is slow, and chDB leaks 5 MB for each of our two configuration files whenever it reads them.
        done = threading.Event()

        def give_way() -> None:
            while not done.wait(_GIVE_WAY_SECONDS):
                if self._folder in _idle and _someone_waits(self._folder):
                    _close_idle()

        threading.Thread(target=give_way, daemon=True).start()
        self._stays.add(done)
        try:
            yield
        finally:
            self._stays.remove(done)
            done.set()
            _close_idle()

    def query(self, sql: str, options: Options, output: str) -> bytes:
        with self._session(options) as session:
            return bytes(session.query(sql, output).bytes())

    def insert(self, table: str, data: Iterable[bytes], options: Options, form: str) -> None:
        # Not chDB's `send_insert`, which reports success when the disk had no room for the part.
        with self.turn(), self._translating_errors(), TemporaryFile(dir=self._folder) as file:
            file.writelines(data)
            file.seek(0)
            self.query(
                f"INSERT INTO {table} FROM INFILE '/dev/fd/{file.fileno()}' FORMAT {form}", options, form
            )

    def close(self) -> None:
        """Nothing is held outside turns and `staying_open`."""

    @contextmanager
    def _session(self, options: Options) -> Iterator[Any]:
        """A connection for one statement, since `readonly` cannot be switched off again."""
        with self.turn(), self._translating_errors(), closing(self._connect()) as session:
            try:
                session.query(f"USE {_DATABASE}")
            except self._chdb.ChdbError:
                session.query(f"CREATE DATABASE IF NOT EXISTS {_DATABASE}; USE {_DATABASE}")
            session.query("SET " + ", ".join(f"{name} = {literal(value)}" for name, value in options.items()))
            yield session

    def _open(self) -> ExitStack:
        _close_idle()
        with ExitStack() as held:
            self._prepare(held)
            with self._translating_errors():
                # The engine stays loaded for as long as one connection is open.
                held.enter_context(closing(self._connect()))
            return held.pop_all()

    def _connect(self) -> Any:
        return self._chdb.connect(f"{self._folder / 'data'}?config-file={self._folder / 'config.xml'}")

    def _prepare(self, held: ExitStack) -> None:
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            held.enter_context(_fair_lock(self._folder))
            config = _CONFIG.format(escape(str(self._folder / "users.xml")))
            for name, text in (("users.xml", _USERS), ("config.xml", config)):
                path = self._folder / name
                if not path.exists() or path.read_text() != text:
                    path.write_text(text)
            _remove_torn_definitions(self._folder / "data")
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise RegreenError(full_disk(self._folder)) from None
            raise RegreenError(f"Cannot use {self._folder}: {error.strerror}.") from None

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (self._chdb.ChdbError, RuntimeError, OSError) as error:
            raise EngineError(str(error), str(self._folder)) from None


def _close_idle() -> None:
    with _ONE_FOLDER:
        while _idle:
            _idle.popitem()[1].close()


@cache
def _import_chdb() -> Any:
    with ExitStack() as undo:
        # By default its allocator keeps freed memory apart for each core, and returns the largest blocks only
        # to fault them in again for the next batch.
        if _ALLOCATOR not in os.environ:
            os.environ[_ALLOCATOR] = "percpu_arena:disabled,narenas:1,oversize_threshold:0"
            undo.callback(os.environ.pop, _ALLOCATOR)
        # It would load pyarrow and numpy, for output formats that we never ask for.
        if "pyarrow" not in sys.modules:
            sys.modules["pyarrow"] = None  # type: ignore[assignment]
            undo.callback(sys.modules.pop, "pyarrow")
        import chdb

    return chdb


def _remove_torn_definitions(data: Path) -> None:
    """A full disk can leave a new definition unfinished, and the engine then refuses to start at all.

    The migration that was writing it has not been recorded, so it runs again.
    """
    for definition in (*data.glob("metadata/*.sql"), *data.glob("store/*/*/*.sql")):
        if not definition.read_bytes().endswith(b"\n"):
            definition.unlink()


@contextmanager
def _fair_lock(folder: Path) -> Iterator[None]:
    """With one lock, a busy process takes it back before a waiting one wakes. So waiters hold a second."""
    assert sys.platform != "win32"
    import fcntl

    with (folder / "turn.lock").open("ab") as turn:
        with (folder / "next.lock").open("ab") as next_in_line, _saying_why_it_waits(folder):
            fcntl.flock(next_in_line, fcntl.LOCK_EX)
            fcntl.flock(turn, fcntl.LOCK_EX)
        yield


@contextmanager
def _saying_why_it_waits(folder: Path) -> Iterator[None]:
    text = "Waiting for another regreen command that is using %s. If you suspended one, resume or end it."
    timer = threading.Timer(_PATIENCE_SECONDS, logging.getLogger(__name__).warning, (text, folder))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _someone_waits(folder: Path) -> bool:
    assert sys.platform != "win32"
    import fcntl

    try:
        with (folder / "next.lock").open("rb") as next_in_line:
            fcntl.flock(next_in_line, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return True
    return False
