"""What only the workflow file knows: which jobs may fail, and which wait for which."""

import re
from dataclasses import dataclass

import yaml

from regreen.providers.payload import Payload

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")
_MATRIX_TEST = re.compile(r"matrix\.([\w-]+)(?:\s*==\s*'?([^'\s]*)'?)?")


@dataclass(frozen=True, slots=True)
class WorkflowFile:
    jobs: Payload

    @classmethod
    def parse(cls, text: bytes) -> "WorkflowFile":
        try:
            # This loader builds nothing but strings, so Python 3.10 does not become 3.1.
            return cls(Payload(yaml.load(text, yaml.BaseLoader))["jobs"])
        except (yaml.YAMLError, RecursionError):
            return cls(Payload(None))

    def allows_failure(self, name: str) -> bool:
        """Conditions other than a test of matrix values count as false."""
        job = self.jobs[self._key_of(name)]
        condition = job["continue-on-error"].text.strip().removeprefix("${{").removesuffix("}}")
        return any(_holds(part.strip(), job["strategy"]["matrix"], name) for part in condition.split("||"))

    def needs(self, name: str, others: list[str]) -> tuple[str, ...]:
        needs = self.jobs[self._key_of(name)]["needs"]
        keys = {needs.text, *(each.text for each in needs)} - {""}
        return tuple(other for other in dict.fromkeys(others) if keys and self._key_of(other) in keys)

    def dependants(self, name: str, others: list[str]) -> frozenset[str]:
        """Those that wait for this job, directly or not."""
        needs = {other: self.needs(other, others) for other in others}
        found = {name}
        while more := {other for other in needs if not found.isdisjoint(needs[other])} - found:
            found |= more
        return frozenset(found - {name})

    def _key_of(self, name: str) -> str:
        """The definition whose name fits with the most literal text."""
        fits = [(_fit(job["name"].text or key, name), key) for key, job in self.jobs.items()]
        fit, key = max(fits, default=(-1, ""))
        return key if fit >= 0 else ""


def _fit(template: str, name: str) -> int:
    """GitHub fills in expressions, then adds ` (matrix values)` or ` / job of a called workflow`."""
    first, *others = literals = _EXPRESSION.split(template[:500])
    if not name.startswith(first):
        return -1
    rest = name[len(first) :]
    for literal in others:
        if literal not in rest:
            return -1
        rest = rest.partition(literal)[2] if literal else rest
    open_ended = bool(others) and not others[-1]
    return sum(map(len, literals)) if open_ended or not rest or rest.startswith((" (", " / ")) else -1


def _holds(condition: str, matrix: Payload, name: str) -> bool:
    test = _MATRIX_TEST.fullmatch(condition)
    if not test:
        return condition.lower() == "true"
    key, wanted = test[1], test[2] or "true"
    if _shows(name, wanted):
        return True
    # A custom name hides the flag, but shows the other values of the entry that sets it.
    entries = [entry for entry in matrix["include"] if entry[key].text == wanted]
    values = [[value.text for other, value in entry.items() if other != key] for entry in entries]
    usual = {value.text for _, axis in matrix.items() for value in axis}
    telling = [[value for value in entry if value not in usual] or entry for entry in values]
    return any(entry and all(_shows(name, value) for value in entry) for entry in telling)


def _shows(name: str, value: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(value)}(?![\w.])", name))
