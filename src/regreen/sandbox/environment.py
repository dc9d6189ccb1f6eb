"""The variables that commands get. Of this machine's, only settings that hold no secret."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from regreen.logs.redact import redact
from regreen.sandbox.protocol import HOME

PROXY_PORT = 3129
CERTIFICATES = "/tmp/regreen-certificates.pem"

_TRUST = (
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
)  # fmt: skip
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_INDEXES = (
    "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "UV_DEFAULT_INDEX", "UV_INDEX",
    "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "NPM_CONFIG_REGISTRY", "npm_config_registry",
    "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY", "GOPROXY", "GOPRIVATE", "GONOSUMDB", "GOSUMDB",
)  # fmt: skip
_USER_PROGRAMS = (".local/bin", ".cargo/bin", "go/bin")


def for_commands(toolchains: Mapping[str, str], machine: Mapping[str, str]) -> dict[str, str]:
    env = {"LANG": "C.UTF-8", **toolchains, **_indexes(machine)}
    env |= {"HOME": HOME, "USER": "sandbox", "CI": "true", "TERM": "dumb"}
    # Where installers write when the toolchain is read-only.
    env |= {"NPM_CONFIG_PREFIX": f"{HOME}/.local", "CARGO_HOME": f"{HOME}/.cargo", "GOPATH": f"{HOME}/go"}
    return env | {"PATH": ":".join([*(f"{HOME}/{folder}" for folder in _USER_PROGRAMS), env["PATH"]])}


def for_setup(*, with_certificates: bool) -> dict[str, str]:
    env = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{PROXY_PORT}")
    env["NO_PROXY"] = "localhost,127.0.0.1,::1"
    env |= {name.lower(): value for name, value in env.items()}
    java = " ".join(f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={PROXY_PORT}" for s in ("http", "https"))
    env |= {"YARN_HTTPS_PROXY": env["HTTPS_PROXY"], "GRADLE_OPTS": java, "MAVEN_OPTS": java}
    return env | dict.fromkeys(_TRUST if with_certificates else (), CERTIFICATES)


def _indexes(machine: Mapping[str, str]) -> dict[str, str]:
    found = {name: re.sub(r"(?<=://)\S*@", "", machine[name]) for name in _INDEXES if name in machine}
    return {name: url for name, url in found.items() if "?" not in url and redact(url) == url}


def machine_certificates(machine: Mapping[str, str]) -> bytes:
    """Every authority that this machine trusts, and not any key that shares a file with one."""
    found: dict[bytes, None] = {}
    for path in dict.fromkeys([*(machine[name] for name in _TRUST if machine.get(name)), *_SYSTEM_BUNDLES]):
        with suppress(OSError):
            found |= dict.fromkeys(_CERTIFICATE.findall(Path(path).read_bytes()))
    return b"".join(certificate + b"\n" for certificate in found)
