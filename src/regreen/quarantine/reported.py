"""The failures in a test report, and any reason to doubt that they are all."""

import io
from collections.abc import Iterator
from itertools import islice
from xml.etree.ElementTree import Element, SubElement, tostring

from regreen.explain.sources import Source
from regreen.quarantine.failing import Failing, Run
from regreen.records.testing import TestResult
from regreen.reports import final_results, limits, read_report
from regreen.reports.decoding import decode
from regreen.reports.numbers import to_count
from regreen.reports.xml_tree import parse_xml

_PROBLEMS = ("failure", "error")


def report_run(source: Source) -> Run:
    content = source.stream.read(limits.MAX_XML_BYTES + 1)
    results = final_results(read_report(io.BytesIO(content)))
    failed = [result for result in results if result.outcome.is_failure]
    run = Run(source.name, has_tests=bool(results))
    if b'name="pytest' in source.head and any(each.name == "(unnamed)" for each in results):
        run.doubts.append("it holds a test without a name, as the report of an interrupted run does")
    if failed and b"<testsuite" in source.head:
        root = parse_xml(decode(content))
        run.doubts += islice(_uncounted(root), 1)
        names = {each.name for each in failed}
        apart = [each for each in _problems_apart(root) if each.name in names]
        split = {each.name for each in apart}
        failed = [each for each in failed if each.name not in split or _is_namesake(each, failed)] + apart
    run.failures = [Failing.of(each.name, each.message, each.detail, each.file) for each in failed]
    return run


def _is_namesake(result: TestResult, results: list[TestResult]) -> bool:
    return sum(each.name == result.name for each in results) > 1


def _uncounted(root: Element) -> Iterator[str]:
    for suite in root.iter():
        counted = to_count(suite.get("failures")) + to_count(suite.get("errors"))
        named = counted and sum(each.tag in _PROBLEMS for each in suite.iter())
        if counted > named > 0:
            yield f"it counts {counted} failures, but names only {named}"


def _problems_apart(root: Element) -> Iterator[TestResult]:
    """Subtests, soft assertions and a teardown share a result, where a known failure would stand for all."""
    for suite in root.iter("testsuite"):
        for cases in _cases_by_result(suite):
            problems = [each for case in cases for each in case if each.tag in _PROBLEMS]
            for problem in problems if len(problems) > 1 else ():
                alone = Element(root.tag, root.attrib)
                holder = alone if suite is root else SubElement(alone, "testsuite", suite.attrib)
                SubElement(holder, "testcase", cases[0].attrib).append(problem)
                yield from read_report(io.BytesIO(tostring(alone)))


def _cases_by_result(suite: Element) -> list[list[Element]]:
    """pytest opens a second case when a test fails and then its teardown does."""
    results: list[list[Element]] = []
    latest: dict[object, list[Element]] = {}
    for case in suite.findall("testcase"):
        name = (case.get("classname"), case.get("name"))
        if name in latest and any("teardown" in each.get("message", "") for each in case.findall("error")):
            latest[name].append(case)
        else:
            latest[name] = [case]
            results.append(latest[name])
    return results
