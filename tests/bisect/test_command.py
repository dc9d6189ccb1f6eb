import json
import os
import subprocess

import pytest
from typer.testing import CliRunner

from regreen.cli.app import build_app
from regreen.errors import RegreenError
from tests.support import github_log, require

WORKFLOW = (
    "name: CI\non: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: sh check\n"
)
ERROR = "cart.c:{0}:1: error: the total is {0} cents short"
CHECKS = ["true", "echo 'lex.c:1:1: error: stray token'; exit 1", "true", "true"]
CHECKS += [f"echo '{ERROR.format(number)}'; exit 1" for number in (4, 5, 6)]


def git(folder, *arguments):
    who = ("-c", "user.name=dev-1", "-c", "user.email=dev-1@example.com")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *who, *arguments], cwd=folder, text=True, env=env).strip()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check out")
    git(folder, "init", "--quiet")
    (folder / ".github/workflows").mkdir(parents=True)
    (folder / ".github/workflows/ci.yml").write_text(WORKFLOW)
    for number, check in enumerate(CHECKS):
        (folder / "check").write_text(f"touch litter # {number}\n{check}\n")
        git(folder, "add", ".")
        git(folder, "commit", "--quiet", "-m", f"Step {number} \x1b[31m")
    (folder / "check").write_text("uncommitted")
    return folder, git(folder, "rev-list", "--reverse", "HEAD").split()


@pytest.fixture
def commits(repository, monkeypatch):
    require("bwrap", "apt install bubblewrap")
    monkeypatch.setenv("REGREEN_SANDBOX", "bubblewrap")
    monkeypatch.chdir(repository[0])
    return repository[1]


def regreen(command, *arguments):
    return CliRunner().invoke(build_app(command), [command, *arguments], catch_exceptions=False)


def test_it_names_the_culprit_and_leaves_the_checkout_as_it_was(commits, repository):
    def state():
        return {path: path.stat().st_mtime_ns for path in repository[0].rglob("*")}

    before = state()
    result = regreen("bisect", "--check", "sh check", "--good", "HEAD~6")
    assert result.exit_code == 0
    assert result.stdout.startswith(f"It broke with {commits[4][:7]} by dev-1 (Step 4 ")
    assert "cents short" in result.stdout
    assert "\x1b" not in result.output
    assert state() == before


def test_the_cap_gives_a_negative_answer_with_suspects(commits):
    result = regreen("bisect", "--check", "sh check", "--good", commits[0], "--max-runs", "2", "--json")
    record = json.loads(result.stdout)
    assert (result.exit_code, record["outcome"], record["culprit"], record["runs"]) == (
        1,
        "undecided",
        None,
        2,
    )
    assert {each["sha"] for each in record["suspects"]} <= set(commits[1:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name the check"),
        (["--good", "--output=x"], "not in this checkout"),
        (["--good", "HEAD~2..HEAD"], "not in this checkout"),
        (["--good", "HEAD"], "are both"),
        (["--good", "HEAD", "--bad", "HEAD~2"], "Swap them"),
        (["--good", "HEAD~2", "--setup", "echo 'error: no index'; false"], "cannot be tested.*no index"),
    ],
)
def test_bad_use_is_explained(commits, arguments, message):
    with pytest.raises(RegreenError, match=message):
        regreen("bisect", "--check", "sh check", *arguments)


def test_a_stored_job_or_its_insight_gives_the_range_and_the_command(commits, tmp_path):
    rows = []
    for number in (0, 2, 5, 6):
        failed = number > 3
        (tmp_path / f"{number}.log").write_text(
            github_log(("sh check", ERROR.format(6) * failed, int(failed)))
        )
        rows.append(
            {
                "repo": "o/r",
                "workflow": "CI",
                "job": "test",
                "run_id": number,
                "job_id": number,
                "branch": "main",
            }
            | {
                "sha": commits[number],
                "conclusion": "failure" if failed else "success",
                "log": f"{number}.log",
            }
            | dict.fromkeys(("started_at", "completed_at"), f"2026-03-01T0{number}:00:00Z")
        )
    (tmp_path / "jobs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    regreen("ingest", str(tmp_path / "jobs.jsonl"))
    record = json.loads(regreen("bisect", "job:o/r/6", "--json").stdout)
    assert (record["good"], record["culprit"], record["bad"]) == (commits[2], commits[4], commits[5])
    insight = json.loads(regreen("insights", "--json").stdout)["id"]
    record = json.loads(regreen("bisect", insight, "--json", "--max-runs", "1").stdout)
    assert (record["good"], record["bad"]) == (commits[2], commits[5])
