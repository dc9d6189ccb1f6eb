"""What a command line runs, as far as reading Makefiles, package scripts and shell scripts can tell."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

Reader = Callable[[str], bytes | None]

_DEEPEST = 5
_MOST_CALLS = 2000
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "time", "exec", "env", "command"}
_ASSIGNMENT = re.compile(r"\w+=")
_REDIRECTION = re.compile(r"(?<!\S)[\d&]?>>?&? ?[\w./$-]+")
_MAKE_VARIABLE = re.compile(r"^(?:export |override )?([\w.]+)\s*(:{0,2}|\?|\+)=[ \t]*(.*)$", re.MULTILINE)
_MAKE_RULE = re.compile(r"^([^\s:=#][^:=\n]*)::?(?!=)([^;\n]*);?(.*(?:\n(?:\t.*|#.*|(?=\n)))*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Call:
    """One simple command."""

    words: tuple[str, ...]
    directory: str
    source: str | None = None
    """The file that says it; None for the command line itself."""
    is_wrapper: bool = False
    """True when what it runs is listed after it."""

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    def __str__(self) -> str:
        return " ".join((self.program, *self.words[1:]))

    def path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.directory, name))


def unfold(script: str, directory: str, read: Reader) -> list[Call]:
    found: list[Call] = []
    visited: set[Call] = set()

    def visit(text: str, directory: str, source: str | None, depth: int) -> None:
        for call in calls_in(text, directory, source):
            if len(found) >= _MOST_CALLS:
                return
            is_new = depth < _DEEPEST and call not in visited
            visited.add(call)
            inner = list(_WRAPPERS.get(call.program, _shell_script)(call, read)) if is_new else []
            found.append(replace(call, is_wrapper=bool(inner)))
            for each in inner:
                visit(*each, depth + 1)

    visit(script, directory, None, 0)
    return found


def calls_in(script: str, directory: str = ".", source: str | None = None) -> Iterator[Call]:
    for line in script.replace("\\\n", " ").splitlines():
        for words in _simple_commands(line):
            while words and (words[0] in _KEYWORDS or _ASSIGNMENT.match(words[0])):
                words = words[1:]
            if words[:1] == ["cd"] and words[1:]:
                directory = directory if "$" in words[1] else Call((), directory).path(words[1])
            elif words and words[0] not in ("fi", "done", "}", "esac"):
                yield Call(tuple(words), directory, source)


def _simple_commands(line: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(_REDIRECTION.sub("", line[:4000]), posix=True, punctuation_chars=";&|()`")
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        tokens = line.split()
    words: list[str] = []
    for token in [*tokens, ";"]:
        if token and not token.strip(";&|()`"):
            yield words
            words = []
        else:
            words.append(token)
    for substituted in re.findall(r'"\$\(([^()]*)\)', line[:4000]):
        yield from _simple_commands(substituted)


_Inner = Iterator[tuple[str, str, str | None]]
"""Scripts, each with its directory and its file."""


def _text(read: Reader, path: str) -> str:
    content = None if path.startswith(("/", "..")) else read(path)
    return (content or b"")[:200_000].decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _split(call: Call, *flags: str) -> tuple[str | None, list[str]]:
    """The value of one option, and the words that are neither that nor any option."""
    value, rest = None, []
    words = iter(call.words[1:])
    for word in words:
        flag, equals, joined = word.partition("=")
        if flag in flags:
            value = joined if equals else next(words, None)
        elif not word.startswith("-"):
            rest.append(word)
    return value, rest


def _make(call: Call, read: Reader) -> _Inner:
    folder, words = _split(call, "-C", "--directory")
    call = replace(call, directory=call.path(folder or "."))
    named = _split(call, "-f", "--file")[0]
    paths = map(call.path, [named] if named else ["GNUmakefile", "makefile", "Makefile"])
    path, text = next(((path, text) for path in paths if (text := _text(read, path))), ("", ""))
    text = text.replace("\\\n", " ")
    variables = {"MAKE": "make"}
    for name, how, value in _MAKE_VARIABLE.findall(text):
        variables[name] = f"{variables.get(name, '')} {value}" if how == "+" else value
    for _ in range(3):
        text = re.sub(r"\$[({](\w+)[)}]", lambda use: variables.get(use[1], use[0])[:500], text)[:400_000]
    needs: dict[str, list[str]] = {}
    recipes: dict[str, str] = {}
    for targets, needed, recipe in _MAKE_RULE.findall(text):
        for target in targets.split():
            needs.setdefault(target, []).extend(needed.partition("#")[0].split())
            recipes[target] = recipe.strip() or recipes.get(target, "")
    goals = [word for word in words if word in needs] or [each for each in needs if each[0] != "."][:1]
    for goal in goals:
        goals += [each for each in needs[goal] if each in needs and each not in goals]
        for line in recipes[goal].split("\n"):
            command = line.strip().lstrip("@+").replace("$$", "$")
            yield f"{command[1:]} || true" if command.startswith("-") else command, call.directory, path


def _package_script(call: Call, read: Reader) -> _Inner:
    folder, words = _split(call, "--prefix", "-C", "--dir", "--cwd")
    path = posixpath.normpath(posixpath.join(call.path(folder or "."), "package.json"))
    words = words[1:] if words[:1] in (["run"], ["run-script"]) else words
    try:
        scripts = dict(json.loads(_text(read, path))["scripts"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return
    if call.program in ("npm", "yarn", "pnpm", "bun"):
        wanted = [f"{when}{name}" for name in words[:1] if name in scripts for when in ("pre", "", "post")]
    else:
        wanted = [name for word in words for name in scripts if _fits(name, word)]
    for name in wanted:
        if isinstance(scripts.get(name), str):
            yield scripts[name], posixpath.dirname(path) or ".", path


def _fits(name: str, pattern: str) -> bool:
    return name.startswith(pattern.rstrip("*")) if pattern.endswith("*") else name == pattern


def _shell(call: Call, read: Reader) -> _Inner:
    inline, words = _split(call, "-c", "-ec", "-lc")
    if inline:
        yield inline, call.directory, call.source
    for path in map(call.path, [] if inline else words[:2]):
        if text := _text(read, path):
            yield text, call.directory, path
            return


def _shell_script(call: Call, read: Reader) -> _Inner:
    path = call.path(call.words[0])
    text = _text(read, path) if "/" in call.words[0] else ""
    if re.match(r"#!.*\b(?:ba|z|da)?sh\b", text) or (text and path.endswith(".sh")):
        yield text, call.directory, path


_WRAPPERS: dict[str, Callable[[Call, Reader], _Inner]] = {
    "make": _make,
    **dict.fromkeys(("npm", "yarn", "pnpm", "bun", "run-s", "run-p", "npm-run-all"), _package_script),
    **dict.fromkeys(("sh", "bash", "zsh", "dash", "source", "."), _shell),
}
