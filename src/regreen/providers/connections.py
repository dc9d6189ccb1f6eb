"""The hosts as a long-lived process sees them: tokens, connections and rate limits outlast each task."""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from regreen.providers.github import installations, webhooks
from regreen.providers.github.access import NoToken, find_endpoint, find_token
from regreen.providers.github.app import App
from regreen.providers.github.client import Line
from regreen.providers.github.keeping import KeepingApp
from regreen.providers.protocol import Manners, Project, Target
from regreen.providers.targets import Shared, connect
from regreen.records.history import Repository, RepositoryInfo
from regreen.records.tasks import Event


class Connections:
    """Makes no request until it is asked for something."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.endpoint = find_endpoint(None, os.environ)
        self.app = App.find(self.endpoint, os.environ)
        self.webhook_secret = webhooks.find_secret(self.endpoint, os.environ)
        self._lock = threading.Lock()
        self._keepers: dict[str | None, KeepingApp] = {}
        self._lines: dict[tuple[str | None, float], Line] = {}

    def connect(
        self, repository: Repository, installation: str | None, manners: Manners, *, own_token: bool = False
    ) -> Project:
        target = Target(repository.path)
        with self._lock:
            # Each installation has a quota of its own.
            if (key := (installation, manners.reserve)) not in self._lines:
                self._lines[key] = Line(manners.reserve)
            app = self.app
            if app and not own_token:
                app = self._keepers.setdefault(installation, KeepingApp(app.endpoint, app.id, app.key))
        token = None if app else self._token or find_token(self.endpoint, os.environ)
        return connect(target, manners, self._scratch, Shared(self._lines[key], token, app))

    def check(self, *, needs_access: bool) -> None:
        """Raise now if the credentials are plainly unusable."""
        if self.app:
            self.app.sign()
        elif needs_access:
            find_token(self.endpoint, os.environ)

    def installed(self) -> list[tuple[RepositoryInfo, str]]:
        """Every repository that the App is installed on, with its installation."""
        return list(installations.installed(self.app)) if self.app else []

    def is_signed(self, headers: Mapping[str, str], body: bytes) -> bool:
        return webhooks.is_signed(self.webhook_secret, headers, body)

    def read_webhook(self, headers: Mapping[str, str], body: bytes) -> list[Event]:
        return webhooks.read(self.endpoint.host, headers, body)

    def tidy(self, *, everything: bool = False) -> None:
        """Revoke the tokens that have had their time."""
        for keeper in list(self._keepers.values()):
            keeper.tidy(everything=everything)

    def close(self) -> None:
        self.tidy(everything=True)
        for line in self._lines.values():
            line.http.close()

    @cached_property
    def _token(self) -> tuple[str, str] | None:
        with suppress(NoToken):
            return find_token(self.endpoint, os.environ)
        return None
