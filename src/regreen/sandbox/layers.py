"""Writable folders that stand for read-only ones, so that installers and caches work without a copy."""

import os
from pathlib import Path

_MOST_SCRIPT = 1 << 16


def is_virtual_environment(folder: Path) -> bool:
    return os.access(folder / "pyvenv.cfg", os.R_OK) and (folder / "bin").is_dir()


def lay_over(source: Path, layer: Path, seen_at: str) -> None:
    """Make the folder `layer`, which the sandbox will see at `seen_at`."""
    layer.mkdir(parents=True)
    if is_virtual_environment(source):
        _environment(source, layer, seen_at)
    else:
        for entry in source.iterdir():
            if not (entry.name in (".cache", ".tmp") or entry.name.startswith(".vite")):
                (layer / entry.name).symlink_to(entry)


def _environment(source: Path, layer: Path, seen_at: str) -> None:
    """An empty virtual environment that imports from the real one, with that one's programs."""
    (layer / "pyvenv.cfg").write_bytes(_small_file(source / "pyvenv.cfg"))
    for packages in source.glob("lib/*/site-packages"):
        own = layer / packages.relative_to(source)
        own.mkdir(parents=True)
        (own / "regreen-layer.pth").write_text(f"import site; site.addsitedir({str(packages)!a})\n")
    (layer / "lib64").symlink_to("lib")
    (layer / "bin").mkdir()
    for program in (source / "bin").iterdir():
        text, copy = _small_file(program), layer / "bin" / program.name
        if bytes(source) in text and b"\0" not in text:
            copy.write_bytes(text.replace(bytes(source), seen_at.encode()))
            copy.chmod(0o755)
        else:
            copy.symlink_to(os.path.realpath(program))


def _small_file(path: Path) -> bytes:
    """Empty for a link, which could lead to a file that the sandbox may not see."""
    is_small = not path.is_symlink() and path.is_file() and path.stat().st_size < _MOST_SCRIPT
    return path.read_bytes() if is_small else b""
