import io
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regreen.errors import RegreenError
from regreen.reports import limits, looks_like_report, read_report
from regreen.reports.formats import HEAD_BYTES
from tests.reports.samples import DART, EVERY_FORMAT, JUNIT, MOCHA, case, dart_events, read, suite

PROLOG = (
    '<!-- <html> -->\n<?xml-stylesheet href="a.xsl"?>\n<!DOCTYPE testsuites SYSTEM "a.dtd">\n<testsuites>'
)
RESAVED = {
    **{
        name: JUNIT.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
    "declared utf-16": JUNIT.replace("UTF-8", "UTF-16").encode(),
    "declared latin-1": JUNIT.replace("UTF-8", "ISO-8859-1").encode(),
    "really latin-9": JUNIT.replace("UTF-8", "ISO-8859-15").encode("iso-8859-15"),
    "blank lines": f"\r\n\n{JUNIT}".encode(),
    "crlf": JUNIT.replace("\n", "\r\n").encode(),
    "prolog": JUNIT.replace("<testsuites>", PROLOG).encode(),
    "nul padding": JUNIT.encode() + bytes(100),
}


@pytest.mark.parametrize("saved", RESAVED.values(), ids=RESAVED)
def test_a_report_reads_the_same_however_it_was_saved(saved):
    assert looks_like_report(saved)
    assert read(saved) == read(JUNIT)


@pytest.mark.parametrize("report", EVERY_FORMAT.values(), ids=EVERY_FORMAT)
def test_every_format_is_recognised_from_its_opening(report):
    assert looks_like_report(report.encode()[:200])


@pytest.mark.parametrize(
    "head",
    [
        b"",
        b"\x1f\x8b\x08\x00\xff\xfe",
        b"<!DOCTYPE html><html><body><testsuite>",
        b'<?xml version="1.0"?><project><testsuites/></project>',
        b'<?xml version="1.0" ?><coverage line-rate="1">',
        b'<assembly xmlns="urn:maven"><id>bin</id>',
        b'{"level": "info", "type": "start"}\n{"level": "error"}',
        b"$ cat report.xml\n<testsuite>",
    ],
)
def test_other_files_are_not_taken_for_reports(head):
    assert not looks_like_report(head)


def test_sniffing_loads_no_parser():
    script = "import sys, regreen.reports as r; r.looks_like_report(b'<testsuite>'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"pyexpat", "json", "re2"} & set(loaded.split())


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1b;", "#x1B", "&amp;#27;"])
def test_colour_codes_and_illegal_characters_are_dropped(escape):
    (result,) = read(suite(case("adds", f'<failure message="{escape}[31mre\0d&#0;{escape}[0m\x08"/>')))
    assert result.message == "red"


@pytest.mark.parametrize("shift", range(6))
def test_an_illegal_reference_may_straddle_two_reads(shift):
    opening = '<testsuite><testcase name="a"><failure>'.ljust(HEAD_BYTES - shift)
    assert read(f"{opening}&#27;[1mno</failure></testcase></testsuite>")[0].message == "no"


REFUSED = {
    "is empty": " \n",
    "XML is cut short at line 4": JUNIT[: JUNIT.index('name="total"')],
    "XML is malformed at line 4": "\n\n<?xml version='1.0'?><testsuite>\n</testcase>",
    "JSON is cut short at line 5": MOCHA[: MOCHA.index('"tests": []') + 3],
    "JSON is malformed at line 1": "{stats: 1}",
    "JSON is cut short at line 8": DART[:-5],
    "never finished": dart_events({"type": "testDone", "testID": 2, "result": "success"}),
    'no "failures" list': '{"stats": {}, "tests": [{"title": "adds"}]}',
    "an HTML page": "<!DOCTYPE html>\n<html><p>Bad gateway",
    "root element is <project>": "<project/>",
    "not a test report: expected": "error: no tests",
    "declares entities": '<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><testsuite name="&d;"/>',
    "XML is nested more than 200": "<testsuite>" * 201,
    "JSON is nested more than 200": '{"stats": {}, "tests": ' + "[" * 200 + "]" * 200 + "}",
    "nested more than": '{"stats": {}, "tests": ' + "[" * 200_000,
    "more than 500,000 results": '<testsuite tests="999999999"/>',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(RegreenError, match=cause):
        read(REFUSED[cause])


@pytest.mark.parametrize(
    ("limit", "opening", "filler", "cause"),
    [
        ("MAX_XML_BYTES", b"<testsuite>", b"text", "report is larger than 1 MB"),
        ("MAX_JSON_BYTES", b'{"stats": {}, "tests": "', b"text", "report is larger than 1 MB"),
        ("MAX_TAG_BYTES", b'<testsuite name="', b"text", "tag or comment larger than 1 MB"),
        ("MAX_ELEMENTS", b"<testsuite>", b"<a/>", "more than 10 elements"),
    ],
)
def test_an_oversized_report_is_refused_before_its_end(monkeypatch, limit, opening, filler, cause):
    monkeypatch.setattr(limits, limit, 10 if limit == "MAX_ELEMENTS" else limits.MEGABYTE)
    stream = io.BytesIO(opening + filler * limits.MEGABYTE)
    with pytest.raises(RegreenError, match=cause):
        read_report(stream)
    assert stream.read(1)


@st.composite
def damaged_reports(draw):
    data = draw(st.sampled_from([report.encode() for report in EVERY_FORMAT.values()] + [*RESAVED.values()]))
    patches = st.binary(max_size=4) | st.sampled_from(
        [b'"', b"&#xD800;", b"\\ud800", b"null", b"[]", b"-1e999"]
    )
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        data = data[:start] + draw(patches) + data[start + draw(st.integers(0, 8)) :]
    return data


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.binary() | damaged_reports())
def test_any_bytes_give_printable_results_or_a_refusal(data):
    looks_like_report(data)
    try:
        texts = [result.name + result.message for result in read(data)]
    except RegreenError as error:
        texts = [str(error)]
    assert all(text.encode() and "\x1b" not in text and "\n" not in text for text in texts)
