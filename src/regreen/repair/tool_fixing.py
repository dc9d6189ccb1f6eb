"""The cheapest fix: the check's own tools, with its own options, told to mend.

To learn how the check calls them, however deep in make, npm or tox, it is run with a recorder in front of
each. What slips past those is read from the check's text.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from regreen.repair.fixers import LAUNCHERS, PROGRAMS, Mend, mend_for
from regreen.repair.seen import Seen
from regreen.repair.site import Site
from regreen.repair.unfolding import Call, calls_in
from regreen.sandbox.protocol import WORK

_ROUNDS = 8
"""A check that chains its tools shows one failure a round."""
_MOST_MENDS = 200
_SPY = "/tmp/regreen-spy"
_RECORD = f"""
case "$*" in {"|".join(f"*{each}*" for each in PROGRAMS)}) ;; *) exit;; esac
[ -e {_SPY}/calls ] && file=$(mktemp {_SPY}/call.XXXXXX) || exit
export -p >"$file.env"
printf '%s\\0' "$file.env" "$PWD" "$@" //end >"$file"
echo "$file" >>{_SPY}/calls
"""
_INSTALL = f"""
mkdir -p {_SPY}/bin
printf %s {shlex.quote(_RECORD)} >{_SPY}/record
shim() {{
  real=$(printf %s "$2" | sed "s/'/'\\\\\\\\''/g")
  printf '#!/bin/sh\\n/bin/sh {_SPY}/record %s "$@" </dev/null\\nexec %s "$@"\\n' "'$real'" "'$real'" >"$1"
  chmod +x "$1"
}}
find {WORK} "$HOME" -name .git -prune -o ! -type d \\( -name ruff -o -name black -o -name isort \\) -print |
while IFS= read -r tool; do
  if [ -e "${{tool%/*}}/../pyvenv.cfg" ] && mv "$tool" "$tool.real"; then shim "$tool" "$tool.real"; fi
done
for name in {" ".join((*PROGRAMS, *LAUNCHERS))}; do
  if tool=$(command -v "$name"); then shim "{_SPY}/bin/$name" "$tool"; fi
done
"""
_ECHOED = re.compile(
    r"(?m)^(?:\S+:? )?(?:commands\[\d+\](?: \S+)?>|run-test: commands\[\d+\] \|) (.{1,2000})$"
)


@dataclass(frozen=True, slots=True)
class Mended:
    tree: str
    tools: tuple[str, ...]
    last: Seen
    """The check, on that tree."""


def mend_with_tools(site: Site, first: Seen, rewritten: dict[str, bytes | None]) -> Mended:
    """`rewritten` is what the check's first run changed. The site is left unfit for anything else."""
    site.shell(_INSTALL)
    tree, seen, told = site.workspace.tree(), first, first.output
    unclaimed, tools = dict(rewritten), []
    for _ in range(_ROUNDS):
        # Staged, for a check that formats and then asks git whether anything changed.
        seen = site.check(f"git add --update 2>/dev/null || true; : >{_SPY}/calls; PATH={_SPY}/bin:$PATH")
        told += seen.output
        scripts = dict(_recorded(site))
        noticed = {mend.fixer for mend, _ in scripts}
        scripts |= {key: script for key, script in _written(site, seen) if key[0].fixer not in noticed}
        before = tree
        for (mend, _), script in list(scripts.items())[:_MOST_MENDS]:
            if not seen.passed:
                site.shell(script)
            unclaimed |= site.changes()
            its = [
                path for path, new in unclaimed.items() if new is not None and mend.fixer.mends(path, told)
            ]
            if (
                changed := site.workspace.tree_with(tree, {path: unclaimed.pop(path) for path in its})
            ) != tree:
                tree = changed
                tools.append(mend.fixer.name)
        if seen.passed or tree == before:
            break
    return Mended(tree, tuple(dict.fromkeys(tools)), seen)


_Scripts = Iterator[tuple[tuple[Mend, str], str]]
"""For each mend and directory, the script that does it."""


def _recorded(site: Site) -> _Scripts:
    calls = site.output_of(f"cat /dev/null $(cat {_SPY}/calls); rm {_SPY}/calls").decode(errors="replace")
    seen = set()
    for env, directory, arguments in re.findall("([^\0]*)\0([^\0]*)\0(.*?)\0//end\0", calls, re.DOTALL):
        words = arguments.split("\0")
        # A launcher and the tool that it starts are both recorded.
        if (mend := mend_for(words)) and (key := (mend.fixer, mend.arguments, directory)) not in seen:
            seen.add(key)
            commands = " || ".join(map(shlex.join, mend.commands()))
            script = f". {shlex.quote(env)}; cd {shlex.quote(directory)} && {{ {commands}; }}"
            yield (mend, directory), f"/bin/sh -c {shlex.quote(script)}"


def _written(site: Site, seen: Seen) -> _Scripts:
    directory = site.plan.check.directory
    echoed = [call for line in _ECHOED.findall(seen.output) for call in calls_in(line, directory)]
    for call in (*site.calls, *echoed):
        if not call.is_wrapper and (mend := mend_for(call.words)):
            commands = " || ".join(" ".join(map(_as_written, each)) for each in mend.commands())
            yield (mend, call.directory), f"{_near_programs(call, call in echoed)}; {commands}"


def _near_programs(call: Call, in_tox: bool) -> str:
    """What npm, tox or an `activate` would have put on PATH."""
    folders = ".tox/*/bin" if in_tox else "node_modules/.bin" + " .venv/bin venv/bin" * bool(call.source)
    has_it = f'[ -x "$each"/{shlex.quote(call.program)} ]'
    found = f"for each in {folders}; do if {has_it}; then PATH=$PWD/$each:$PATH; fi; done"
    return f"cd {shlex.quote(f'{WORK}/{call.directory}')}; {found}"


def _as_written(word: str) -> str:
    """Its quotes are lost: a simple pattern or variable is taken to be the shell's, any other the tool's."""
    return word if re.fullmatch(r"(?!.*\*\*)(?:[\w./=,:*-]|\$\w+|\$\{\w+\})+", word) else shlex.quote(word)
