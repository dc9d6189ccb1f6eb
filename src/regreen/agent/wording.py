"""What the loop itself says to a model, and the summary with which a fresh conversation begins."""

import json
from collections.abc import Sequence

from regreen.agent.guards.marking import blocks, harmless, marked
from regreen.agent.tooling import Exchange
from regreen.records.models import ToolCall

CUT_OFF = "Your last reply was cut off, and nothing in it was run. Go on in fewer words."
MALFORMED = (
    "Your last reply could not be read, and nothing in it was run. Make the call again, in valid JSON."
)
LAST_CALL = "Stop investigating. Conclude now with what you have found, and say what is still unknown."
SHORT_OF_MONEY = "The budget is nearly spent. Conclude as soon as you can."
SO_FAR = "This work has already begun. These are the calls made so far, with their results shortened:"
TOO_MANY = "Not run: make fewer calls at a time."
NO_HELPER = "Nobody is free to take that. Do it yourself."
STOPPED = "Not run: the investigation was stopped."
VOTED_DOWN = "People marked these earlier answers as wrong:"
ALL = (CUT_OFF, MALFORMED, LAST_CALL, SHORT_OF_MONEY, SO_FAR, TOO_MANY, NO_HELPER, STOPPED, VOTED_DOWN)

_LEAST_PER_RESULT = 300
_BRIEF = 160


def brief(call: ToolCall, most: int = _BRIEF) -> str:
    given = call.arguments
    values = given.values() if isinstance(given, dict) else [given]
    words = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in values)
    line = " ".join(harmless(" ".join([call.name, *words])).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def summary(earlier: Sequence[Exchange], words: str, size: int) -> str:
    """Made by code, so that it costs nothing and invents nothing. About `size` characters."""
    kept = earlier[-max(1, size // (_LEAST_PER_RESULT + _BRIEF)) :]
    parts = [SO_FAR] if kept else []
    if left_out := len(earlier) - len(kept):
        parts.append(f"({left_out} earlier calls are left out.)")
    for call, result in kept:
        parts += [marked(brief(call), "call"), shortened(result.text, size // len(kept))]
    if words:
        parts += ["The latest notes:", marked(_ends(words, size // 4), "notes")]
    return "\n".join(parts)


def shortened(text: str, size: int) -> str:
    """Only marked data is cut, inside its marks: it must stay marked, and keep the id that cites it."""
    if len(text) > size:
        for data in (found := blocks(text)).values():
            text = text.replace(data, _ends(data, size // len(found)), 1)
    return text


def _ends(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    return f"{text[: size // 2]}\n[{len(text) - size:,} characters left out]\n{text[len(text) - size // 2 :]}"
