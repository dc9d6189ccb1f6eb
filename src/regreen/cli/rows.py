"""Rows of other people's text, as a table or as CSV."""

import csv
import io
import json
import re
import sys
from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from regreen.cli.output import console, plain

_Rows = Sequence[Sequence[object]]
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDEST_PADDING = 100


def print_table(columns: Sequence[str], rows: _Rows) -> None:
    """Nothing is cut short. Where a terminal is too narrow for the columns, each row becomes a block."""
    out = console()
    cells = [[plain(_as_text(value, "NULL")).plain for value in row] for row in (columns, *rows)]
    widths = [min(_WIDEST_PADDING, max(map(cell_len, column))) for column in zip(*cells, strict=True)]
    if out.is_terminal and sum(width + 2 for width in widths[:-1]) + min(widths[-1], 30) > out.width:
        margin = max(map(cell_len, cells[0]))
        for row in cells[1:]:
            for name, value in zip(cells[0], row, strict=True):
                out.print(Text.assemble((f"{name:>{margin}}  ", "bold"), value), soft_wrap=True)
            out.print()
        return
    numeric = [any(type(row[index]) in (int, float) for row in rows) for index in range(len(columns))]
    for number, row in enumerate(cells):
        line = "  ".join(map(_padded, row, widths, numeric)).rstrip()
        out.print(Text(line, "" if number else "bold"), soft_wrap=True)


def print_csv(columns: Sequence[str], rows: _Rows) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(_csv_cell, row) for row in (columns, *rows))


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _csv_cell(value: object) -> str:
    text = _CONTROLS.sub("\ufffd", _as_text(value, ""))
    # A spreadsheet would run such text as a formula.
    return f"'{text}" if isinstance(value, str) and _FORMULA.match(text) else text


def _as_text(value: object, null: str) -> str:
    if value is None:
        return null
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
