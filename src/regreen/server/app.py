"""The HTTP application. Two routes are open, and everything else is behind the guard."""

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from regreen import __version__
from regreen.server import metrics, webhooks
from regreen.service.context import Service

OPEN = {("GET", "/healthz"), ("HEAD", "/healthz"), ("POST", "/webhooks/github")}


def create_app(service: Service) -> FastAPI:
    app = FastAPI(title="regreen", version=__version__, openapi_url=None)
    app.state.service = service
    app.include_router(webhooks.router)
    app.include_router(metrics.router)
    app.add_middleware(Guard)
    return app


class Guard:
    """It stands before the routes, so that a stranger cannot even learn which of them exist."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or (scope.get("method"), scope["path"]) in OPEN:
            await self._app(scope, receive, send)
            return
        words = "Send the header `Authorization: Bearer TOKEN`, with the server's REGREEN_TOKEN."
        await JSONResponse({"error": words}, 401, {"www-authenticate": "Bearer"})(scope, receive, send)
