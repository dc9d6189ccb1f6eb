"""Which of this machine's files a sandbox may read, so that the programs on PATH work in it."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from regreen.sandbox.layers import is_virtual_environment
from regreen.sandbox.protocol import Blueprint

_SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store")))
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_PREFIX = ("bin", "sbin", "lib", "lib64", "libexec", "include")
# A file that marks a toolchain's root, and the parts that it needs. None is for all of it.
_ROOTS: Mapping[str, tuple[str, ...] | None] = {
    "pyvenv.cfg": (*_PREFIX, "pyvenv.cfg", "share"),
    "libexec/pyenv": ("bin", "shims", "libexec", "plugins", "pyenv.d", "versions", "version"),
    "libexec/rbenv": ("bin", "shims", "libexec", "plugins", "rbenv.d", "versions", "version"),
    "bin/rustup": ("bin",),
    "conda-meta": (*_PREFIX, "share", "ssl"),
    "Cellar": (*_PREFIX, "Cellar", "opt", "share"),
    "pkg/tool": None,
    "lib/modules": None,
    "bin/m2.conf": ("bin", "boot", "lib", "conf/logging"),
    "include/node": _PREFIX,
    "lib/node_modules": _PREFIX,
    "lib/rustlib": _PREFIX,
    "lib/ruby": _PREFIX,
    "lib/gradle-launcher*": _PREFIX,
    "lib/python3*/os.py": _PREFIX,
}
_SETTINGS_WITH_SECRETS = ("pip.conf", "etc/npmrc", "lib/node_modules/npm/npmrc", ".condarc", ".env")
_SYSTEM_SECRETS = ("/usr/etc", "/usr/local/etc", "/usr/pip.conf", "/usr/local/pip.conf")
_PASSED_ON = ("JAVA_HOME", "GOROOT", "PYENV_ROOT", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN")


@dataclass(slots=True)
class View:
    shown: set[Path] = field(default_factory=set)
    links: dict[Path, Path] = field(default_factory=dict)
    masked: set[Path] = field(default_factory=set)
    """Covered up, because they lie inside something that is shown."""
    borrowed: dict[str, Path] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    identity: str = ""


def own_python() -> Path:
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def find(environment: Mapping[str, str], blueprint: Blueprint, data_folder: Path) -> View:
    """Of a home folder or the checkout, only what is known to be a toolchain is shown."""
    home = Path(environment.get("HOME") or Path.home()).resolve()
    checkout = blueprint.checkout and blueprint.checkout.resolve()
    finder = _Finder(home, [data_folder.resolve(), blueprint.tree.resolve()], checkout)
    finder.show_root(own_python().parent.parent, _PREFIX)
    folders = []
    on_path = map(Path, environment.get("PATH", os.defpath).split(os.pathsep))
    for entry in dict.fromkeys([*on_path, *blueprint.toolchains]):
        with suppress(OSError, RuntimeError):
            if entry.is_absolute() and finder.add_folder(entry):
                folders += [*_behind_pyenv(entry, environment, blueprint.tree), entry]
    for name in blueprint.borrowed if checkout else ():
        with suppress(OSError, RuntimeError):
            finder.borrow(name)
    env = {name: environment[name] for name in _PASSED_ON if name in environment}
    if any((folder / "rustup").exists() for folder in folders):
        rustup = Path(env.setdefault("RUSTUP_HOME", str(home / ".rustup")))
        finder.show_root(rustup, ("toolchains", "settings.toml", "update-hashes", "downloads", "tmp"))
    for name in ("JAVA_HOME", "GOROOT"):
        if name in env and not finder.add_folder(Path(env[name], "bin")):
            del env[name]
    folders = list(dict.fromkeys([*folders, Path("/usr/bin"), Path("/bin")]))
    view = finder.finish()
    view.env = env | {"PATH": os.pathsep.join(map(str, folders))}
    changing = [*folders, *view.borrowed.values(), *sorted(view.shown)]
    changing += [packages for path in sorted(view.shown) for packages in path.glob("python*/site-packages")]
    view.identity = repr([(str(path), path.stat().st_mtime_ns) for path in changing if path.exists()])
    return view


def _behind_pyenv(shims: Path, environment: Mapping[str, str], tree: Path) -> Iterator[Path]:
    """The chosen version's own programs: the shim for pip fails where it cannot write new shims."""
    if shims.name != "shims" or not (shims.parent / "libexec/pyenv").exists():
        return
    files = (tree / ".python-version", shims.parent / "version")
    chosen = [_words(file) for file in files if not file.is_symlink()]
    for version in (
        *environment.get("PYENV_VERSION", "").split(":"),
        *(w for words in chosen for w in words),
    ):
        for installed in sorted((shims.parent / "versions").glob("*"), reverse=True):
            if f"{installed.name}.".startswith(f"{version}."):
                yield installed / "bin"
                return


def _words(file: Path) -> list[str]:
    return file.read_text("utf-8-sig", "replace").split() if file.is_file() else []


