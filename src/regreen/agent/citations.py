"""Checks that what a model cites exists, and says what it quotes."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from regreen.agent.answers import Citation
from regreen.agent.guards.marking import blocks, harmless, result_id
from regreen.agent.tools.declaring import Context
from regreen.agent.tools.reading_code import code_of, find_commit
from regreen.agent.tools.reading_logs import opened
from regreen.agent.tools.showing import clip
from regreen.errors import RegreenError
from regreen.history.views import VIEWS
from regreen.logs.log import Log
from regreen.records.models import ToolCall

_SHORTEST_QUOTE = 8
_NEARBY = 5
_READS_A_TABLE = re.compile(rf"\b(?:FROM|JOIN)\s+[`\"]?(?:{'|'.join(view.name for view in VIEWS)})\b", re.I)
_RESULT_ID = re.compile(r"r[0-9a-f]{5}")


def check(context: Context, citation: Citation) -> Citation:
    """The citation with its source in words. Raises a `RegreenError` that says why it does not hold."""
    return _CHECKS[citation.kind](context, citation)


def _log(context: Context, citation: Citation) -> Citation:
    scope, number = context.scope, citation.line
    with opened(scope, citation.ref, citation.file) as log:
        if not log.first_line <= number <= log.last_line:
            raise RegreenError(
                f"There is no line {number}: the lines are {log.first_line} to {log.last_line}."
            )
        if not _is_on(log, number, citation.quote):
            near = (
                at for at in range(number - _NEARBY, number + _NEARBY + 1) if _is_on(log, at, citation.quote)
            )
            hint = "".join(f" Line {at} has it." for at in islice(near, 1))
            raise RegreenError(f"The quote is not on line {number}, which is: {clip(log.line(number))}{hint}")
    own = scope.is_subject(citation.ref)
    source = f"{clip(citation.file) or 'log'} line {number}" + (
        "" if own else f" of job {clip(citation.ref)}"
    )
    return citation.model_copy(update={"ref": "" if own else citation.ref, "source": source})


def _is_on(log: Log, number: int, quote: str) -> bool:
    """A quote of several lines starts on this one."""
    count = min(quote.strip().count("\n") + 1, 20)
    return _says("\n".join(log.line(at) for at in range(number, number + count)), quote)


def _result(context: Context, citation: Citation) -> Citation:
    given = [(text, call) for ref, text, call in _citable(context) if ref == citation.ref]
    if not given:
        raise RegreenError(f"No call returned a result with the id {citation.ref or '(none)'}.")
    for text, call in given:
        # A helper's quotes come under a line that says where it found them.
        found_in, _, body = text.partition("\n") if call and call.name == "delegate" else ("", "", text)
        if _says(body, citation.quote):
            source = found_in or (_asked(call, citation.quote) if call else "regreen's evidence")
            return citation.model_copy(update={"source": source, "line": 0, "file": ""})
    raise RegreenError(f"The quote is not in the result {citation.ref}.")


def _citable(context: Context) -> Iterator[tuple[str, str, ToolCall | None]]:
    for ref, text in context.given.items():
        yield ref, text, None
    for call, result in context.earlier:
        for ref, text in ({} if result.is_error else blocks(result.text)).items():
            # Of a helper's report only the checked quotes have such ids, and not its own words.
            if _RESULT_ID.fullmatch(ref) and (ref == result_id(call) or call.name == "delegate"):
                yield ref, text, call


def _asked(call: ToolCall, quote: str) -> str:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    if call.name != "sql":
        return clip(f"{call.name}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})")
    query = str(arguments.get("query"))
    if not _READS_A_TABLE.search(query) or _flat(quote) in _flat(query):
        raise RegreenError("That only repeats the query. Quote a row that it read from a table.")
    return f"sql: {clip(_flat(query), 2000)}"


def _commit(context: Context, citation: Citation) -> Citation:
    commit, path = find_commit(context.scope, citation.ref), citation.file
    if path and path not in commit.changed_files:
        files = clip(", ".join(commit.changed_files)) or "none that is known"
        raise RegreenError(f"Commit {commit.sha[:12]} does not change {path}. It changes: {files}")
    if not path and not citation.quote.strip():
        raise RegreenError("Name a file that the commit changes, or quote its message or diff.")
    if citation.quote.strip() and not _says(f"{commit.message}\n{path}", citation.quote):
        changes = code_of(context.scope).diff(commit.sha) if context.scope.code else []
        patch = "\n".join(each.patch for each in changes if path in ("", each.path, each.previous_path))
        if not any(_says(text, citation.quote) for text in (patch, re.sub(r"(?m)^[-+ ]", "", patch))):
            raise RegreenError(f"The quote is not in what is known of commit {commit.sha[:12]}.")
    source = f"commit {commit.sha[:7]}" + (f", {clip(path)}" if path else "")
    return citation.model_copy(update={"ref": commit.sha, "source": source, "line": 0})


def _says(text: str, quote: str) -> bool:
    """Spacing aside. A scrap proves nothing unless it is a whole line, and 42 is not in 420."""
    wanted = _flat(quote).strip("… ")
    if len(wanted) < _SHORTEST_QUOTE:
        return bool(wanted) and wanted in map(_flat, text.split("\n"))
    before = r"(?<!\d)(?<!\d\.)" if wanted[0].isdigit() else ""
    after = r"(?!\d)" if wanted[-1].isdigit() else ""
    return bool(re.search(before + re.escape(wanted) + after, _flat(text)))


def _flat(text: str) -> str:
    return " ".join(harmless(text).split())


_CHECKS: Mapping[str, Callable[[Context, Citation], Citation]] = {
    "log": _log,
    "result": _result,
    "commit": _commit,
}
