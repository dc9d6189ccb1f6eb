"""Each sandbox's folder on this machine. Its lock ends with its process, which marks it as dead."""

import fcntl
import logging
import os
import secrets
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regreen.sandbox.protocol import SandboxError


@contextmanager
def claim(home: Path, backend: str, dispose: Callable[[Path], None]) -> Iterator[Path]:
    """A new folder, named BACKEND-ID. `dispose` sees each folder before it is deleted, dead ones too."""
    root = home.absolute() / "sandboxes"
    plot = root / f"{backend}-{secrets.token_hex(6)}"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        root.mkdir(mode=0o700, exist_ok=True)
        sweep(home, dispose)
        # A sweep must not find the folder before it is locked.
        with _locked(root, fcntl.LOCK_SH):
            plot.mkdir(mode=0o700)
            lock = os.open(plot, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_EX)
    except OSError as error:
        raise SandboxError(f"Cannot use {root}: {error.strerror}. Set REGREEN_HOME to another.") from None
    try:
        yield plot
    finally:
        try:
            dispose(plot)
            delete(plot)
        except SandboxError as error:  # The folder stays for a later sweep, and the work's result stands.
            logging.getLogger(__name__).warning("warning: %s regreen will try again.", error)
        finally:
            os.close(lock)


def sweep(home: Path, dispose: Callable[[Path], None]) -> None:
    root = home / "sandboxes"
    if not root.is_dir():
        return
    with _locked(root, fcntl.LOCK_EX):
        plots = list(root.iterdir())
    for plot in plots:
        with suppress(OSError, SandboxError), _locked(plot, fcntl.LOCK_EX | fcntl.LOCK_NB):
            dispose(plot)
            delete(plot)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, how)
        yield
    finally:
        os.close(lock)


def delete(folder: Path) -> None:
    """Also what commands made read-only, as Go does its modules, or nested too deeply for Python."""
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], env={"PATH": os.defpath}, capture_output=True)
