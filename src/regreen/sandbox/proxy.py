"""Set-up's only way out: an HTTP proxy that checks each destination and adds registries' credentials."""

import base64
import ipaddress
import re
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, unquote, urlsplit

from regreen.sandbox import addresses
from regreen.sandbox.addresses import Address, Place
from regreen.sandbox.guest.wire import CHUNK, splice
from regreen.sandbox.protocol import NetworkRules

if TYPE_CHECKING:
    from regreen.sandbox.certificates import Authority

_SECONDS = 300
_MOST_HEAD = 1 << 15
_REQUEST = re.compile(r"([A-Z]+) ([!-~]+) (HTTP/1\.[01])")
_HEADER = re.compile(r"([\w-]+):[ \t]*([^\r\n\0]*)", re.ASCII)
_OURS_TO_SET = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade")


class _Refused(Exception):
    pass


@dataclass(frozen=True, slots=True)
class _Request:
    method: str
    target: str
    version: str
    headers: list[tuple[str, str]]


def look_up(host: str) -> list[Address]:
    with suppress(OSError, UnicodeError):
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(ipaddress.ip_address(entry[4][0]) for entry in found))
    return []


class Proxy:
    def __init__(
        self,
        rules: NetworkRules,
        environment: Mapping[str, str],
        resolve: Callable[[str], Sequence[Address]] = look_up,
    ) -> None:
        self._rules, self._resolve = rules, resolve
        self._environment = {name.lower(): environment[name] for name in sorted(environment)}
        self._open: set[socket.socket] = set()
        self._is_cut = False
        self.refusals: dict[str, str] = {}
        """From a destination to the reason."""
        self.authority: Authority | None = None
        if rules.credentials:
            from regreen.sandbox import certificates

            self.authority = certificates.Authority(environment)

    def cut(self) -> None:
        self._is_cut = True
        for connection in list(self._open):
            # Beneath any TLS, which another thread is using.
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def serve(self, client: socket.socket) -> None:
        with suppress(OSError), ExitStack() as connections:
            self._track(client, connections)
            try:
                request = _read_request(client)
                (self._tunnel if request.method == "CONNECT" else self._fetch)(request, client, connections)
            except _Refused as refusal:
                body = f"regreen's proxy refused this: {refusal}.\n"
                head = f"HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
                client.sendall((head + body).encode())

    def _track(self, connection: socket.socket, connections: ExitStack) -> socket.socket:
        self._open.add(connections.enter_context(connection))
        connections.callback(self._open.discard, connection)
        if self._is_cut:
            raise ConnectionAbortedError
        connection.settimeout(_SECONDS)
        return connection

    def _tunnel(self, request: _Request, client: socket.socket, connections: ExitStack) -> None:
        place = _place(request.target, 443)
        server, through = self._connect(place, "https", connections)
        if through:
            head = f"CONNECT {through[0]} HTTP/1.1\r\nHost: {through[0]}\r\n{through[1]}\r\n"
            server.sendall(head.encode())
            if not re.match(r"HTTP/1\.\d 2", _read_head(server)[0]):
                raise self._refuse(place, "this machine's own proxy refused it")
        client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        secrets = (key for host, key in self._rules.credentials.items() if addresses.is_listed(place, [host]))
        if not (self.authority and (secret := next(secrets, None))):
            return splice(client, server)
        try:
            server = self._track(self.authority.verify(server, place.host), connections)
        except OSError as error:
            self._refuse(place, f"no TLS connection that can be trusted with credentials ({error})")
            raise
        secured = self.authority.answer_as(client, place.host)
        client = self._track(secured, connections)
        with suppress(_Refused):
            request = _read_request(client)
            # Only to download: the credentials might also allow publishing.
            if request.method in ("GET", "HEAD") and request.target.startswith("/"):
                request.headers[:] = [pair for pair in request.headers if pair[0].lower() != "authorization"]
                request.headers.append(("Authorization", secret.strip()))
            _relay(request, request.target, str(place).removesuffix(":443"), "", client, server)
            secured.unwrap()
        return None

    def _fetch(self, request: _Request, client: socket.socket, connections: ExitStack) -> None:
        if not (url := re.fullmatch(r"http://([^/?]*)/?(.*)", request.target)):
            raise _Refused("it is neither CONNECT nor a request for an http:// URL")
        place = _place(url[1], 80)
        server, through = self._connect(place, "http", connections)
        origin, login = (f"http://{through[0]}", through[1]) if through else ("", "")
        _relay(request, f"{origin}/{url[2]}", str(place).removesuffix(":80"), login, client, server)

    def _connect(
        self, place: Place, scheme: str, connections: ExitStack
    ) -> tuple[socket.socket, tuple[Place, str] | None]:
        """A connection; and if it is to this machine's own proxy, what to ask that for, with which header."""
        if reason := addresses.refusal_by_name(place, self._rules):
            raise self._refuse(place, reason)
        literal = addresses.literal(place.host)
        found = [literal] if literal else self._resolve(place.host)
        if reason := addresses.refusal_by_address(place, found, self._rules):
            raise self._refuse(place, reason)
        # Addresses from here on: a second look-up could give another answer.
        candidates, through = [Place(str(address), place.port) for address in found], None
        upstream, is_named = self._upstream(place, scheme), addresses.is_named(place, self._rules)
        if upstream and (found or is_named):
            through = (place if is_named else candidates[0], _login(upstream))
            candidates = [Place(upstream.hostname or "", upstream.port or 80)]
        reason = "its name does not resolve"
        for candidate in candidates:
            try:
                connection = socket.create_connection((candidate.host, candidate.port), 15)
            except OSError as error:
                reason = f"no connection{' to the proxy' if through else ''} ({error.strerror or error})"
            else:
                return self._track(connection, connections), through
        raise self._refuse(place, reason)

    def _upstream(self, place: Place, scheme: str) -> SplitResult | None:
        from urllib import request

        url = self._environment.get(f"{scheme}_proxy") or self._environment.get("all_proxy")
        exempt = {"no": self._environment.get("no_proxy", "")}
        if not url or request.proxy_bypass_environment(str(place), exempt):  # type: ignore[attr-defined]
            return None
        with suppress(ValueError):
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.scheme == "http" and parts.hostname and parts.port != 0:
                return parts
        raise self._refuse(place, f"{scheme.upper()}_PROXY must look like http://HOST:PORT")

    def _refuse(self, place: Place, reason: str) -> _Refused:
        if len(self.refusals) < 20:
            self.refusals[str(place)] = reason
        return _Refused(reason)


