"""Runs DBOS for the length of one command, which takes over only the dead work that it was asked for."""

import json
import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, Serializer, SetWorkflowID
from dbos._error import DBOSException

from regreen.errors import RegreenError
from regreen.settings import Settings, hide_password
from regreen.workflows.locks import hold

# By default DBOS hashes the source, and every upgrade would strand unfinished work.
# Raise this when a workflow's steps change their order or their results.
VERSION = "1"
_UNFINISHED = ("PENDING", "ENQUEUED")
_POLL_SECONDS = 0.05


class _Json(Serializer):
    """Unlike a pickle, a row in a shared database cannot run code."""

    def serialize(self, data: Any) -> str:
        return json.dumps(data, default=lambda other: type(other).__name__)

    def deserialize(self, serialized_data: str) -> Any:
        return json.loads(serialized_data)

    def name(self) -> str:
        return "regreen_json"


@contextmanager
def running(settings: Settings, subject: str, on_wait: Callable[[], None]) -> Iterator["Runner"]:
    """Work on `subject`, once no other live process does."""
    with hold(settings, subject, on_wait), launched(settings, subject) as runner:
        yield runner


@contextmanager
def launched(settings: Settings, subject: str) -> Iterator["Runner"]:
    """For a caller that holds the lock on `subject`."""
    try:
        with hold(settings, "launch"):
            DBOS(config=_config(settings))
            DBOS.listen_queues([subject])
            DBOS.launch()
        yield Runner(subject)
    except (sa.exc.DBAPIError, sqlite3.Error, DBOSException) as error:
        reason = hide_password(str(getattr(error, "orig", error)), settings.database_url).partition("\n")[0]
        raise RegreenError(f"Cannot use the workflow database: {reason}") from None
    finally:
        DBOS.destroy()


class Runner:
    def __init__(self, subject: str) -> None:
        self._subject = subject

    def resume(self, request: str) -> None:
        """Finish what a dead process left of this same request, and drop all else on this subject."""
        for found in DBOS.list_workflows(
            workflow_id_prefix=f"{self._subject}/", load_input=False, load_output=False
        ):
            is_asked_for = found.workflow_id.startswith(f"{self._subject}/{request}/")
            if is_asked_for and found.status in _UNFINISHED and found.app_version == VERSION:
                # On a queue that only the holder of the lock listens to. Any process would take it from
                # DBOS's own, even one that is about to exit.
                DBOS.register_queue(self._subject, polling_interval_sec=_POLL_SECONDS)
                handle = DBOS.resume_workflow(found.workflow_id, queue_name=self._subject)
                handle.get_result(polling_interval_sec=_POLL_SECONDS)
            DBOS.delete_workflow(found.workflow_id)

    def run(self, request: str, workflow: Callable[..., None], *arguments: object) -> None:
        workflow_id = f"{self._subject}/{request}/{secrets.token_hex(8)}"
        with SetWorkflowID(workflow_id):
            handle = DBOS.start_workflow(workflow, *arguments)
        handle.get_result()
        DBOS.delete_workflow(workflow_id)


def _config(settings: Settings) -> DBOSConfig:
    if settings.database_url:
        url = (
            sa.make_url(settings.database_url)
            .set(drivername="postgresql")
            .render_as_string(hide_password=False)
        )
    else:
        path = settings.make_home() / "workflows.sqlite"
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        url = sa.URL.create("sqlite", database=str(path)).render_as_string()
    return {
        "name": "regreen",
        "system_database_url": url,
        "application_version": VERSION,
        # A launch under a live process's id would run that process's steps a second time.
        "executor_id": f"command-{secrets.token_hex(8)}",
        "serializer": _Json(),
        "log_level": "CRITICAL",
        "sys_db_pool_size": 4,
        "notification_listener_polling_interval_sec": 0.2,
    }
