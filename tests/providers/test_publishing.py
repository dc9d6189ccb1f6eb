import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from regreen.errors import RegreenError
from regreen.providers import markdown
from regreen.providers.errors import NoDrafts, Unavailable
from regreen.providers.github import app as app_module
from regreen.providers.github.validation import problems_in
from tests.fake_github import Response


@pytest.fixture
def app(github, shop, monkeypatch):
    installed = github.install_app(shop, github.repository("acme/vault"), administration="write")
    for name, value in installed.environment.items():
        monkeypatch.setenv(name, value)
    shop.commit({"a": "a"}, "mend")
    return installed


def test_each_write_has_its_own_narrow_token_which_is_then_revoked(shop, app, project):
    pull = project.publisher.open_pull_request("mend", "main", "Mend", "Why", draft=True)
    project.publisher.comment_once(pull.number, "k", "Hello")

    assert (pull.draft, pull.author) == (True, "regreen[bot]")
    assert [each.permissions for each in app.tokens] == [
        {"pull_requests": "write", "contents": "read"},
        {"pull_requests": "write"},
    ]
    assert all(each.revoked and each.repositories == {"acme/shop"} for each in app.tokens)


def test_a_write_whose_answer_was_lost_is_not_doubled(github, shop, app, project):
    head = shop.git.resolve("mend")
    writes = [
        lambda: project.publisher.open_pull_request("mend", "main", "Mend", "Why", draft=True).url,
        lambda: project.publisher.comment_once(1, "k", "Hello"),
        lambda: project.publisher.comment_once(head, "k", "Hello"),
    ]
    for write in writes:
        github.afterwards("POST", "/(pulls|comments)$", lambda: Response(502))
        with pytest.raises(Unavailable):
            write()
        assert write().startswith(shop.url)

    assert (len(shop.pulls), [each.on for each in shop.comments]) == (1, [1, head])
    assert all(each.revoked for each in app.tokens)


def test_a_repository_without_drafts_is_told_apart(shop, app, project):
    shop.allows_drafts = False

    with pytest.raises(NoDrafts):
        project.publisher.open_pull_request("mend", "main", "Mend", "Why", draft=True)


def test_an_app_alone_is_enough_to_read(app, open_project, monkeypatch, tmp_path):
    (tmp_path / "app.pem").write_text(app.environment[app_module.KEY], newline="\r\n")
    monkeypatch.setenv(app_module.KEY, str(tmp_path / "app.pem"))
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setattr(app_module, "_RENEW_SECONDS", 0)
    project = open_project()

    assert project.host.file("README.md", "main") == project.host.file("README.md", "mend") == b"A shop.\n"
    project.close()
    assert len(app.tokens) == 2
    assert all(each.revoked and set(each.permissions.values()) == {"read"} for each in app.tokens)


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        (app_module.KEY, "", "Set both"),
        (app_module.KEY, "-----BEGIN nonsense", "PEM form"),
        (app_module.KEY, "no-such-file.pem", "PEM form"),
        (app_module.ID, "1", "rejected the token from REGREEN_GITHUB_APP_ID"),
    ],
)
def test_a_broken_app_never_falls_back_on_the_persons_token(
    shop, app, open_project, monkeypatch, variable, value, said
):
    monkeypatch.setenv(variable, value)

    with pytest.raises(RegreenError, match=said):
        open_project().publisher.open_pull_request("mend", "main", "Mend", "Why", draft=True)
    assert not shop.pulls


def test_what_an_app_lacks_is_named(app, project):
    with (
        pytest.raises(RegreenError, match="workflows: write"),
        project.publisher.remote_for_pushing(ci_configuration=True),
    ):
        pass
    app.repositories.clear()
    with pytest.raises(RegreenError, match="not installed on acme/shop"):
        project.publisher.open_pull_request("mend", "main", "Mend", "Why", draft=True)


WORKFLOW = "on: push\njobs:\n  lint:\n    runs-on: ubuntu-latest\n    steps:\n      - run: ruff check\n"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("ruff check", "ruff check src", None),
        ("ruff check", "[ruff", "not valid YAML"),
        ("run:", "rnu:", "cannot have the key rnu"),
        ("    steps", "    runs-on: macos\n    steps", "given twice"),
        ("    steps", "    needs: [build]\n    steps", "does not exist"),
        ("ruff check", "ruff ${{ matrix.x", "not closed"),
        ("ruff check", "echo ${{ secrets.KEY }}", "secret"),
        ("on: push", "on: pull_request_target", "triggers"),
        ("    steps", "    permissions: write-all\n    steps", "permissions"),
    ],
)
def test_a_changed_workflow_must_validate(old, new, said):
    found = problems_in(".github/workflows/ci.yml", WORKFLOW.encode(), WORKFLOW.replace(old, new).encode())

    assert said in " ".join(found) if said else found == []


HOSTILE = st.lists(
    st.sampled_from([
        *"`\n\r\\ *_|#>-", "```", "~~~", "@bob", "#12", "GH-3",
        "![a](https://x.example/a.png)", "<img src=x>", "</details>",
        "https://x.example", "www.x.example", "&#64;bob", "[a]: b", "<!--", "1. ", "[skip ci]", "\u202e",
    ]),
    max_size=8,
).map("".join)  # fmt: skip
LIVE = re.compile(r"@\w|#\d|GH-\d|://|www\.|\u202e")


@given(HOSTILE)
def test_hostile_text_stays_text_in_its_place(text):
    page = f"{markdown.prose(text)} a {markdown.code(text)}.\n\n{markdown.block(text)}\n\nThe end"
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(page)

    paragraph = ["paragraph_open", "inline", "paragraph_close"]
    assert [each.type for each in tokens] == [*paragraph, "fence", *paragraph]
    assert [each.type for each in tokens[1].children] == ["text", "code_inline", "text"]
    assert not LIVE.search(tokens[1].children[0].content)
    assert not LIVE.search(markdown.subject(text))
    assert "[" not in markdown.subject(text)


def test_markdown_is_redacted():
    secret = "ghp_" + "aB3x" * 9
    shown = [
        show(f"key {secret}") for show in (markdown.prose, markdown.code, markdown.block, markdown.subject)
    ]

    assert not any("aB3x" in each for each in shown)
    assert not markdown.fits(secret, 100)