def _login(proxy: SplitResult) -> str:
    pair = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    return f"Proxy-Authorization: Basic {base64.b64encode(pair).decode()}\r\n" if proxy.username else ""


def _place(authority: str, default_port: int) -> Place:
    if (place := addresses.parse_place(authority, default_port)) and "*" not in place.host:
        return place
    raise _Refused("the destination is not HOST:PORT")


def _read_head(connection: socket.socket) -> list[str]:
    """A byte at a time, so that what follows stays in the socket."""
    head = bytearray()
    while not head.endswith(b"\r\n\r\n"):
        if len(head) > _MOST_HEAD or not (byte := connection.recv(1)):
            raise _Refused("the headers are too long, or unfinished")
        head += byte
    return head.decode("latin-1").split("\r\n")[:-2]


def _read_request(connection: socket.socket) -> _Request:
    first, *rest = _read_head(connection)
    line, headers = _REQUEST.fullmatch(first), [_HEADER.fullmatch(header) for header in rest]
    if not line or not all(headers):
        raise _Refused("it is not HTTP")
    return _Request(line[1], line[2], line[3], [(header[1], header[2]) for header in headers if header])


def _relay(
    request: _Request, target: str, host: str, login: str, client: socket.socket, server: socket.socket
) -> None:
    """One request and no more, so that none can follow it unchecked."""
    framing = [v for name, v in request.headers if name.lower() in ("content-length", "transfer-encoding")]
    if not re.fullmatch("[0-9]{0,12}", ",".join(framing)):
        raise _Refused("a request's body needs one Content-Length")
    kept = "".join(f"{name}: {v}\r\n" for name, v in request.headers if name.lower() not in _OURS_TO_SET)
    head = f"{request.method} {target} {request.version}\r\nHost: {host}\r\n{kept}{login}"
    server.sendall(f"{head}Connection: close\r\n\r\n".encode("latin-1", "replace"))
    _pass_on(client, server, int("".join(framing) or 0))
    status, *headers = _read_head(server)
    headers = [header for header in headers if header.partition(":")[0].lower() not in _OURS_TO_SET]
    head = "\r\n".join([status, *headers, "Connection: close\r\n\r\n"])
    client.sendall(head.encode("latin-1"))
    length = re.search(r"(?im)^content-length: *([0-9]{1,15})\r", head)
    _pass_on(server, client, int(length[1]) if length else sys.maxsize)


def _pass_on(source: socket.socket, target: socket.socket, most: int) -> None:
    while most and (data := source.recv(min(most, CHUNK))):
        target.sendall(data)
        most -= len(data)
