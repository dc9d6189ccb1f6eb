"""From a stream to finished results, whatever the format."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice
from typing import BinaryIO, NoReturn

from regreen.errors import RegreenError
from regreen.records.testing import TestResult
from regreen.reports import limits
from regreen.reports.decoding import decode
from regreen.reports.formats import HEAD_BYTES, find_format, skip_prolog


def read_report(stream: BinaryIO) -> list[TestResult]:
    """Read one result per attempt. A test's attempts are adjacent and in order."""
    from regreen.reports.finishing import finish  # Loads the redactor, which sniffing a file does not need.

    head = b""
    while len(head) < HEAD_BYTES and (piece := stream.read(HEAD_BYTES - len(head))):
        head += piece
    opening = next(decode(head))
    limit = limits.MAX_JSON_BYTES if opening.lstrip().startswith("{") else limits.MAX_XML_BYTES
    chunks = decode(head, _read_rest(stream, len(head), limit))
    name = find_format(opening) or _refuse(opening, chunks)
    results = list(islice(import_module(f"regreen.reports.{name}").read(chunks), limits.MAX_RESULTS + 1))
    if len(results) > limits.MAX_RESULTS:
        raise RegreenError(f"the report has more than {limits.MAX_RESULTS:,} results: split it")
    return [finish(result) for result in results]


def final_results(results: Iterable[TestResult]) -> list[TestResult]:
    """Keep the last attempt of each test.

    Only a higher attempt number replaces a result. Tests that merely share a name each start at attempt 1,
    so all of them stay and a pass cannot hide its namesake's failure.
    """
    finals: list[TestResult] = []
    positions: dict[str, int] = {}
    for result in results:
        position = positions.get(result.name)
        if position is not None and result.attempt == finals[position].attempt + 1:
            finals[position] = result
        else:
            positions[result.name] = len(finals)
            finals.append(result)
    return finals


def _read_rest(stream: BinaryIO, size: int, limit: int) -> Iterator[bytes]:
    while size <= limit:
        chunk = stream.read(limits.MEGABYTE)
        if not chunk:
            return
        size += len(chunk)
        yield chunk
    raise RegreenError(
        f"the report is larger than {limit // limits.MEGABYTE} MB: split it, or leave out captured output"
    )


def _refuse(opening: str, chunks: Iterator[str]) -> NoReturn:
    from regreen.reports.json_values import parse_json
    from regreen.reports.xml_tree import parse_xml

    start = opening.lstrip()
    if not start:
        raise RegreenError("the report is empty")
    if root := re.match(r"<([\w.:-]{1,40})[\s/>]", skip_prolog(start), re.ASCII):
        kind = "an HTML page" if root[1].lower() == "html" else f"XML whose root element is <{root[1]}>"
        raise RegreenError(f"not a test report: it is {kind}")
    # Damage near the start hides the format, and is the more useful thing to name.
    if start.startswith("<"):
        parse_xml(chunks)
    elif start.startswith("{") and not re.match(r"\{.*\}\s*\n\{", start):
        parse_json("".join(chunks))
    raise RegreenError("not a test report: expected JUnit, TRX, NUnit or xUnit XML, or mocha or dart JSON")
