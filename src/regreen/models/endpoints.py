"""Where a model is served, and with which key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import urlsplit

from regreen.errors import RegreenError
from regreen.logs.redact import redact
from regreen.models.choosing import PROVIDERS, split
from regreen.settings import hide_password, without_credentials

_OPENAI_NAME = re.compile(r"(ft:)?(gpt-\d|o\d|codex)")
_LONGEST_DETAIL = 400


@dataclass(frozen=True, slots=True)
class Endpoint:
    model: str
    protocol: str
    """`anthropic`, `responses`, `gemini` or `chat`."""
    name: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    key_variable: str

    @property
    def place(self) -> str:
        return without_credentials(self.url)

    @property
    def is_openai_model(self) -> bool:
        return bool(_OPENAI_NAME.match(self.name))

    def safe(self, text: str) -> str:
        """One line of a server's or an SDK's words, which may quote what they were given."""
        text = text.replace(self.key, "***") if len(self.key) >= 8 else text
        line = " ".join(redact(hide_password(text, self.url)[: 10 * _LONGEST_DETAIL]).split())
        return line if len(line) <= _LONGEST_DETAIL else line[:_LONGEST_DETAIL] + "…"


def locate(model: str, environment: Mapping[str, str]) -> Endpoint:
    kind, name = split(model)
    provider = PROVIDERS[kind]
    if kind == "local" and not environment.get(provider.url_variable, "").strip():
        if not environment.get("OPENAI_BASE_URL", "").strip():
            raise RegreenError(f"{model} needs {provider.url_variable}, such as http://localhost:8080/v1.")
        provider = PROVIDERS["openai"]
    own_url = environment.get(provider.url_variable, "").strip()
    key = environment.get(provider.key_variable, "").strip()
    if not key and not own_url:
        raise RegreenError(f"{model} needs {provider.key_variable}.")
    if not (key.isascii() and key.isprintable()):
        raise RegreenError(f"{provider.key_variable} holds a character that no key has. Copy it again.")
    if own_url and not _is_address(own_url):
        raise RegreenError(f"{provider.url_variable} must look like https://HOST[:PORT][/PATH].")
    if not _is_installed(provider.package):
        raise RegreenError(f"{model} needs an extra: pip install 'regreen[{provider.extra}]'")
    protocol = kind
    if kind in ("openai", "local"):
        is_openai = kind == "openai" and (not own_url or _OPENAI_NAME.match(name))
        protocol = "responses" if is_openai else "chat"
    return Endpoint(model, protocol, name, own_url or provider.url, key, provider.key_variable)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        # An unescaped `/` in a password pushes the rest of it into the path, which is printed.
        whole = bool(parts.hostname) and parts.port != 0 and "@" not in parts.path
    except ValueError:
        return False
    return whole and parts.scheme in ("http", "https") and url.isprintable() and " " not in url


def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ModuleNotFoundError:
        return False
