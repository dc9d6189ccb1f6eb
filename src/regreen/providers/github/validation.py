"""Whether a changed workflow file would still load, and gives itself no new powers."""

import re
from collections.abc import Iterator

import yaml

from regreen.providers.payload import Payload

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_KEYS = {
    "the workflow": "name run-name on permissions env defaults concurrency jobs",
    "a job": "name permissions needs if runs-on snapshot environment concurrency outputs env defaults steps "
    "timeout-minutes strategy continue-on-error container services uses with secrets",
    "a step": "id if name uses run working-directory shell with env continue-on-error timeout-minutes",
}
_SECRET = re.compile(rb"\bsecrets\b(?:\.[\w-]+|\[[^\]\n]{0,200}\])?", re.IGNORECASE)
_MAX_BYTES = 128 << 10


class _Loader(yaml.BaseLoader):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> object:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=node.start_mark)
        return mapping


def problems_in(path: str, before: bytes | None, after: bytes | None) -> list[str]:
    if after is None:
        return ["it would be deleted"]
    if len(after) > _MAX_BYTES or not path.endswith((".yml", ".yaml")):
        return ["regreen cannot validate it"]
    new, problem = _load(after)
    if problem:
        return [problem]
    found = ["it would use a secret that it did not"] * bool(
        set(_SECRET.findall(after)) - set(_SECRET.findall(before or b""))
    )
    if _WORKFLOW.fullmatch(path):
        old, was_broken = _load(before or b"")
        found += _in_workflow(new)
        if not was_broken and _powers(old) != _powers(new):
            found.append("its triggers, permissions or environments would change")
    return found


def _load(content: bytes) -> tuple[Payload, str]:
    try:
        # Expanded, nested aliases could take for ever to compare.
        if sum(isinstance(each, yaml.AliasToken) for each in yaml.scan(content)) > 20:
            return Payload(None), "it has too many aliases to validate"
        return Payload(yaml.load(content, _Loader)), ""
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        return Payload(None), f"it is not valid YAML: {getattr(error, 'problem', 'it cannot be read')}"


def _powers(workflow: Payload) -> object:
    jobs = {
        (name, key): job[key]
        for name, job in workflow["jobs"].items()
        for key in ("permissions", "environment")
        if job[key].value is not None
    }
    return workflow["on"], workflow["permissions"], jobs


def _in_workflow(workflow: Payload) -> Iterator[str]:
    yield from _unknown_keys("the workflow", workflow)
    if not workflow["on"] or not workflow["jobs"].items():
        yield "a workflow needs `on` and `jobs`"
    for name, job in workflow["jobs"].items():
        yield from _unknown_keys("a job", job)
        if not job["uses"] and not (job["runs-on"] and list(job["steps"])):
            yield f"job {name} needs `runs-on` and `steps`, or `uses`"
        for needed in (job["needs"], *job["needs"]):
            if needed.text and not workflow["jobs"][needed.text]:
                yield f"job {name} needs {needed.text}, which does not exist"
        for step in job["steps"]:
            yield from _unknown_keys("a step", step)
            if bool(step["run"].text) == bool(step["uses"].text):
                yield f"each step of job {name} needs either `run` or `uses`"


def _unknown_keys(kind: str, part: Payload) -> Iterator[str]:
    for key, value in part.items():
        if key not in _KEYS[kind].split():
            yield f"{kind} cannot have the key {key}"
        if "}}" not in value.text.rpartition("${{")[2] and "${{" in value.text:
            yield f"an expression in {key} is not closed"
