"""Failures that only a setting can cure: a missing secret or permission."""

import re

from regreen.records.failures import Failure

_SECRET_NAME = r"\b[A-Z][A-Z0-9_]*(?:TOKEN|SECRET|PASSWORD|_KEY|CREDENTIALS?)[A-Z0-9_]*\b"
_ABSENT = (
    r"(?i:not (?:set|defined|found|provided|supplied)|missing|required|empty|unset|unbound|must be set"
    r"|KeyError|no value)"
)
# Each pattern's group, where it has one, is the setting's name.
_SIGNS = (
    (rf"{_ABSENT}.*({_SECRET_NAME})", "Set the secret {} for this job."),
    (rf"({_SECRET_NAME}).*{_ABSENT}", "Set the secret {} for this job."),
    (
        r"(?:needs|requires|lacks|missing) (?:the )?[`'\"]?([\w-]+)[^ ]*(?: write)?[`'\"]? permission",
        "Grant this job the permission `{}`.",
    ),
    (r"Input required and not supplied: (\S+)", "Set the secret behind the action's input `{}`."),
    (
        r"Resource not accessible by|denied to github-actions|ACTIONS_ID_TOKEN",
        "Grant this under `permissions:` in the workflow.",
    ),
    (
        r"(?i)bad credentials|(?:load|locate) credentials|\bENEEDAUTH\b|need auth|password required"
        r"|no \w+ token specified"
        r"|(?:key|token) (?:is|has) (?:invalid|expired)|could not read username|not authorized to perform"
        r"|unauthorized: ",
        "Set or renew the secret that this step signs in with, and check its permissions.",
    ),
)


def setting_to_change(failure: Failure) -> str | None:
    """The next step, for a failure that neither a re-run nor a rebase will cure."""
    for pattern, step in _SIGNS:
        if (match := re.search(pattern, failure.message)) and not re.search(
            r"(?i)assert|expect", failure.message
        ):
            return step.format(*match.groups())
    return None
