"""Each CI system's framing around one story: a step that passes noisily, a failure, and a noisy clean-up."""

import pytest

from regreen.logs.layout import Ending
from tests.support import explain, github_log, open_log

TOLERATED = "shop/cart.py:3: error: Name 'x' is not defined  [name-defined]"
CAUSE = "RuntimeError: the price list is empty"
CLEAN_UP = "Error: No such container: shop-db"
ESC = "\x1b[0K"

GITHUB = github_log(
    ("mypy . || true", f"##[error]{TOLERATED}", 0), ("make check", CAUSE, 1), ("./stop", CLEAN_UP, 0)
)

GITHUB_PAGE = f"""\
Run mypy . || true
{TOLERATED}
Run make check
{CAUSE}
Error: Process completed with exit code 1.
Run ./stop
{CLEAN_UP}
"""

AZURE = f"""\
##[section]Starting: Types
{TOLERATED}
##[section]Finishing: Types
##[section]Starting: make check
{CAUSE}
##[error]Bash exited with code '1'.
##[section]Finishing: make check
##[section]Starting: Stop
{CLEAN_UP}
##[section]Finishing: Finalize Job
"""

GITLAB = f"""\
{ESC}Running with gitlab-runner 17.5.0 (abcdef12)
section_start:1772600767:step_script\r{ESC}Executing "step_script" stage of the job script
\x1b[32;1m$ mypy . || true\x1b[0;m
{TOLERATED}
\x1b[32;1m$ make check\x1b[0;m
{CAUSE}
section_end:1772600769:step_script\r{ESC}section_start:1772600769:after_script\r{ESC}Running after_script
$ ./stop
{CLEAN_UP}
section_end:1772600770:after_script\r{ESC}\x1b[31;1mERROR: Job failed: exit code 1
"""

TRAVIS = f"""\
travis_fold:start:worker_info\r{ESC}Worker information
travis_time:start:0a\r{ESC}$ mypy . || true
{TOLERATED}
The command "mypy . || true" exited with 0.
travis_time:start:0b\r{ESC}$ make check
$ python check.py
{CAUSE}
The command "make check" exited with 1.
$ ./stop
{CLEAN_UP}
Done. Your build exited with 1.
"""

BUILDKITE = "".join(
    f"\x1b_bk;t=1772600767123\x07{line}\r\n"
    for line in f"""\
~~~ Running commands
--- Types
{TOLERATED}
+++ make check
--- FAIL: looks like a heading
{CAUSE}
^^^ +++
🚨 Error: The command exited with status 1
~~~ Running global pre-exit hook
{CLEAN_UP}""".replace("--- FAIL: looks like a heading", "--- a/looks/like/a/heading").splitlines()
)

JENKINS = f"""\
Started by timer
[Pipeline] {{ (Types)
{TOLERATED}
[Pipeline] // stage
[Pipeline] {{ (make check)
+ make check
{CAUSE}
[Pipeline] // stage
[Pipeline] {{ (Deploy)
Stage "Deploy" skipped due to earlier failure(s)
[Pipeline] {{ (Declarative: Post Actions)
{CLEAN_UP}
[Pipeline] End of Pipeline
ERROR: script returned exit code 1
Finished: FAILURE
"""

CIRCLECI = f"""\
#!/bin/bash -eo pipefail
mypy . || true
{TOLERATED}
CircleCI received exit code 0
#!/bin/bash -eo pipefail
make check
{CAUSE}

Exited with code exit status 1
CircleCI received exit code 1
#!/bin/bash -eo pipefail
./stop
{CLEAN_UP}
CircleCI received exit code 0
"""

FAILED = {
    "github": GITHUB,
    "github page": GITHUB_PAGE,
    "azure": AZURE,
    "gitlab": GITLAB,
    "travis": TRAVIS,
    "buildkite": BUILDKITE,
    "jenkins": JENKINS,
    "circleci": CIRCLECI,
}

PASSED = {
    "github": github_log(("mypy . || true", f"##[error]{TOLERATED}", 0)),
    "gitlab": GITLAB.replace("ERROR: Job failed: exit code 1", "Job succeeded"),
    "travis": TRAVIS.replace("with 1", "with 0"),
    "buildkite": BUILDKITE.replace("🚨 Error: The command exited with status 1", ""),
    "jenkins": JENKINS.replace("FAILURE", "SUCCESS"),
    "circleci": CIRCLECI.replace("Exited with code exit status 1", "").replace("code 1", "code 0"),
}


@pytest.mark.parametrize("system", FAILED)
def test_the_cause_comes_from_the_step_that_failed(system):
    diagnosis = explain(FAILED[system])

    assert diagnosis.headline.text == CAUSE
    assert CAUSE in FAILED[system].split("\n")[diagnosis.headline.number - 1]
    assert diagnosis.step.name.endswith("make check")
    assert diagnosis.step.first_line < diagnosis.headline.number <= diagnosis.step.last_line
    assert not any(TOLERATED in line.text or CLEAN_UP in line.text for line in diagnosis.excerpt)


@pytest.mark.parametrize("system", PASSED)
def test_a_job_that_passed_is_known_to_have(system):
    with open_log(PASSED[system]) as log:
        assert (log.layout.system, log.layout.ending, log.warnings) == (system, Ending.PASSED, [])


@pytest.mark.parametrize("system", ["github", "gitlab", "travis", "jenkins"])
def test_a_log_cut_short_is_read_as_far_as_it_goes(system):
    cut = FAILED[system].partition(CAUSE)[0] + CAUSE
    with open_log(cut) as log:
        assert "stops before the job ends" in log.warnings[0]
    assert explain(cut).headline.text == CAUSE


def test_a_step_allowed_to_fail_yields_to_the_one_that_stopped_the_job():
    log = github_log(("mypy .", TOLERATED, 1), ("pip install .", "done", 0), ("make check", CAUSE, 1))
    assert [failure.message for failure in explain(log).failures] == [CAUSE]


def test_a_failed_upload_does_not_hide_the_failure_before_it():
    log = github_log(("make check", CAUSE, 1), ("./upload-report", "Error: read ECONNRESET", 1))
    assert [failure.message for failure in explain(log).failures] == [CAUSE]


def test_an_earlier_gitlab_command_is_searched_when_the_last_only_passes_on_its_status():
    assert (
        explain(GITLAB.replace(CAUSE, f"{CAUSE}\n$ exit $status").replace(TOLERATED, "")).headline.text
        == CAUSE
    )


def test_gitlabs_own_reason_beats_stray_errors_in_the_script():
    log = GITLAB.replace("failed: exit code 1", "failed (system failure): pod was deleted")
    assert [failure.outage for failure in explain(log).failures] == ["runner"]
