"""Whether a provider knows a key and a model, asked of its catalogue, which costs nothing."""

import os
from urllib.parse import quote

import httpx2

from regreen.models.calling import Models
from regreen.models.endpoints import Endpoint, locate
from regreen.records.checkup import Finding, Health


def probe(check: str, model: str) -> Finding:
    Models().check(model)
    endpoint = locate(model, os.environ)
    path, headers = _request(endpoint)
    try:
        answer = httpx2.get(endpoint.url.rstrip("/") + path, headers=headers, timeout=15)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        detail = f"Cannot reach {endpoint.place}: {endpoint.safe(str(error)) or type(error).__name__}."
        return Finding(check, Health.FAILED, detail, "Check its address, and any proxy.")
    status = answer.status_code
    if answer.is_success:
        return Finding(check, Health.OK, model)
    if status == 401 or (status == 400 and "API_KEY_INVALID" in answer.text):
        mend = f"Set {endpoint.key_variable} to a valid key."
        return Finding(check, Health.FAILED, f"{endpoint.place} rejects the key.", mend)
    # A gateway may have no catalogue, and a narrow key no right to it.
    detail = f"{endpoint.place} answered {status} when asked about {model}."
    return Finding(check, Health.WARNING, detail, "Check the model's name, and try `regreen ask`.")


def _request(endpoint: Endpoint) -> tuple[str, dict[str, str]]:
    name = quote(endpoint.name, safe="")
    if endpoint.protocol == "anthropic":
        return f"/v1/models/{name}", {"x-api-key": endpoint.key, "anthropic-version": "2023-06-01"}
    if endpoint.protocol == "gemini":
        return f"/v1beta/models/{name}", {"x-goog-api-key": endpoint.key}
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    return f"/models/{name}" if endpoint.protocol == "responses" else "/models", headers
