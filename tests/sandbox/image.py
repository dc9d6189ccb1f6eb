"""A tiny container image from this machine's own files, and a podman that keeps to one folder."""

import io
import os
import re
import signal
import subprocess
import sys
import tarfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import require

IMAGE = "localhost/regreen-test"
_LIST_MODULES = """
import __future__, collections.abc, contextlib, ctypes, encodings.idna, json, queue, resource, select, shutil
import signal, socket, struct, sys, tarfile, threading
print(sys.executable)
for module in list(sys.modules.values()):
    print(getattr(module, "__file__", None) or "", getattr(module, "__cached__", None) or "")
"""


def _archive():
    busybox = require("busybox", "apt install busybox-static")
    python = "/usr/bin/python3" if Path("/usr/bin/python3").exists() else sys.executable
    python, *files = _output(os.path.realpath(python), "-I", "-S", "-c", _LIST_MODULES).split()
    programs = [python, busybox, *(file for file in files if file.endswith(".so"))]
    libraries = re.findall(
        r"(/\S+) \(0x", subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    )
    links = {f"bin/{name}": "/busybox" for name in _output(busybox, "--list").split()} | {
        "bin/python3": python
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        tar.add(busybox, "busybox")
        for file in filter(os.path.exists, {python, *files, *libraries}):
            tar.add(file)
        for name, target in links.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link)
    return archive.getvalue()


def _output(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@contextmanager
def private_podman(folder):
    """Yields the variables that choose it. A service of the image runs its variable MAIN."""
    require("podman", "apt install podman runc uidmap catatonit")
    (folder / "run").mkdir(mode=0o700)
    (folder / "registries.conf").touch()
    (folder / "storage.conf").write_text(
        f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"\n'
        f'rootless_storage_path = "{folder}/store"\n'
    )
    (folder / "containers.conf").write_text(
        '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]\n'
        f'[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\ntmp_dir = "{folder}/run/libpod"\n'
    )
    env = {
        "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf",
        "CONTAINERS_CONF": f"{folder}/containers.conf",
        "CONTAINERS_REGISTRIES_CONF": f"{folder}/registries.conf",
        "XDG_RUNTIME_DIR": f"{folder}/run",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        changes = ("--change", "ENV PATH=/bin", "--change", 'CMD ["/bin/sh", "-c", "eval $MAIN"]')
        _output("podman", "import", *changes, "-", IMAGE, input=_archive())
        try:
            yield {"REGREEN_SANDBOX": "podman", "REGREEN_SANDBOX_IMAGE": IMAGE}
        finally:
            _output("podman", "rmi", "--all", "--force")
            for holder in folder.glob("run/**/pause.pid"):
                with suppress(ProcessLookupError):
                    os.kill(int(holder.read_text()), signal.SIGKILL)


def containers():
    return _output("podman", "ps", "--all", "--format={{.Names}}").split()
