"""Every error as `{"error": its cause}`."""

import json
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from regreen.errors import NotFound, RegreenError, StoreError
from regreen.service.operations import NotAllowed

_STATUSES = {NotAllowed: 403, NotFound: 404, StoreError: 503, RegreenError: 400}


def refusal(status: int, words: str, headers: Mapping[str, str] | None = None) -> Response:
    # As ASCII, since the words may quote input that is not valid Unicode.
    return Response(json.dumps({"error": words[:4000]}), status, headers, "application/json")


def explain_errors(app: FastAPI) -> None:
    for kind in (RegreenError, RequestValidationError, ValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)


async def _explain(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError | ValidationError):
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        return refusal(422, "; ".join(faults).replace("Value error, ", ""))
    return refusal(next(status for kind, status in _STATUSES.items() if isinstance(error, kind)), str(error))
