"""The routes for edited comments, reactions, check runs and people's access."""

from tests.fake_github import payloads
from tests.fake_github.access import HttpError
from tests.fake_github.model import CheckRun
from tests.fake_github.openapi import complete
from tests.fake_github.routes import Call, by_id, found, get, post, route

_BUTTON_LIMITS = {"label": 20, "description": 40, "identifier": 20}


@get("/user", root="")
def get_user(call: Call):
    if call.token.login.endswith("[bot]"):
        raise HttpError(403, "Resource not accessible by integration")
    return complete("public-user", login=call.token.login)


@get("/collaborators/{username}/permission")
def get_permission(call: Call, username: str):
    role = call.repository.roles.get(username, "read")
    base = {"maintain": "write", "triage": "read"}.get(role, role)
    return complete("repository-collaborator-permission", permission=base, role_name=role)


@get("/issues/comments/{comment_id}")
def get_comment(call: Call, comment_id: str):
    return payloads.comment(_comment(call, comment_id), call.repository.url)


@route("PATCH", "/issues/comments/{comment_id}")
def edit_comment(call: Call, comment_id: str):
    if len(call.body["body"]) > 65_536:
        raise HttpError(422, "Validation Failed: body is too long")
    comment = _comment(call, comment_id)
    comment.body, comment.edits = call.body["body"], comment.edits + 1
    return get_comment(call, comment_id)


@get("/issues/comments/{comment_id}/reactions")
def list_reactions(call: Call, comment_id: str):
    return [
        complete("reaction", id=number, user=payloads.user(login), content=content)
        for number, (login, content) in call.page(list(enumerate(_comment(call, comment_id).reactions, 1)))
    ]


@post("/issues/comments/{comment_id}/reactions")
def react(call: Call, comment_id: str):
    reactions, reaction = _comment(call, comment_id).reactions, (call.token.login, call.body["content"])
    if reaction not in reactions:
        reactions.append(reaction)
    return complete("reaction", content=reaction[1])


@get("/commits/{ref}/check-runs")
def list_checks(call: Call, ref: str):
    checks = [
        _check(call, each)
        for each in reversed(call.repository.checks.values())
        if each.sha == ref and call.query.get("check_name") in (None, each.fields["name"])
    ]
    return {"total_count": len(checks), "check_runs": call.page(checks)}


@post("/check-runs")
def create_check(call: Call):
    if not call.repository.git.resolve(call.body["head_sha"]):
        raise HttpError(422, "No commit found for SHA")
    return _write(call, CheckRun(next(call.repository.ids), call.body["head_sha"], call.token.login))


@route("PATCH", "/check-runs/{check_run_id}")
def update_check(call: Call, check_run_id: str):
    return _write(call, by_id(call.repository.checks, check_run_id))


def _write(call: Call, check: CheckRun) -> dict:
    if not call.token.login.endswith("[bot]") or check.author != call.token.login:
        raise HttpError(403, "You must authenticate via a GitHub App.")
    output, buttons = call.body["output"], call.body.get("actions", [])
    sizes = [(output["summary"].encode(), 65_535), (output.get("annotations", ()), 50), (buttons, 3)]
    sizes += [(each[key], most) for each in buttons for key, most in _BUTTON_LIMITS.items()]
    if any(len(value) > most for value, most in sizes):
        raise HttpError(422, "Validation Failed")
    check.fields |= call.body
    check.annotations += output.get("annotations", ())
    call.repository.checks[check.id] = check
    return _check(call, check)


def _check(call: Call, check: CheckRun) -> dict:
    return complete(
        "check-run",
        id=check.id,
        head_sha=check.sha,
        html_url=f"{call.repository.url}/runs/{check.id}",
        app=payloads.app_of(check.author),
        output={"annotations_count": len(check.annotations)},
        **{key: check.fields.get(key) for key in ("name", "external_id", "status", "conclusion")},
    )


def _comment(call: Call, comment_id: str):
    return found(next((each for each in call.repository.comments if str(each.id) == comment_id), None))
