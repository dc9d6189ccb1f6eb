"""Every server here is the test's own, on loopback, and names resolve only through the test."""

import socket
import ssl
from contextlib import contextmanager
from ipaddress import ip_address

import pytest

from regreen.sandbox import addresses
from regreen.sandbox.certificates import Authority
from regreen.sandbox.guest.wire import in_background
from regreen.sandbox.protocol import NetworkRules
from regreen.sandbox.proxy import Proxy
from tests.sandbox.samples import opened, said
from tests.support import require

LOOPBACK = [ip_address("127.0.0.1")]


@contextmanager
def client_of(proxy, request):
    near, far = socket.socketpair()
    serving = in_background(proxy.serve, far)
    with near:
        near.settimeout(60)
        near.sendall(request.encode())
        yield near
    proxy.cut()
    serving.join()


def status(proxy, request):
    with client_of(proxy, request) as client:
        return client.recv(12)[9:]


@pytest.fixture
def registry(site, tmp_path, monkeypatch):
    """The same site behind TLS, by an authority that this machine is told to trust."""
    authority = Authority({})
    (tmp_path / "ca.pem").write_bytes(authority.certificate)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            while True:
                try:
                    with listener.accept()[0] as plain:
                        try:
                            with authority.answer_as(plain, "127.0.0.1") as secured:
                                site.finish_request(secured, ("", 0))
                        except (ssl.SSLError, ConnectionError):
                            pass
                except OSError:
                    return

        serving = in_background(serve)
        site.secure = f"127.0.0.1:{listener.getsockname()[1]}"
        yield site
        listener.shutdown(socket.SHUT_RDWR)
        serving.join()


def test_a_name_with_a_private_address_is_refused_before_any_connection(site):
    place = f"inner.example:{site.server_port}"
    proxy = Proxy(NetworkRules(hosts=(place,)), {}, lambda _: LOOPBACK)
    assert status(proxy, f"CONNECT {place} HTTP/1.1\r\n\r\n") == b"403"
    assert "private" in proxy.refusals[place]
    assert not site.connections


def test_a_name_outside_the_list_is_not_even_looked_up():
    asked = []
    proxy = Proxy(NetworkRules(hosts=("a.example",)), {}, lambda host: asked.append(host) or [])
    assert (status(proxy, "GET http://b.example/ HTTP/1.1\r\n\r\n"), asked) == (b"403", [])


def test_a_name_is_resolved_once_and_the_request_keeps_to_it(site):
    place, answers = f"inner.example:{site.server_port}", [LOOPBACK]
    proxy = Proxy(
        NetworkRules(private_hosts=(place,), credentials={place: "Bearer key"}), {}, lambda _: answers.pop()
    )
    request = f"POST http://{place}/a?b=1 HTTP/1.1\r\nHost: other\r\nContent-Length: 2\r\n\r\nhi"
    assert status(proxy, request + "GET /smuggled HTTP/1.1\r\n\r\n") == b"200"
    (seen,) = site.requests
    assert (seen.path, seen.query, seen.body, seen.headers["host"]) == ("/a", {"b": "1"}, b"hi", place)
    assert "authorization" not in seen.headers


@pytest.mark.parametrize(
    "text", ["nonsense", "GET /a HTTP/1.1", "CONNECT a@b HTTP/1.1", "GET " + "x" * 40_000]
)
def test_bad_requests_are_refused(text):
    assert status(Proxy(NetworkRules(), {}, lambda _: []), f"{text}\r\n\r\n") == b"403"


def test_the_machines_proxy_is_asked_for_the_checked_address_with_its_login(monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda _: True)
    with socket.create_server(("127.0.0.1", 0)) as upstream:
        machine = {"HTTPS_PROXY": f"http://me:p%40ss@127.0.0.1:{upstream.getsockname()[1]}"}
        proxy = Proxy(NetworkRules(), machine, lambda _: LOOPBACK)
        with (
            client_of(proxy, "CONNECT a.example:443 HTTP/1.1\r\n\r\n") as client,
            upstream.accept()[0] as asked,
        ):
            head = asked.recv(4096)
            asked.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            assert client.recv(4096).startswith(b"HTTP/1.1 200")
            proxy.cut()
            assert client.recv(1) == b""
    assert head.startswith(b"CONNECT 127.0.0.1:443 ")
    assert b"Proxy-Authorization: Basic bWU6cEBzcw==" in head


def test_the_proxy_adds_credentials_to_downloads_and_the_sandbox_never_has_them(
    bubblewrap, registry, tmp_path
):
    require("curl", "apt install curl")
    registry.body = bytes(3_000_000)
    rules = NetworkRules(private_hosts=(registry.secure,), credentials={registry.secure: "Bearer s3cret"})
    curl = f"curl -m 60 -sS --noproxy '' https://{registry.secure}/package"
    with opened(tmp_path, network=rules) as box:
        assert said(box, f"{curl} -H 'Host: other' | wc -c") == "3000000"
        said(box, f"{curl} -X PUT -d x -o /dev/null")
        assert "s3cret" not in said(box, "env; cat /tmp/*.pem")
        refused = box.run(f"curl -fsS --noproxy '' {registry.url}")
    assert f"regreen: set-up could not reach {registry.place}: " in refused.output
    seen = [
        (each.method, each.headers["host"], each.headers.get("authorization")) for each in registry.requests
    ]
    assert seen == [("GET", registry.secure, "Bearer s3cret"), ("PUT", registry.secure, None)]


def test_credentials_never_go_to_a_server_whose_certificate_is_not_trusted(registry):
    rules = NetworkRules(private_hosts=(registry.secure,), credentials={registry.secure: "Bearer s3cret"})
    proxy = Proxy(rules, {})
    with client_of(proxy, f"CONNECT {registry.secure} HTTP/1.1\r\n\r\n") as client:
        while client.recv(4096):
            pass
    assert "CERTIFICATE_VERIFY_FAILED" in proxy.refusals[registry.secure]
    assert not registry.requests
