import pytest

from regreen.providers.errors import Refused
from tests.fake_github import Alert, ago


def test_files_and_folders_are_read_at_a_ref(shop, project):
    old = shop.commit({"src/cart.py": "one", "src/empty.py": "", "src/web/a b#.ts": "x\r\n"})
    shop.commit({"src/cart.py": "two\n"})
    host = project.host

    assert [host.file("src/cart.py", ref) for ref in (old, "main")] == [b"one", b"two\n"]
    assert host.file("src/empty.py", "main") == b""
    assert host.file("src/web/a b#.ts", "main") == b"x\r\n"
    assert host.folder("src", "main") == ["cart.py", "empty.py", "web/"]
    assert host.folder("", "main") == ["README.md", "src/"]
    assert [host.file("gone", "main"), host.file("src", "main"), host.folder("README.md", "main")] == [
        None
    ] * 3


def test_no_path_or_ref_leads_out_of_the_repository(github, project):
    github.repository("acme/vault").commit({"key": "secret"})

    assert project.host.file("../../vault/contents/key", "main") is None
    with pytest.raises(Refused):
        project.host.diff("..")
    assert [each.path for each in github.requests] == ["/repos/acme/shop/commits/.."]


def test_a_file_too_large_to_be_sent_is_not_taken_for_empty(shop, project):
    shop.commit({"big": "x" * (2 << 20)})

    with pytest.raises(Refused, match="larger than"):
        project.host.file("big", "main")


def test_diffs_of_a_commit_a_range_and_a_pull_request(shop, project):
    shop.commit({"cart.py": "a\n"}, "totals")
    head = shop.commit({"README.md": "A store.\n"}, "totals")
    pull = shop.pull_request("totals")

    [change] = project.host.diff(head)
    assert (change.path, change.patch) == ("README.md", "@@ -1 +1 @@\n-A shop.\n+A store.")
    whole = project.host.diff(head, "main")
    assert [(each.path, each.status) for each in whole] == [("README.md", "modified"), ("cart.py", "added")]
    assert project.host.pull_request_files(pull.number) == whole


def test_a_pull_request_tells_its_state(shop, project):
    shop.commit({"a": "a"}, "totals")
    shop.commit({"b": "b"}, "main", fork="bob")
    ours, theirs = shop.pull_request("totals"), shop.pull_request("main", fork="bob")
    ours.merge()
    theirs.draft = True

    ours, theirs = (project.host.pull_request(each.number) for each in (ours, theirs))
    assert (ours.state, ours.draft, ours.from_fork, ours.head_branch) == ("merged", False, False, "totals")
    assert (theirs.state, theirs.draft, theirs.from_fork, theirs.author) == ("open", True, True, "bob")


def test_alerts_are_paged_by_cursor(shop, project):
    closed = ago(days=1)
    shop.alerts = [Alert()] * 100 + [
        Alert("left-pad", state="auto_dismissed", closed_at=closed, fixed_version=None)
    ]

    first, *_, last = project.host.security_alerts()
    assert (first.package, first.state, first.fixed_version, first.severity) == (
        "requests",
        "open",
        "2.31.0",
        "high",
    )
    assert (last.id, last.state, last.closed_at, last.fixed_version) == ("101", "dismissed", closed, None)


@pytest.mark.parametrize("status", [403, 404, 500])
def test_alerts_that_cannot_be_read_are_none(github, shop, project, status):
    shop.alerts = [Alert()]
    github.fail("/alerts$", status)

    assert project.host.security_alerts() is None
