"""The only code that writes to a remote, and all it can do is add one commit on top of a known one."""

import re

from regreen.errors import RegreenError
from regreen.providers.protocol import Publisher, Remote
from regreen.repair.git import Git, GitError, remote_access

_TRAILER = "Regreen-Fix"
_AUTHOR = {"NAME": "regreen", "EMAIL": "regreen@noreply.invalid"}
_SHA = re.compile("[0-9a-f]{40}")
# Git would send the credential on to wherever a redirect leads.
_DIRECT = ("-c", "http.followRedirects=false")
# A plain push would also recreate a deleted branch, or undo a rewind. The server holds git to the value that
# this hook is shown, so nothing can slip in between the check and the write.
_HOOK = '#!/bin/sh\nread -r _ _ _ found || exit 0\n[ "$found" = "$REGREEN_EXPECTED" ]\n'


class Moved(RegreenError):
    """The branch is not where it was expected."""


class Rejected(RegreenError):
    """The host's rules do not allow this push."""


def fetch(git: Git, remote: Remote, sha: str) -> None:
    if not _SHA.fullmatch(sha):
        raise RegreenError(f"{sha[:50]!r} is not a commit's SHA.")
    options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--depth=1")
    git.run(*_DIRECT, "fetch", *options, "--", remote.url, sha, env=remote_access(remote.authorization))


def parents_of(git: Git, sha: str) -> list[str]:
    """From the object itself, since a shallow fetch hides them."""
    header = git.text("cat-file", "commit", sha).partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.MULTILINE)


def make_commit(git: Git, tree: str, parent: str, message: str, repair_id: str, at: int) -> str:
    identity = _AUTHOR | {"DATE": f"{at} +0000"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
    text = f"{message}\n\n{_TRAILER}: {repair_id}\n"
    return git.text("commit-tree", tree, "-p", parent, stdin=text.encode(), env=env)


def maker_of(message: str) -> str:
    """The id of the repair that made a commit, or nothing."""
    found = re.search(rf"^{_TRAILER}: (\w+)$", message, re.MULTILINE)
    return found[1] if found else ""


def push(
    git: Git, publisher: Publisher, commit: str, branch: str, *, is_new: bool, ci_configuration: bool
) -> None:
    """Create `branch` at `commit`, or move it there from that commit's parent."""
    ref = f"refs/heads/{branch}"
    if not _SHA.fullmatch(commit) or publisher.is_merge_queue(branch):
        raise Rejected(f"regreen never pushes that to {branch}.")
    git.run("check-ref-format", ref)
    [parent] = parents_of(git, commit)
    expected = "0" * 40 if is_new else parent
    hook = git.folder / "guard" / "pre-push"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(_HOOK)
    hook.chmod(0o700)
    with publisher.remote_for_pushing(ci_configuration=ci_configuration) as remote:
        env = remote_access(remote.authorization) | {"REGREEN_EXPECTED": expected}

        def is_done() -> bool:
            listed = git.text(*_DIRECT, "ls-remote", "--symref", "--", remote.url, "HEAD", ref, env=env)
            values = {
                name: value for value, name in (line.split("\t") for line in reversed(listed.splitlines()))
            }
            # The remote itself is asked, since the default branch may have changed during the fix.
            if not values.get("HEAD", "").startswith("ref: ") or values["HEAD"] == f"ref: {ref}":
                raise Rejected(f"regreen never pushes to what may be the default branch, {branch}.")
            if values.get(ref, "0" * 40) not in (commit, expected):
                raise Moved(f"{branch} has moved.")
            return values.get(ref) == commit

        if is_done():
            return
        try:
            git.run(
                *_DIRECT,
                "-c",
                f"core.hooksPath={hook.parent}",
                "push",
                "--quiet",
                "--",
                remote.url,
                f"{commit}:{ref}",
                env=env,
            )
        except GitError as error:
            if is_done():
                return
            if "[remote rejected]" in str(error):
                raise Rejected(f"The push to {branch} was rejected. {error}") from None
            raise RegreenError(
                f"Cannot push to {branch}. Has the token write access to contents? {error}"
            ) from None
