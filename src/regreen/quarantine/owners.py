"""Who owns a path, by GitHub's rules for a CODEOWNERS file."""

import re
from fnmatch import fnmatchcase

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
"""Where GitHub looks for the file. Only the first that exists counts."""

_RULE = re.compile(r"\s*((?:\\.|[^\s\\#])(?:\\.|[^\s\\])*)((?:\s+[^\s#]+)*)")
_OWNER = re.compile(r"@[\w.-]+(/[\w./-]+)?|[^@\s]+@[^@\s]+")


def owners_of(text: str, path: str) -> tuple[str, ...]:
    """The owners on the last line that matches `path`, which is relative to the repository's root."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    for line in reversed(text.removeprefix("\ufeff").splitlines()):
        if not (rule := _RULE.match(line)):
            continue
        pattern, owners = rule[1], rule[2].split()
        # GitHub skips a line that it cannot read, and has no negation.
        if not pattern.startswith("!") and all(map(_OWNER.fullmatch, owners)) and _matches(pattern, parts):
            return tuple(dict.fromkeys(owners))
    return ()


def _matches(pattern: str, parts: list[str]) -> bool:
    # Brackets are no range here, so `app/[id]/` is a folder's name.
    globs = re.sub(r"\\(.)", r"\1", pattern).replace("[", "[[]").strip("/").split("/")
    if "/" not in pattern.rstrip("/"):
        globs.insert(0, "**")
    if pattern.endswith("/") or globs[-1] == "**":
        globs += ["*", "**"]
    elif globs[-1] != "*":  # `docs/*` leaves out what lies deeper
        globs.append("**")

    consumed = {0}
    for glob in globs:
        if glob == "**":
            consumed = set(range(min(consumed), len(parts) + 1))
        else:
            consumed = {at + 1 for at in consumed if at < len(parts) and fnmatchcase(parts[at], glob)}
        if not consumed:
            return False
    return len(parts) in consumed
