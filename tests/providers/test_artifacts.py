import random
import tempfile

import pytest

from regreen.providers import archives
from regreen.providers.spool import Spool
from tests.fake_github import Job, zipped

REPORT = '<?xml version="1.0"?><testsuite name="s"><testcase name="t"/></testsuite>'
FILES = {
    "junit.xml": REPORT,
    "db.log": "FATAL: no role",
    "shot.png": b"\x89PNG\0",
    "coverage.xml": "<coverage/>",
}


def names(attachments):
    return [each.name for each in attachments]


@pytest.fixture
def unpack():
    spool = Spool()
    yield lambda content: archives.unpack("a", spool.add([content], len(content)), spool, keep_texts=True)
    spool.clear()


def test_any_job_keeps_its_reports_and_a_failed_one_its_text_files_too(shop, fetch):
    jobs = fetch(
        shop.run(Job("green", artifacts={"a": FILES}), Job("red", "failure", artifacts={"b": FILES}))
    )
    green, red = jobs["green", 1].bundle, jobs["red", 1].bundle
    assert (names(green.reports), names(green.artifacts)) == (["a/junit.xml"], [])
    assert (names(red.reports), names(red.artifacts)) == (["b/junit.xml"], ["b/db.log"])
    with red.artifacts[0].open() as text:
        assert text.read() == b"FATAL: no role"


@pytest.mark.parametrize("prints_ids", [True, False])
def test_artifacts_go_to_the_job_and_attempt_that_uploaded_them(shop, fetch, prints_ids):
    def job(name, artifact, file):
        return Job(name, artifacts={artifact: {file: REPORT}}, prints_artifact_ids=prints_ids)

    run = shop.run(
        job("test (3.11)", "junit-3.11", "a.xml"), job("test (3.12)", "junit-3.12", "b.xml"), Job("lint")
    )
    run.rerun(job("test (3.12)", "junit-3.12", "c.xml"))
    assert {key: names(each.bundle.reports) for key, each in fetch(run).items()} == {
        ("test (3.11)", 1): ["junit-3.11/a.xml"],
        ("test (3.12)", 1): ["junit-3.12/b.xml"],
        ("test (3.12)", 2): ["junit-3.12/c.xml"],
        ("lint", 1): [],
    }


def test_an_artifact_that_fits_two_jobs_equally_goes_to_neither(shop, fetch):
    jobs = [Job(name, artifacts={f"out{name * 2}": FILES}, prints_artifact_ids=False) for name in "ab"]
    assert [each.bundle.reports for each in fetch(shop.run(*jobs)).values()] == [(), ()]


def test_expired_and_oversized_artifacts_are_not_downloaded(github, shop, fetch):
    run = shop.run(Job(artifacts={"old": FILES, "test-videos": bytes(archives.MAX_ARCHIVE_BYTES + 1)}))
    run.artifacts[0].expired = True
    assert fetch(run)["test", 1].gaps == ("artifacts: one is over 20 MB",)
    assert github.count("/zip") == 0


def test_member_names_are_labels_and_nothing_is_written_under_any_name(unpack, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    found = unpack(zipped({"../../up.log": "x", "/root.log": "x", "C:\\win.log": "x"}))
    assert names(found.texts) == ["a/up.log", "a/root.log", "a/C:/win.log"]
    assert list(tmp_path.iterdir()) == []


def test_an_archive_that_inflates_past_the_limits_gives_only_what_fits(unpack):
    bomb = REPORT + " " * archives.MAX_REPORT_BYTES
    logs = {f"{index}.log": "x" for index in range(50)}
    found = unpack(
        zipped({"bomb.xml": bomb, "big.log": "x" * (archives.MAX_TEXT_BYTES + 1), "ok.xml": REPORT, **logs})
    )
    assert (names(found.reports), len(found.texts)) == (["a/ok.xml"], archives.MAX_TEXTS)
    assert found.problem == "holds more than regreen unpacks"


def test_no_damage_to_an_archive_raises(unpack):
    whole, dice = zipped(FILES), random.Random(1)
    problems = set()
    for _ in range(1500):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] = dice.randrange(256)
        problems.add(unpack(bytes(damaged)).problem)
    assert {"", "is not a readable zip archive"} <= problems


def test_a_download_is_cut_at_its_limit_and_its_neighbours_stay_whole():
    spool = Spool()
    downloads = [spool.add([b"abc", b"def"], limit) for limit in (4, 6)]
    with downloads[0].open() as cut, downloads[1].open() as whole:
        assert (cut.read(), whole.read()) == (b"abcd", b"abcdef")
    assert [each.cut_short for each in downloads] == [True, False]
    spool.clear()
