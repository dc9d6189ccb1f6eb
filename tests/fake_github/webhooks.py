"""Webhooks as GitHub sends them. Each function gives an event's name and its payload."""

import hashlib
import hmac
import json
import uuid

from tests.fake_github import payloads


def signed(secret, name, payload, delivery=None):
    """The headers and the body."""
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return {
        "content-type": "application/json",
        "x-github-event": name,
        "x-github-delivery": delivery or str(uuid.uuid4()),
        "x-hub-signature-256": "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest(),
    }, body


def job_ended(job):
    return "workflow_job", _about(job.run.repository, "completed", workflow_job=payloads.job(job))


def run_ended(run):
    return "workflow_run", _about(run.repository, "completed", workflow_run=payloads.run(run))


def pull_request(pull, action="opened"):
    return "pull_request", _about(pull.repository, action, pull_request=payloads.pull(pull))


def comment(pull, comment):
    issue = {"number": pull.number, "pull_request": {"html_url": pull.url}}
    said = payloads.comment(comment, pull.repository.url)
    return "issue_comment", _about(pull.repository, "created", comment.author, issue=issue, comment=said)


def button(pull, identifier, by="alice", *, check_id=1, external_id="", sha=None):
    check = {"id": check_id, "external_id": external_id, "head_sha": sha or pull.head_sha}
    check["pull_requests"] = [] if pull.fork else [{"number": pull.number}]
    pressed = {"identifier": identifier}
    return "check_run", _about(
        pull.repository, "requested_action", by, check_run=check, requested_action=pressed
    )


def installation(app, action="created"):
    return "installation", {"action": action, "installation": {"id": app.installation}}


def _about(repository, action, sender="alice", **parts):
    described = payloads.repository(repository, "repository")
    return {"action": action, "repository": described, "sender": payloads.user(sender), **parts}
