"""The addresses of GitHub's pages, as people paste them."""

import re
from urllib.parse import urlsplit

from regreen.providers.protocol import Target

_REPOSITORY = r"/(?P<path>[\w.-]+/[\w.-]+?)"
_PAGES = [
    re.compile(_REPOSITORY + page, re.ASCII)
    for page in (
        r"/actions/runs/(?P<run>\d+)(?:/attempts/(?P<attempt>\d+))?(?:/job/(?P<job>\d+))?(?:/.*)?",
        r"/runs/(?P<job>\d+)/?",
        r"/pull/(?P<pull>\d+)(?:/.*)?",
        r"(?:\.git)?/?",
    )
]
_CHECK_RUN = re.compile(r"(?:^|&)check_run_id=(\d+)")


def parse_url(url: str) -> Target | None:
    parts = urlsplit(url)
    match = next(filter(None, (page.fullmatch(parts.path) for page in _PAGES)), None)
    if not match or not parts.hostname:
        return None
    found = match.groupdict()
    check_run = _CHECK_RUN.search(parts.query)
    return Target(
        path=found["path"],
        host=parts.netloc.rpartition("@")[2],
        run_id=found.get("run"),
        attempt=int(found["attempt"]) if found.get("attempt") else None,
        job_id=found.get("job") or (check_run[1] if check_run else None),
        pull_request=int(found["pull"]) if found.get("pull") else None,
    )
