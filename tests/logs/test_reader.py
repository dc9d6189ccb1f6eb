import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regreen.errors import RegreenError
from regreen.logs import decode, log
from regreen.logs.reader import read_logs
from tests.support import STAMP, explain, github_log, lines_of, open_log

TEXT = "première ✓\n\n  second\tline\nError: boom\n"
LINES = ["première ✓", "", "  second\tline", "Error: boom"]
BOM = "\ufeff"


def each_line(change):
    return "".join(change(line) + "\n" for line in LINES)


SAVED_AS = {
    "utf-8": TEXT.encode(),
    "no final newline": TEXT.rstrip().encode(),
    "a BOM on every line": each_line(lambda line: BOM + line).encode(),
    "utf-16 from PowerShell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": (BOM + TEXT).encode("utf-16-be"),
    "utf-16 without a BOM": TEXT.encode("utf-16-le"),
    "utf-32": TEXT.encode("utf-32"),
    "PowerShell's code page 437": (BOM + TEXT).encode().decode("cp437").encode("utf-16"),
    "PowerShell's code page 850": (BOM + TEXT).encode().decode("cp850").encode(),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR CR LF": TEXT.replace("\n", "\r\r\n").encode(),
    "CR alone": TEXT.replace("\n", "\r").encode(),
    "colour": each_line(lambda line: f"\x1b[1;31m{line}\x1b[0m\x1b(B").encode(),
    "colour spelled out": each_line(lambda line: f"^[[36;1m{line}^[[0m").encode(),
    "hyperlinks": each_line(lambda line: f"\x1b]8;;https://a.example\x1b\\{line}\x1b]8;;\x07").encode(),
    "progress bars": each_line(lambda line: f"10%\r99%\x1b[2K\r{line}" if line else "").encode(),
    "cursor to column one": each_line(lambda line: f"waiting\x1b[1G{line}" if line else "").encode(),
    "a spinner": each_line(lambda line: f"-\b|\b{line}").encode(),
    "GitHub's stamps": each_line(lambda line: STAMP + line).encode(),
    "some stamps missing": each_line(lambda line: STAMP * line.startswith("p") + line).encode(),
    "Jenkins's stamps": each_line(lambda line: f"[2026-03-04T05:06:07.123Z] {line}").encode(),
    "clock stamps": each_line(lambda line: f"05:06:07 {line}").encode(),
    "GitLab's stamps": each_line(lambda line: f"2026-03-04T05:06:07.123456Z 01O {line}").encode(),
    "Buildkite's stamps": each_line(lambda line: f"\x1b_bk;t=1772600767123\x07{line}").encode(),
    "gh's columns": each_line(lambda line: f"job\tstep\t{STAMP}{line}").encode(),
    "CircleCI's JSON": json.dumps([{"message": TEXT[:5]}, {"message": TEXT[5:]}]).encode(),
    "Buildkite's JSON": json.dumps({"url": "https://ci.example/log", "content": TEXT}).encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_log_reads_the_same_however_it_was_saved(form):
    assert lines_of(SAVED_AS[form]) == LINES


@pytest.mark.parametrize("form", [form for form in SAVED_AS if "'s stamps" in form])
def test_each_lines_time_is_kept_to_the_millisecond(form):
    with open_log(SAVED_AS[form]) as read:
        assert next(read.blocks()).stamps == b"2026-03-04T05:06:07.123\n" * 4


def test_a_tools_own_clock_times_are_kept():
    assert lines_of("start\n05:06:07 ready\nend\n")[1] == "05:06:07 ready"


def test_invalid_utf8_costs_only_the_bad_bytes():
    assert lines_of(b"caf\xe9 open\nnext\n") == ["caf\ufffd open", "next"]


def test_gitlabs_continuations_are_joined_without_moving_other_lines():
    stamp = "2026-03-04T05:06:07.123456Z"
    raw = f"{stamp} 01O Error: cannot \n{stamp} 01E other\n{stamp} 01O+open it\n{stamp} 01O end\n"
    assert lines_of(raw) == ["Error: cannot open it", "other", "", "end"]


def test_a_100_000_character_line_is_read_whole_and_shown_short():
    long_line = "Error: " + "ab " * 33_331
    assert lines_of(f"first\n{long_line}\nlast\n") == ["first", long_line, "last"]
    assert max(len(line.text) for line in explain(f"first\n{long_line}\n").excerpt) == 1000


def test_a_line_past_the_limit_keeps_both_ends_and_warns():
    with open_log(b"one\nstart" + b"." * (3 << 20) + b"end\nthree\n") as read:
        assert (read.line(2)[:5], read.line(2)[-3:], read.line(3)) == ("start", "end", "three")
        assert "longer than 1 MB" in read.warnings[0]


def test_a_log_too_large_for_memory_reads_the_same(monkeypatch):
    monkeypatch.setattr(log, "_IN_MEMORY_BYTES", 1000)
    lines = [f"line {number} of many" for number in range(50_000)]
    assert lines_of("\n".join(lines)) == lines


def test_jobs_in_gh_output_keep_the_files_line_numbers():
    def job(name, code):
        return "".join(f"{name}\tTest\t{line}\n" for line in github_log(("make", "out", code)).splitlines())

    found = [
        (each.name, each.first_line, each.last_line, each.layout.ending, each.steps[0].name)
        for each in read_logs(io.BytesIO((job("lint", 0) + job("test (3.12)", 1)).encode()), "run.log")
    ]
    assert found == [("lint", 1, 9, "passed", "Test"), ("test (3.12)", 10, 19, "failed", "Test")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n\n", "empty"),
        (b"\xff\xfe", "empty"),
        (bytes(range(256)) * 40, "binary"),
        (bytes(5000), "binary"),
        (b"\x89PNG\r\n\x1a\n", "binary"),
        (b"\n<!DOCTYPE html>\n<html><title>Sign in</title>", "HTML page"),
        ("<html><body>502</body></html>".encode("utf-16"), "HTML page"),
        (b'<?xml version="1.0"?><Error><Code>BlobNotFound</Code></Error>', "BlobNotFound"),
        (b'{"message":"Not Found","documentation_url":"https://docs.example"}', "Not Found"),
        (b"\x28\xb5\x2f\xfd....", "only zip and gzip"),
    ],
)
def test_what_is_not_a_log_is_refused_by_name(content, cause):
    with pytest.raises(RegreenError, match=cause):
        open_log(content)


