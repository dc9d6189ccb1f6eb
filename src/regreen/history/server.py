"""A ClickHouse server, over HTTP."""

import logging
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from urllib.parse import unquote, urlsplit

import clickhouse_connect
from clickhouse_connect.driver.exceptions import ClickHouseError
from urllib3.exceptions import HTTPError

from regreen.errors import RegreenError
from regreen.history.engine import EngineError, Options
from regreen.settings import hide_password, without_credentials

_LONGEST_STATEMENT_SECONDS = 3600
_PACKET_BYTES = 1 << 20

# The driver logs what it then raises, which Python would print as a second, rawer message.
logging.getLogger("clickhouse_connect").addHandler(logging.NullHandler())


class Server:
    exclusive = False
    is_held = True

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._url = url
        self.database = parts.path.strip("/") or "regreen"
        if not re.fullmatch(r"[A-Za-z_]\w*", self.database, re.ASCII) or not parts.hostname or parts.query:
            raise RegreenError(
                "REGREEN_CLICKHOUSE_URL needs a host, and may end only in a database name "
                "of letters, digits and underscores."
            )
        with self._translating_errors():
            self._client = clickhouse_connect.get_client(
                interface=parts.scheme,
                host=parts.hostname,
                port=parts.port,
                username=unquote(parts.username or "default"),
                password=unquote(parts.password or ""),
                send_receive_timeout=_LONGEST_STATEMENT_SECONDS,
                autogenerate_session_id=False,  # A session runs one statement at a time.
                query_retries=0,  # A write that arrived twice would be stored twice.
            )
            # Asked first, so that a user without the right to create databases can use a prepared one.
            if self._client.raw_query(f"EXISTS DATABASE {self.database}", fmt="TSV").strip() != b"1":
                self._client.raw_query(f"CREATE DATABASE IF NOT EXISTS {self.database}")
        self._client.database = self.database

    def turn(self) -> AbstractContextManager[object]:
        return nullcontext()

    def staying_open(self) -> AbstractContextManager[object]:
        return nullcontext()

    def reading(self) -> AbstractContextManager[object]:
        return nullcontext()

    def holding(self) -> AbstractContextManager[object]:
        return nullcontext()

    def query(self, sql: str, options: Options, output: str) -> bytes:
        # Without the wait, an error that comes late is appended to a result that says 200.
        settings = {**options, "default_format": output, "wait_end_of_query": 1}
        with self._translating_errors():
            return bytes(self._client.raw_query(sql, settings=settings))

    def insert(self, table: str, data: Iterable[bytes], options: Options, form: str) -> None:
        with self._translating_errors():
            body = _in_packets(data)  # The driver cannot replay a generator.
            self._client.raw_insert(table, insert_block=body, settings=dict(options), fmt=form)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (ClickHouseError, HTTPError) as error:
            raise EngineError(hide_password(str(error), self._url), without_credentials(self._url)) from None


def _in_packets(data: Iterable[bytes]) -> Generator[bytes, None, None]:
    """Each chunk is sent by itself, and a row is far too small for that."""
    packet = bytearray()
    for chunk in data:
        packet += chunk
        if len(packet) >= _PACKET_BYTES:
            yield bytes(packet)
            packet.clear()
    yield bytes(packet)
