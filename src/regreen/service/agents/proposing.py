"""The tool with which an agent ends. It takes only the outputs that the agent is granted, and sends none."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic_core import to_jsonable_python

from regreen.agent.answers import Answer
from regreen.agent.tools import concluding
from regreen.agent.tools.declaring import Arguments, Context, Output, Tool, about, tool
from regreen.agent.tools.reading_code import RepoPath

Result = Literal["pass", "fail"]
LONGEST_TEXT = 8000


class Edit(Arguments):
    path: Annotated[RepoPath, about("From the repository's root", max_length=500)]
    old: Annotated[str, about("Text that the file holds exactly once. Empty to create a file")] = ""
    new: Annotated[str, about("What takes its place", max_length=60_000)]


class Draft(Arguments):
    title: Annotated[str, about("One line", min_length=1, max_length=200)]
    body: Annotated[str, about("What it changes, and why", max_length=LONGEST_TEXT)] = ""
    edits: Annotated[list[Edit], about("At most 20", min_length=1, max_length=20)]


class Proposal(Answer):
    """Its `cause` is the summary."""

    check: Result | None = None
    comment: str = ""
    slack: str = ""
    draft: Draft | None = None


def concluding_tool(outputs: Collection[str], try_draft: Callable[[Draft], object]) -> Tool:
    """`try_draft` raises a `RegreenError` that says why a draft will not do."""

    def conclude(
        context: Context,
        *,
        summary: Annotated[str, about("What you found, in one sentence", min_length=1, max_length=1000)],
        claims: Annotated[list[concluding.Claim], about("At most 8: what it rests on", max_length=8)],
        check: Annotated[Result, about("The result of your check on the commit")] = "fail",
        comment: Annotated[str, about("For the pull request or commit", max_length=LONGEST_TEXT)] = "",
        slack: Annotated[str, about("For the team's Slack channel", max_length=LONGEST_TEXT)] = "",
        draft: Annotated[Draft | None, about("A draft pull request")] = None,
    ) -> Output:
        """End with what you propose to send. Code checks every citation, and a draft's edits."""
        if draft:
            try_draft(draft)
        # Anything but low confidence needs a citation that holds.
        confidence = "medium" if claims or check == "pass" else "low"
        ending = concluding.conclude.function(context, summary, claims, confidence)
        assert isinstance(ending, Output)
        proposed: dict[str, Any] = {"check": check, "comment": comment, "slack": slack, "draft": draft}
        granted = {name: to_jsonable_python(proposed[name]) for name in outputs}
        return replace(ending, conclusion=ending.conclusion and ending.conclusion | granted)

    signature = inspect.signature(conclude)
    offered = [
        each.replace(default=each.empty) if name == "check" else each
        for name, each in signature.parameters.items()
        if each.default is each.empty or name in outputs
    ]
    conclude.__signature__ = signature.replace(parameters=offered)  # type: ignore[attr-defined]
    return tool(essential=True, alone=True, always=True)(conclude)
