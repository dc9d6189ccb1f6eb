from contextlib import closing

import pytest

from regreen.providers.errors import Unavailable
from regreen.providers.protocol import INTERACTIVE, Target
from regreen.providers.reviews import Button, Check
from regreen.providers.targets import connect
from regreen.records.history import Annotation
from tests.fake_github import Job, Response
from tests.fake_github.model import Comment


@pytest.fixture(params=["app", "person", "workflow"])
def project(request, github, shop, monkeypatch):
    if request.param == "app":
        monkeypatch.delenv("GITHUB_TOKEN")
        for name, value in github.install_app(shop, checks="write", actions="write").environment.items():
            monkeypatch.setenv(name, value)
    if request.param == "workflow":
        github.user.login = "github-actions[bot]"
    shop.commit({"cart.py": "x = 1\n"}, "totals")
    shop.pull_request("totals")
    with closing(connect(Target("acme/shop"), INTERACTIVE)) as project:
        yield project
    assert all(token.revoked for token in (github.app.tokens if github.app else ()))


def test_a_comment_is_found_again_after_a_lost_reply_and_a_forged_one_is_left(github, shop, project):
    forged = "<!-- regreen:ci -->\n\nAll is well."
    shop.comments += [Comment(number, 1, "mallory", forged) for number in range(1, 102)]
    github.afterwards("POST", "/comments$", lambda: Response(502))
    with pytest.raises(Unavailable):
        project.reviews.put_comment(1, "ci", "first")

    posted = project.reviews.put_comment(1, "ci", "second")

    [ours] = [each for each in shop.comments if each.body != forged]
    assert (str(ours.id), ours.body) == (posted.id, "<!-- regreen:ci -->\n\nsecond")
    assert len(shop.comments) == 102

    shop.comments.clear()
    assert project.reviews.put_comment(1, "ci", "third", known=posted.id, create=False) is None
    assert project.reviews.put_comment(1, "ci", "third", known=posted.id).id == str(shop.comments[0].id)


def test_annotations_are_not_doubled_and_a_person_makes_no_check(github, shop, project):
    notes = tuple(Annotation("boom", "warning", "test_cart", "cart.py", line) for line in (1, 2))
    sha, buttons = shop.pulls[1].head_sha, (Button("fix", "Fix", "Try a fix"),)

    posted = [
        project.reviews.put_check(sha, Check("regreen", "neutral", "Red", "Why", notes[:count], buttons))
        for count in (1, 2, 2)
    ]

    if github.app is None and github.user.login == "alice":
        assert (posted, shop.checks) == ([None] * 3, {})
    else:
        [check] = shop.checks.values()
        assert [each["start_line"] for each in check.annotations] == [1, 2]


@pytest.mark.parametrize("project", ["app"], indirect=True)
def test_another_apps_comment_is_left_and_only_a_rerun_may_write_to_actions(github, shop, project):
    shop.comments.append(Comment(1, 1, "echo[bot]", "<!-- regreen:ci -->\n\nEchoed."))
    project.reviews.put_comment(1, "ci", "ours")
    run = shop.run(Job("test", "failure"))
    project.ci.rerun(project.ci.run(str(run.id)))

    assert [each.edits for each in shop.comments] == [0, 0]
    assert len(run.attempts) == 2
    assert [each.permissions for each in github.app.tokens if "write" in each.permissions.values()] == [
        {"pull_requests": "write", "checks": "write"},
        {"actions": "write"},
    ]


@pytest.mark.parametrize("project", ["person"], indirect=True)
def test_write_access_is_the_hosts_word(shop, project):
    shop.roles |= {"ada": "admin", "max": "maintain", "tri": "triage", "ci[bot]": "write"}
    people = ["alice", "ada", "max", "tri", "stranger", "ci[bot]", "../alice", ""]

    assert list(filter(project.reviews.may_write, people)) == ["alice", "ada", "max"]
