"""ClickHouse's HTTP interface in front of chDB, as far as `clickhouse-connect` uses it.

Run as `python clickhouse_front.py FOLDER`; it prints its port. A process of its own, since chDB opens one
folder per process. It has no grants and no row filters, like a server that nobody has locked down.
"""

import base64
import re
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

CREDENTIALS = "tester:s3cr@t/word"
_NOT_SETTINGS = {
    "query",
    "database",
    "default_format",
    "query_id",
    "wait_end_of_query",
    "client_protocol_version",
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self._body()
        if self.headers["Authorization"] != f"Basic {base64.b64encode(CREDENTIALS.encode()).decode()}":
            return self._fail(403, "Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)")
        try:
            answer = self._run(dict(parse_qsl(urlsplit(self.path).query)), body)
        except (chdb.ChdbError, RuntimeError) as error:
            return self._fail(500, str(error))
        return self._send(200, answer, {})

    def _run(self, parameters, body):
        with closing(chdb.connect(sys.argv[1])) as session:
            if "database" in parameters:
                session.query(f"USE {parameters['database']}")
            settings = {name: value for name, value in parameters.items() if name not in _NOT_SETTINGS}
            if settings:
                session.query(
                    "SET " + ", ".join(f"{name} = {_quote(value)}" for name, value in settings.items())
                )
            if insert := re.fullmatch(r"(INSERT .*) FORMAT (\w+)\s*", parameters.get("query", "")):
                with session.send_insert(insert[1], insert[2]) as stream:
                    stream.append(body)
                    stream.finish()
                return b""
            sql = parameters.get("query", "") + body.decode()
            return session.query(sql, parameters.get("default_format", "TabSeparated")).bytes()

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _fail(self, status, message):
        code = re.search(r"Code: (\d+)", message)
        self._send(status, message.encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "0"})

    def _send(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _quote(value):
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


if __name__ == "__main__":
    import chdb

    with closing(chdb.connect(sys.argv[1])), ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
