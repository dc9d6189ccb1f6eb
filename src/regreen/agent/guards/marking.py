"""Sets other people's text apart from ours, in a way that the text cannot undo."""

import hashlib
import json
import re

from regreen.logs.clean import clean_text
from regreen.logs.redact import redact
from regreen.records.models import ToolCall

# Zero-width and direction marks, and the tag characters in which text can be hidden from people.
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]")
_OUR_TAG = re.compile(r"[<＜﹤](?=[\s/\\]{0,20}untrusted)", re.I)
_BLOCK = re.compile(r'<untrusted id="([\w-]+)">\n(.*?)\n</untrusted>', re.S)


def visible(text: str) -> str:
    """Comes before redaction, since a control code can split a secret."""
    return _INVISIBLE.sub("", clean_text(text))


def harmless(text: str) -> str:
    return _OUR_TAG.sub("‹", redact(visible(text)))


def marked(text: str, label: str) -> str:
    return f'<untrusted id="{label}">\n{harmless(text)}\n</untrusted>'


def blocks(text: str) -> dict[str, str]:
    """What `marked` wrapped, by label."""
    return dict(_BLOCK.findall(text))


def result_id(call: ToolCall) -> str:
    """A provider's id for a call is not always shown to its model, and calls finish in any order."""
    asked = json.dumps([call.name, call.arguments], sort_keys=True)
    return f"r{hashlib.sha256(asked.encode()).hexdigest()[:5]}"
