"""When no line reads as an error, the best guess is the last thing that the step said."""

from collections.abc import Sequence

from regreen.logs.baseline import Familiar
from regreen.logs.marks import Mark, is_noise
from regreen.logs.prefixes import split_prefixes
from regreen.logs.rules import Role, Tool, clue
from regreen.logs.view import LONGEST_TEXT, Stretch

GUESS = clue(19, "", until="$", after=12)

_NO_TOOL = Tool("", None, ())
_LOOK_BACK = 60
_LONGEST_PARAGRAPH = 5


def last_words(
    stretch: Stretch, marks: Sequence[Mark], best_score: float, familiar: Familiar | None
) -> Mark | None:
    """The start of the last paragraph before the exit code, unless a better line is known."""
    if best_score >= GUESS.strength:
        return None
    log, bounds = stretch.log, stretch.bounds
    epilogues = {mark.line for mark in marks if mark.rule.role in (Role.EPILOGUE, Role.SUCCESS)}
    end = max(epilogues, default=bounds.stop)
    start = max(
        [bounds.start, end - _LOOK_BACK, *(echo.stop for echo in log.layout.echoes if echo.start <= end)]
    )
    texts = {number: log.line(number)[:LONGEST_TEXT] for number in range(start, end)}
    usual = set(familiar(set(texts.values()))) if familiar else set()
    paragraph: list[int] = []
    for number, text in reversed(texts.items()):
        if (
            number not in epilogues
            and text not in usual
            and any(map(str.isalpha, text))
            and not is_noise(text)
        ):
            paragraph.append(number)
        elif paragraph:
            break
    if not paragraph:
        return None
    number = paragraph[-1] if len(paragraph) <= _LONGEST_PARAGRAPH else paragraph[0]
    prefix = split_prefixes(texts[number])[0]
    return Mark(number, GUESS, _NO_TOOL, prefix, texts[number][len(prefix) :], None)
