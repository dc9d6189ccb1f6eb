"""Whether an answer is right, by rules that need no model. No I/O."""

import re
from collections.abc import Iterator

from regreen.agent.answers import Answer
from regreen.agent.cases.form import Expected
from regreen.errors import RegreenError
from regreen.records.failures import VerdictKind
from regreen.records.investigations import Feedback

COST_TOLERANCE = 0.2
"""The same model on the same case does not cost the same twice."""
_NEAR_LINES = 3
_MOST_KEYWORDS = 8
_COMMON = re.compile(
    "about|actually|after|also|because|been|before|being|cause[ds]?|could|does|fail(?:s|ed|ing|ure)?|from|have"
    "|into|just|more|only|other|real(?:ly)?|should|since|some|than|that|their|the[mny]|there|these|this|tests?"
    "|very|were|what|when|where|which|while|will|with|would|wrong"
)


def expectation(feedback: Feedback, answer: Answer | None) -> Expected:
    """What a person said, filled out from the answer that they upheld or from their correction."""
    whose = VerdictKind(feedback.verdict) if feedback.verdict else None
    lines: list[int] = []
    keywords = _keywords(feedback.correction, _all_text(answer) if answer else "")
    if feedback.is_right and answer:
        whose = whose or (None if answer.whose is VerdictKind.UNKNOWN else answer.whose)
        lines = sorted(set(_cited_lines(answer)))
        keywords = () if lines else _keywords(answer.cause, "")
    if not (whose or feedback.mentions or keywords or lines):
        raise RegreenError(
            "A case needs the right answer. Give a correction, --mention WORDS or --whose KIND."
        )
    keywords = () if feedback.mentions else keywords
    return Expected(whose=whose, mentions=feedback.mentions, keywords=keywords, lines=tuple(lines))


def shortcomings(expected: Expected, answer: Answer | None) -> list[str]:
    if answer is None or not answer.supported:
        return ["no checked conclusion"]
    text = _all_text(answer).casefold()
    found = [f"does not mention {each}" for each in expected.mentions if each.casefold() not in text]
    if expected.whose and answer.whose is not expected.whose:
        found.append(f"says {answer.whose or 'nothing'}, not {expected.whose}")
    absent = [each for each in expected.keywords if each.casefold() not in text]
    if 2 * len(absent) > len(expected.keywords):
        found.append(f"lacks {', '.join(absent)}")
    near = (abs(cited - line) <= _NEAR_LINES for cited in _cited_lines(answer) for line in expected.lines)
    if expected.lines and not any(near):
        found.append(f"does not cite line {' or '.join(map(str, expected.lines))}")
    return found


def _all_text(answer: Answer) -> str:
    return "\n".join([answer.cause, answer.change, *(claim.text for claim in answer.claims)])


def _cited_lines(answer: Answer) -> Iterator[int]:
    citations = (each for claim in answer.claims for each in claim.citations)
    return (each.line for each in citations if each.kind == "log" and not each.ref and not each.file)


def _keywords(right: str, wrong: str) -> tuple[str, ...]:
    """Names and numbers first. A word of the wrong answer could not tell the two apart."""
    words = dict.fromkeys(re.findall(r"\w[\w./-]*\w", right.casefold()))
    telling = [
        word
        for word in words
        if (len(word) > 3 or not word.isalpha())
        and not _COMMON.fullmatch(word)
        and word not in wrong.casefold()
    ]
    return tuple(sorted(telling, key=str.isalpha)[:_MOST_KEYWORDS])
