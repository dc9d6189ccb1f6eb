"""What a stranger's query may contain, judged on the engine's own parse of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any
from weakref import WeakKeyDictionary

from regreen.errors import RegreenError
from regreen.history.database import Database
from regreen.history.engine import Engine
from regreen.history.views import VIEWS

Node = dict[str, Any]

VIEW_NAMES = [view.name for view in VIEWS]
_ONLY_VIEWS = f"The tables are {', '.join(VIEW_NAMES)}; DESCRIBE one for its columns."

_NODES = frozenset(
    """
    SelectWithUnionQuery SelectQuery SelectIntersectExceptQuery Subquery WithElement ExpressionList Function
    Identifier Literal Asterisk QualifiedAsterisk ColumnsRegexpMatcher ColumnsListMatcher
    QualifiedColumnsRegexpMatcher QualifiedColumnsListMatcher ColumnsTransformerList ColumnsApplyTransformer
    ColumnsExceptTransformer ColumnsReplaceTransformer ColumnsReplaceTransformerReplacement
    TablesInSelectQuery TablesInSelectQueryElement TableExpression TableIdentifier TableJoin ArrayJoin
    OrderByElement InterpolateElement WindowDefinition WindowListElement
    """.split()  # noqa: SIM905
)
_CLAUSES = {
    "settings": "SETTINGS cannot be changed: remove that clause.",
    "settings_ast": "SETTINGS cannot be changed: remove that clause.",
    "out_file": "A query cannot write files: remove INTO OUTFILE, and redirect the output.",
    "format_ast": "Remove the FORMAT clause: the caller chooses the format (--json, --csv).",
}
_TABLE_FUNCTIONS = ("numbers", "values")

# Functions in these categories of `system.functions` compute on their arguments and reach nothing else.
_CATEGORIES = [
    *("Aggregate Functions", "Arithmetic", "Arrays", "Bit", "Bitmap", "Comparison", "Conditional"),
    *("Dates and Times", "Distance", "Encoding", "Hash", "IP Address", "JSON", "Logical", "Map"),
    *("Mathematical", "Null", "Random Number", "Rounding", "String", "String Replacement", "String Search"),
    *("String Splitting", "Time Window", "Tuple", "Type Conversion", "URL", "UUID"),
]
_OTHER_FUNCTIONS = """
    bar caseWithExpression countDigits exists formatReadableDecimalSize formatReadableQuantity
    formatReadableSize formatReadableTimeDelta grouping identity ignore lambda materialize parseReadableSize
    parseTimeDelta runningConcurrency toTypeName transform untuple
""".lower().split()
_COMBINATOR = re.compile(
    "(?:if|array|map|foreach|distinct|ordefault|ornull|resample|argmin|argmax|state|merge)$"
)
_MEMBERSHIP = re.compile("(?:global)?(?:not)?(?:null)?in(?:ignoreset)?")


@dataclass(frozen=True, slots=True)
class Catalogue:
    """Function names are in lower case."""

    functions: frozenset[str]
    aggregates: frozenset[str]
    higher_order: frozenset[str]
    refused_functions: frozenset[str]
    hidden_tables: frozenset[str] = frozenset()

    @classmethod
    def load(cls, database: Database) -> "Catalogue":
        if database.engine not in _functions:
            _functions[database.engine] = cls._of_functions(database)
        hidden = frozenset(database.column("SHOW TABLES")) - set(VIEW_NAMES)
        return replace(_functions[database.engine], hidden_tables=hidden)

    @classmethod
    def _of_functions(cls, database: Database) -> "Catalogue":
        rows = database.rows(
            """
            SELECT lower(name) AS called, lower(if(alias_to = '', name, alias_to)) AS original, is_aggregate,
                higher_order, categories IN $categories OR called IN $others AS safe
            FROM system.functions
            """,
            categories=_CATEGORIES,
            others=_OTHER_FUNCTIONS,
        )

        def having(flag: str) -> frozenset[str]:
            originals = {row["called"] for row in rows if row[flag]}
            return frozenset(row["called"] for row in rows if row["original"] in originals)

        refused = {row["called"] for row in rows} - having("safe")
        return cls(
            having("safe").union(_OTHER_FUNCTIONS),
            having("is_aggregate"),
            having("higher_order"),
            frozenset(refused),
        )


_functions: WeakKeyDictionary[Engine, Catalogue] = WeakKeyDictionary()


def check(tree: Node, catalogue: Catalogue) -> None:
    if tree["type"] not in ("SelectWithUnionQuery", "SelectIntersectExceptQuery"):
        raise RegreenError(f"Only SELECT is allowed. {_ONLY_VIEWS}")
    nodes = list(_walk(tree))
    for clause, advice in _CLAUSES.items():
        if any(clause in node for node in nodes):
            raise RegreenError(advice)
    sources = [node["table_function"] for node in nodes if "table_function" in node]
    for source in sources:
        if source["name"].lower() not in _TABLE_FUNCTIONS:
            raise RegreenError(f"The table function {source['name']}() is not allowed. {_ONLY_VIEWS}")
    source_ids = set(map(id, sources))
    renamed = {node["alias"] for node in nodes if node["type"] == "Identifier" and "alias" in node}
    for node in nodes:
        if node["type"] not in _NODES:
            raise RegreenError(f"This kind of SQL is not allowed: {node['type']}. Write a plain SELECT.")
        if node["type"] == "TableIdentifier":
            _check_table(node["name"], catalogue)
        elif node["type"] == "Function" and id(node) not in source_ids:
            _check_function(node["name"], catalogue)
            _check_names_as_arguments(node, renamed, catalogue)
        elif node.get("func_name"):
            _check_function(node["func_name"], catalogue)


def _walk(tree: Node) -> Iterator[Node]:
    pending: list[Any] = [tree]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            pending += value.values()
            if "type" in value:
                yield value


def _check_table(name: str, catalogue: Catalogue) -> None:
    """Any other plain name is a view, a name from WITH, or unknown to the engine."""
    if "." in name or name in catalogue.hidden_tables:
        raise RegreenError(f"The table {name} cannot be read. {_ONLY_VIEWS}")


def _check_function(name: str, catalogue: Catalogue) -> None:
    base = name.lower()
    if base in catalogue.refused_functions:
        raise RegreenError(f"The function {name}() is not allowed: a query can only compute on the tables.")
    if base in catalogue.functions:
        return
    while (shorter := _COMBINATOR.sub("", base)) != base:
        if (base := shorter) in catalogue.aggregates:
            return
    similar = get_close_matches(name.lower(), catalogue.functions, n=3)
    advice = f" Similar names, case aside: {', '.join(similar)}." if similar else ""
    raise RegreenError(f"ClickHouse has no function {name}().{advice}")


def _check_names_as_arguments(node: Node, renamed: set[str], catalogue: Catalogue) -> None:
    """Not every name is a column: `arrayMap(file, …)` calls a function, and `x IN t` reads a table."""
    function = node["name"].lower()
    for position, argument in enumerate(node.get("arguments", {}).get("children", [])):
        if argument["type"] != "Identifier":
            continue
        name = argument["name"]
        if (
            position == 0
            and function in catalogue.higher_order
            and name.lower() in catalogue.refused_functions
        ):
            _check_function(name, catalogue)
        may_be_table = "." in name or name in renamed or name in catalogue.hidden_tables
        if position > 0 and _MEMBERSHIP.fullmatch(function) and may_be_table:
            raise RegreenError(f"Write IN (SELECT …) for a table, or has({name}, …) for an array.")
