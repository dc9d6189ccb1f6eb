import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from tests.sandbox.samples import make_files, opened, said

pytestmark = pytest.mark.usefixtures("bubblewrap")
SAYS = "#!/bin/sh\necho {}\n"
PACKAGES = "lib/python{}.{}/site-packages".format(*sys.version_info)


def test_toolchains_in_a_closed_home_folder_work_and_nothing_else_of_it_shows(tmp_path):
    secrets = [".ssh/id", ".cargo/credentials.toml", ".nvm/versions/node/v20/etc/npmrc", ".local/lib/notes"]
    tools = {".pyenv/versions/3.9.1/bin/old": "pyenv", ".nvm/versions/node/v20/bin/nod": "nvm"}
    tools |= {".cargo/bin/rustup": "$(cat $RUSTUP_HOME/settings.toml)", ".local/pipx/t/bin/piped": "pipx"}
    home = make_files(
        tmp_path / "home",
        dict.fromkeys(secrets, "secret")
        | {name: SAYS.format(word) for name, word in tools.items()}
        | dict.fromkeys(("own", ".local/bin/deploy", "project/bin/x", "../data/bin/x"), SAYS.format("secret"))
        | dict.fromkeys((".pyenv/libexec/pyenv", ".pyenv/shims/old", ".local/pipx/t/pyvenv.cfg"), "")
        | {".nvm/versions/node/v20/include/node/h": "", ".rustup/settings.toml": "cargo"},
    )
    (home / ".local/bin/piped").symlink_to(home / ".local/pipx/t/bin/piped")
    (home / ".local/bin/key").symlink_to(home / ".ssh/id")
    shutil.copy("/bin/echo", home / ".local/bin/echo")
    home.chmod(0o700)
    folders = [".pyenv/shims", ".nvm/versions/node/v20/bin", ".cargo/bin", ".local/bin"]
    folders += [".", "..", ".ssh", "project", "project/bin", "../data", "../data/bin"]
    env = {
        "HOME": str(home),
        "PATH": ":".join([*(str(home / each) for each in folders), ".", os.environ["PATH"]]),
    }
    env |= {"RUSTUP_HOME": str(home / ".rustup"), "PYENV_VERSION": ""}
    with opened(tmp_path, {".python-version": "\ufeff3.9\r\n"}, env, checkout=home / "project") as box:
        words = said(box, f"old; nod; rustup; piped; {home}/.local/bin/echo compiled").split()
        assert words == ["pyenv", "nvm", "cargo", "pipx", "compiled"]
        assert box.run(f"grep -RIls secret {tmp_path}").output == ""
        assert box.run(f"touch {home}/.cargo/bin/new").exit_code


def test_a_checkouts_dependencies_are_lent_and_can_change_without_changing_it(tmp_path):
    checkout = make_files(tmp_path / "checkout", {"src/app.py": "print('theirs')", ".env": "secret"})
    venv.create(checkout / ".venv", symlinks=True)
    script = f"#!{checkout}/.venv/bin/python\nimport app, added\n"
    make_files(
        checkout / ".venv",
        {f"{PACKAGES}/app.pth": f"{checkout}/src", "bin/tool": script, "pip.conf": "secret"},
    )
    make_files(checkout, {"node_modules/left/index.js": "left"})
    (checkout / "stolen").symlink_to(make_files(tmp_path / "private", {"key": "secret"}))
    before = sorted(checkout.rglob("*"))
    env = {"PATH": f"{checkout}/.venv/bin:{os.environ['PATH']}"}
    lent = [".venv", "node_modules", "stolen"]
    with opened(tmp_path, {"src/app.py": "print('ours')"}, env, checkout=checkout, borrowed=lent) as box:
        said(box, f"echo 'print(1)' > .venv/{PACKAGES}/added.py; mkdir node_modules/.cache")
        assert said(box, "tool; cat node_modules/left/index.js").split() == ["ours", "1", "left"]
        assert box.run(f"grep -RIls secret . {tmp_path}").output == ""
        box.export(tmp_path / "out")
    assert sorted(checkout.rglob("*")) == before
    assert [path.name for path in Path(tmp_path / "out").iterdir()] == ["src"]


def test_one_sandbox_sees_nothing_of_another(tmp_path):
    with opened(tmp_path) as first:
        said(first, "touch mark /tmp/mark ~/mark; sleep 7773 &")
        plot = next((tmp_path / "data/sandboxes").iterdir())
        with opened(tmp_path, env={"PATH": f"{plot}/work:{os.environ['PATH']}"}) as second:
            assert (
                said(second, "find /tmp /srv -name mark; cat /proc/*/cmdline | grep -ac '777[3]' || true")
                == "0"
            )
