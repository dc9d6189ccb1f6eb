"""Where a GitHub App is installed."""

from collections.abc import Iterator
from contextlib import closing, suppress

from regreen.errors import RegreenError
from regreen.providers.github.app import ID, KEY, SOURCE, App
from regreen.providers.github.client import Client
from regreen.providers.github.webhooks import parse_repository
from regreen.providers.protocol import INTERACTIVE
from regreen.providers.spool import Spool
from regreen.records.history import RepositoryInfo


def installed(app: App) -> Iterator[tuple[RepositoryInfo, str]]:
    """Each repository with its installation. A suspended installation has none."""
    with closing(Client(app.endpoint, app.sign(), f"{ID} and {KEY}", INTERACTIVE, Spool())) as client:
        listed = [each for page in client.pages("/app/installations") for each in page]
        for id in (each["id"].text for each in listed if not each["suspended_at"]):
            asked = {"permissions": {"metadata": "read"}}
            token = client.send("POST", f"/app/installations/{id}/access_tokens", asked)["token"].text
            yield from ((info, id) for info in _repositories(app, token))


def _repositories(app: App, token: str) -> list[RepositoryInfo]:
    with closing(Client(app.endpoint, token, SOURCE, INTERACTIVE, Spool())) as client:
        try:
            listed = (
                each for page in client.pages("/installation/repositories") for each in page["repositories"]
            )
            return [info for each in listed if (info := parse_repository(app.endpoint.host, each))]
        finally:
            with suppress(RegreenError):
                client.send("DELETE", "/installation/token")
