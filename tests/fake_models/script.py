"""What a test tells the stand-in to do, and what it can read back."""

import json
import threading
from dataclasses import dataclass, field


class Call:
    """A tool call. Give arguments by name, as a dict, or as a string for broken JSON."""

    def __init__(self, name, arguments=None, /, **named):
        self.name = name
        self.arguments = named if arguments is None else arguments

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


class Say:
    """A reply. It uses as many `output_tokens` as asked, and is cut off if that passes the limit."""

    def __init__(self, text="", *calls, output_tokens=None, stop=None):
        self.text, self.calls, self.output_tokens, self.stop = text, calls, output_tokens, stop


@dataclass
class Fail:
    """`kind` is a `FaultKind`'s value, or `garbage`, `empty`, `server_error` or `spend_limit`.

    `timeout` is a gateway's 504 and `unreachable` a broken connection. For silence, use `Hold`.
    """

    kind: str
    retry_after: float | None = None


class Hold:
    """Keeps a request waiting until `release`, or the end of the test, and then plays `turn`."""

    def __init__(self, turn="late"):
        self.turn = turn
        self.arrived, self.released = threading.Event(), threading.Event()

    def release(self):
        self.released.set()


@dataclass
class Block:
    """A piece of a prompt, in any protocol."""

    role: str
    """`tool`, `system`, `user`, `assistant` or `result`."""
    text: str
    cache_point: bool = False


@dataclass
class Usage:
    input: int = 0
    """Cached tokens included."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass
class Seen:
    """A request that kept the rules."""

    protocol: str
    model: str
    body: dict
    blocks: list[Block]
    tools: list[str]
    max_output: int
    usage: Usage = field(default_factory=Usage)
    """What was billed."""

    @property
    def system(self):
        return "\n".join(block.text for block in self.blocks if block.role == "system")

    @property
    def text(self):
        """The system prompt and the whole conversation."""
        return "\n".join(block.text for block in self.blocks if block.role != "tool")

    @property
    def results(self):
        """The texts of the tool results that follow the last reply."""
        replies = [index for index, block in enumerate(self.blocks) if block.role == "assistant"]
        return [block.text for block in self.blocks[max(replies, default=0) :] if block.role == "result"]

    @property
    def turn(self):
        """How many replies the conversation holds."""
        roles = [block.role for block in self.blocks]
        return sum(role == "assistant" != before for before, role in zip(["", *roles], roles, strict=False))


class Broken(Exception):
    """A provider would answer 400."""


def insist(condition, rule):
    if not condition:
        raise Broken(rule)