def _within(path: Path, folders: Sequence[Path]) -> bool:
    return f"{path}/".startswith(tuple([f"{str(folder).rstrip('/')}/" for folder in folders]))


class _Finder:
    def __init__(self, home: Path, hidden: list[Path], checkout: Path | None) -> None:
        self._view = View()
        self._hidden = hidden
        self._checkout = [checkout] if checkout else []
        self._homes = [path for path in (home, Path("/home"), Path("/root")) if path != Path("/")]
        self._secrets = set(map(Path, _SYSTEM_SECRETS))
        self._roots: dict[Path, bool] = {}

    def add_folder(self, entry: Path) -> bool:
        """Show what the programs in a folder need. False if none of them may be used."""
        folder = entry.resolve()
        private = _within(folder, [*self._homes, *self._checkout])
        if _within(folder, self._hidden) or not folder.is_dir():
            return False
        if _within(folder, _SYSTEM) and not private:
            if _within(folder, [Path("/usr/local")]):
                self._follow_links(folder)
            return True
        if folder.name in _PROGRAM_FOLDERS and self._add_toolchain(folder.parent):
            self._follow_links(folder)
        elif _within(folder, self._checkout):
            return False
        elif folder.name == ".bin" and folder.parent.name == "node_modules":
            self._show(folder.parent)
        elif folder.name in _PROGRAM_FOLDERS and not private:
            self.show_root(folder.parent, (folder.name, *_PREFIX))
            self._follow_links(folder)
        elif not [program for program in folder.iterdir() if self._add_program(program, private)]:
            return False
        if entry != folder and ".." not in entry.parts:
            self._view.links[entry] = folder
        return True

    def borrow(self, name: str) -> None:
        folder = self._checkout[0] / name
        real = folder.resolve()
        if is_virtual_environment(real):
            self.add_folder(real / "bin")
        elif real == folder and real.is_dir():
            self._show(real)
        if {real, real / "bin"} & self._view.shown and ".." not in folder.parts and not name.startswith("/"):
            self._view.borrowed[name] = real

    def _add_program(self, program: Path, private: bool) -> bool:
        """A script in a home folder may hold a token, so only a compiled program is taken from there."""
        target = program.resolve()
        if not target.is_file() or not os.access(target, os.X_OK):
            return False
        if not self._add_owner(target):
            with suppress(OSError), target.open("rb") as file:
                private = private or _within(target, self._homes)
                if not _within(target, self._checkout) and (not private or file.read(4) == b"\x7fELF"):
                    self._show(target)
            if target not in self._view.shown:
                return False
        if target != program:
            self._view.links[program] = target
        return True

    def _follow_links(self, folder: Path) -> None:
        for entry in list(os.scandir(folder)):
            if entry.is_symlink():
                step = Path(os.path.normpath(folder / Path(entry).readlink()))
                if step.parent != folder:
                    with suppress(OSError, RuntimeError):
                        self._add_program(step, private=False)

    def _add_owner(self, program: Path) -> bool:
        if _within(program, _SYSTEM):
            return True
        return any(self._add_toolchain(root) for root in program.parents[1:6])

    def _add_toolchain(self, root: Path) -> bool:
        if root not in self._roots:
            marks = (
                mark for mark in _ROOTS if (any(root.glob(mark)) if "*" in mark else (root / mark).exists())
            )
            ruled_out = root in (*self._homes, *self._checkout, Path("/")) or _within(root, self._hidden)
            mark = None if ruled_out or root.name == ".local" else next(marks, None)
            self._roots[root] = mark is not None
            if mark:
                self.show_root(root, _ROOTS[mark])
        return self._roots[root]

    def show_root(self, root: Path, parts: tuple[str, ...] | None) -> None:
        self._secrets.update(root / name for name in _SETTINGS_WITH_SECRETS)
        for path in [root] if parts is None else [root / part for part in parts]:
            if path.is_symlink():
                self._view.links[path] = path.readlink()
            elif path.exists():
                self._show(path)

    def _show(self, path: Path) -> None:
        guarded = [*self._homes, *self._checkout, *self._hidden]
        if not _within(path, self._hidden) and not any(_within(other, [path]) for other in guarded):
            self._view.shown.add(path)

    def finish(self) -> View:
        view, guarded = self._view, [*self._homes, *self._checkout, *self._hidden]
        view.masked = {
            path
            for path in (*guarded, *self._secrets)
            if _within(path.parent, [*view.shown, *_SYSTEM]) and os.access(path, os.F_OK)
            if path == path.resolve()
        }

        mounted = tuple(f"{path}/" for path in (*view.shown, *view.links))

        def is_covered(path: Path) -> bool:
            in_system = _within(path, _SYSTEM) and not _within(path, [*view.masked])
            return in_system or str(path).startswith(mounted)

        shown = {path for path in view.shown if not is_covered(path)}
        view.links = {path: target for path, target in view.links.items() if not is_covered(path)}
        view.shown = shown
        return view
