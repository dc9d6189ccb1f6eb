"""The HTTP application. Two routes are open, and everything else is behind the guard."""

from fastapi import FastAPI

from regreen import __version__
from regreen.server import api, api_clients, metrics, webhooks
from regreen.server.api_requests import BodyLimit
from regreen.server.refusals import explain_errors
from regreen.server.tokens import Guard, Tokens
from regreen.service.context import Service

OPEN = {("GET", "/healthz"), ("HEAD", "/healthz"), ("POST", "/webhooks/github")}


def create_app(service: Service) -> FastAPI:
    # The pages that show the description would load scripts from other hosts.
    app = FastAPI(
        title="regreen", version=__version__, openapi_url="/api/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.service = service
    for module in (webhooks, metrics, api, api_clients):
        app.include_router(module.router)
    explain_errors(app)
    app.add_middleware(BodyLimit)
    app.add_middleware(Guard, Tokens(), OPEN)
    return app