def test_a_log_that_prints_html_or_binary_is_still_a_log():
    assert len(lines_of(b"$ curl it\nfetching\n<html>502</html>\n" + bytes(300) + b"\nError: bad\n")) == 5


FRAGMENTS = [
    *(
        b"\n",
        b"\r",
        b"\r\n",
        b"\t",
        b"\x00",
        b"\x08",
        b"\x07",
        b"\xff",
        b"\xc2",
        b"\x9b",
        b"\xef\xbb\xbf",
        b" ",
    ),
    *(b"\x1b", b"\x1b[", b"\x1b]0;", b"\x1b[31m", b"\x1b[G", b"^[[0m", b"\x1b_bk;t=1772600767123\x07"),
    *(
        STAMP.encode(),
        b"2026-03-04T05:06:07.123456Z 01O+",
        b"travis_fold:start:a",
        b"section_end:1:a",
        b"$ make",
    ),
    *(
        b"##[group]Run a",
        b"##[endgroup]",
        b"##[error]",
        b"Process completed with exit code 1.",
        b"--- FAIL: T",
    ),
    *(b"[Pipeline] { (a)", b'Stage "a" skipped', b"~~~ Running a", b"#!/bin/bash -eo pipefail", b"Error: "),
    *(b'The command "a" exited with 1.', b"  1) a:", b"FAILED a.py::b", b"-----BEGIN KEY-----", b"#1 0.10 "),
]
MESSY = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=6), max_size=60).map(
    lambda parts: b"a plain first line of some length\nand a second\n" * 30 + b"".join(parts)
)


@given(MESSY)
def test_any_bytes_give_one_safe_line_for_each_line_given(raw):
    with open_log(raw) as read:
        text = b"".join(block.text for block in read.blocks()).decode()
        assert read.last_line == raw.count(b"\n") + (not raw.endswith(b"\n")) == text.count("\n")
        assert all(block.stamps.count(b"\n") in (0, block.line_count) for block in read.blocks())
        assert not any((ord(c) < 32 and c not in "\t\n") or 127 <= ord(c) < 160 for c in text)
        assert all(1 <= step.first_line <= step.last_line <= read.last_line for step in read.steps)


@given(MESSY, st.integers(1, 50))
def test_any_bytes_give_an_answer_within_its_limits(raw, most):
    numbers = [line.number for line in explain(raw, lines=most).excerpt]
    assert len(numbers) <= most
    assert numbers == sorted(set(numbers))


@given(
    st.lists(st.sampled_from([b"a", b"\xc3\xa9", b"\r\n", b"\n", b"\r", b"\x1b[1m", b"x" * 30]), max_size=80)
)
def test_where_the_reads_fall_changes_nothing(parts):
    raw = b"first\nsecond\n" + b"".join(parts)
    whole = lines_of(raw)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decode, "CHUNK_BYTES", 16)
        assert lines_of(raw) == whole
