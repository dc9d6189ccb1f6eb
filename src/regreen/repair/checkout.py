"""A user's folder, as it is now, as a workspace. Nothing there is written, and none of its code runs.

Git is asked only for names and object ids. Whatever reads a file's content (`status`, `diff`, `add`) would
run the repository's filters.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from regreen.errors import RegreenError
from regreen.repair.git import Git, GitError, names_in, run_git
from regreen.repair.workspace import SUBMODULE, Workspace

MOST_FILES = 200_000
MOST_BYTES = 2 << 30
_ENVIRONMENTS = ("node_modules", ".tox", ".nox")
_CACHES = ("__pycache__", ".ruff_cache", ".mypy_cache", ".pytest_cache")


@contextmanager
def checkout(folder: Path) -> Iterator[tuple[Workspace, str]]:
    """Also gives the folder's path from the repository's root, which is where a patch's paths start."""
    folder = _usable(folder)
    root = root_of(folder)
    with TemporaryDirectory(prefix="regreen-") as private:
        git = Git.create(Path(private), _ask(root, "rev-parse", "--show-object-format") or "sha1")
        # A folder that its repository ignores, or in a repository of dotfiles, is a project by itself.
        is_apart = root != folder and (_holds_home(root) or bool(_ask(folder, "check-ignore", ".")))
        top = folder if is_apart else root
        paths = [(top / name).relative_to(root).as_posix() for name in _listed(git, top)]
        borrowed = _environments(root, [*paths, (folder / "_").relative_to(root).as_posix()])
        inside = tuple(f"{each}/" for each in borrowed)
        paths = [path for path in paths if path not in borrowed and not path.startswith(inside)]
        tree = _snapshot(git, root, paths)
        yield Workspace(git, tree, root, borrowed), folder.relative_to(root).as_posix()


def before_own_changes(now: Workspace) -> Workspace:
    """The same checkout without what is uncommitted."""
    root = now.origin
    assert root
    if not (objects := _ask(root, "rev-parse", "--git-path", "objects")):
        raise RegreenError(
            f"{root} is not a git checkout, so it has no changes. Give a diff with --patch FILE."
        )
    (now.git.folder / "objects/info/alternates").write_bytes(os.fsencode(root / objects) + b"\n")
    head = _ask(root, "rev-parse", "--verify", "HEAD^{tree}") or now.git.text("mktree")
    fields = names_in(now.git.run("diff-tree", "-r", "-z", head, now.base))
    changes = {path: facts[1:].split() for facts, path in zip(fields[::2], fields[1::2], strict=True)}
    modules = tuple(f"{path}/" for path, facts in changes.items() if facts[0] == SUBMODULE)
    # These differ from HEAD with no one's doing: left out by a sparse checkout, or stored by LFS.
    sparse = {name[2:] for name in names_in(run_git("ls-files", "-tz", cwd=root)) if name[0] == "S"}
    stored = names_in(run_git("ls-files", "-z", "--", ":(attr:filter=lfs)", cwd=root))
    apart = (*modules, *(f"{each}/" for each in now.borrowed))
    entries = [
        f"{facts[0]} {facts[2]}\t{path}"
        for path, facts in changes.items()
        if path not in sparse and path not in stored and not f"{path}/".startswith(apart)
    ]
    return replace(now, base=now.tree_with_entries(now.base, entries))


def apply_to_checkout(workspace: Workspace, patch: str) -> None:
    """All or nothing: it fails if the lines have changed meanwhile."""
    root = workspace.origin
    assert root
    paths = (root / each for each in workspace.changed(workspace.tree(patch)))
    # Git writes each file anew, and would make a private one readable.
    modes = {path: path.stat().st_mode for path in paths if path.exists()}
    try:
        workspace.git.run("apply", "--whitespace=nowarn", stdin=patch.encode(), work_tree=root)
    except GitError as error:
        raise RegreenError(f"The patch was not applied. Have the files changed meanwhile?\n{error}") from None
    for path in filter(Path.exists, modes):
        path.chmod(modes[path])


def root_of(folder: Path) -> Path:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def _usable(folder: Path) -> Path:
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        raise RegreenError(f"{folder} is not a folder. Name the project's folder, or run this inside it.")
    if _holds_home(folder):
        raise RegreenError(
            f"{folder} holds your home folder, which no sandbox may see. Name a project's folder."
        )
    return folder


def _holds_home(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder)


def _ask(folder: Path, *question: str) -> str:
    try:
        return os.fsdecode(run_git(*question, cwd=folder)).removesuffix("\n")
    except GitError:
        return ""


def _listed(git: Git, top: Path) -> Iterator[str]:
    """Tracked files, and untracked ones that are not ignored; those of submodules too."""
    others = ("ls-files", "-z", "--others", "--exclude-standard", *(f"--exclude={each}/" for each in _CACHES))
    listing = None
    if (top / ".git").exists():
        with suppress(GitError):
            listing = run_git(*others, "--cached", cwd=top)
    for name in dict.fromkeys(names_in(git.run(*others, work_tree=top) if listing is None else listing)):
        inner = top / name
        if os.path.isdir(inner) and not inner.is_symlink():  # noqa: PTH112 (Path's raises when denied)
            yield from (f"{name.rstrip('/')}/{each}" for each in _listed(git, inner))
        else:
            yield name


def _environments(root: Path, paths: list[str]) -> tuple[str, ...]:
    folders = {PurePosixPath(path).parent for path in paths}
    found: list[str] = []
    for folder in sorted({parent for each in folders for parent in (each, *each.parents)}):
        if not any(map(folder.is_relative_to, found)) and (root / folder).resolve() == root / folder:
            with suppress(OSError):
                found += [
                    str(folder / each.name) for each in (root / folder).iterdir() if _is_environment(each)
                ]
    return tuple(sorted(found))


def _is_environment(path: Path) -> bool:
    with suppress(OSError):
        marked = (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()
        return path.is_dir() and (marked or path.name in _ENVIRONMENTS)
    return False


def _snapshot(git: Git, root: Path, paths: list[str]) -> str:
    advice = "Put what the check does not need in .gitignore."
    if len(paths) > MOST_FILES:
        raise RegreenError(f"{root} has more than {MOST_FILES:,} files. {advice}")
    real = {each for each in {(root / path).parent for path in paths} if each.resolve() == each}
    sizes = {}
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            facts = (root / path).lstat()
            if (root / path).parent in real and stat.S_IFMT(facts.st_mode) in (stat.S_IFREG, stat.S_IFLNK):
                sizes[path] = facts.st_size
    if sum(sizes.values()) > MOST_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise RegreenError(
            f"{root} holds more than {MOST_BYTES >> 30} GB, most of all in {largest}. {advice}"
        )
    with Workspace(git, "").index(None) as env:
        listing = b"".join(os.fsencode(path) + b"\0" for path in sizes)
        git.run("update-index", "--add", "-z", "--stdin", stdin=listing, env=env, work_tree=root)
        return git.text("write-tree", env=env)
