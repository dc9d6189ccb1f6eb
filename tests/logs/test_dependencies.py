"""Which installed versions a log shows."""

import pytest

from regreen.logs.dependencies import installed_in
from tests.support import github_log, open_log

SHA, DIGEST = "ab12" * 10, "sha256:" + "cd34" * 16
INSTALLS = {
    "Successfully installed Shop_Cart-0.6 zope.event-5.0": "pypi shop-cart 0.6, pypi zope-event 5.0",
    "Requirement already satisfied: idna<4,>=2 in ./lib (from requests->shop) (3.7)": "pypi idna 3.7",
    " + torch==2.4.0+cpu": "pypi torch 2.4.0+cpu",
    "  - Updating attrs (23.1.0 -> 24.2.0)": "pypi attrs 24.2.0",
    "  • Installing six (1.16.0)": "pypi six 1.16.0",
    "devDependencies:\n+ @types/node 22.1.0 (22.2.0 is available)": "npm @types/node 22.1.0",
    "+ zod@3.23.8": "npm zod 3.23.8",
    "├─ left-pad@1.3.0": "npm left-pad 1.3.0",
    "➤ YN0085: │ + ms@npm:2.1.3, @a/b@npm:1.0.0, and 3 more.": "npm @a/b 1.0.0, npm ms 2.1.3",
    "npm http fetch GET 200 https://registry.example/@a/b-c/-/b-c-1.0.0.tgz 9ms": "npm @a/b-c 1.0.0",
    "   Compiling serde_json v1.0.120": "cargo serde_json 1.0.120",
    "go: downloading example.com/money v1.2.0": "go example.com/money v1.2.0",
    "Using rake 13.2.1\nBundle complete! 1 Gemfile dependency": "gem rake 13.2.1",
    "Successfully installed rake-13.2.1\n1 gem installed": "gem rake 13.2.1",
    "Successfully installed Try-Tiny-0.31\n1 distribution installed": "cpan Try-Tiny 0.31",
    "  - Installing psr/log (v3.0.0): Extracting archive": "composer psr/log 3.0.0",
    "[INFO] Downloaded from central: https://registry.example/maven2/org/shop/cart/1.2/cart-1.2.jar (3 kB)": (
        "maven org.shop:cart 1.2"
    ),
    "  Installed Cart 1.2.3 from https://registry.example with content hash a=.": "nuget cart 1.2.3",
    "Setting up libpq5:amd64 (1:16.4-1) ...": "apt libpq5 1:16.4-1",
    "(2/9) Upgrading musl (1.2.4-r0 -> 1.2.5-r1)": "apk musl 1.2.5-r1",
    "  numpy        main/linux-64::numpy-2.0.1-py311h_0": "conda numpy 2.0.1",
    f"Digest: {DIGEST}\nStatus: Downloaded newer image for redis": f"image redis:latest {DIGEST}",
    f"Download action repository 'Actions/cache@v4' (SHA:{SHA})": f"action actions/cache {SHA}",
    f"Download immutable action package 'a/b@v4'\n\nSource commit SHA: {SHA}": f"action a/b {SHA}",
    "Image: ubuntu-24.04\nVersion: 20260301.1.0": "runner ubuntu-24.04 20260301.1.0",
    "Successfully set up CPython (3.12.4)": "toolchain python 3.12.4",
    "Found in cache @ /opt/hostedtoolcache/node/22.3.0/x64": "toolchain node 22.3.0",
    "go version go1.23.1 linux/amd64": "toolchain go 1.23.1",
}


def installed(text):
    with open_log(text + "\n") as log:
        return ", ".join(f"{each.ecosystem} {each.name} {each.version}" for each in installed_in(log))


@pytest.mark.parametrize("prefix", ["", "#7 1.234 ", "web-1  | "])
@pytest.mark.parametrize("output", INSTALLS)
def test_each_installer_is_understood_however_it_is_wrapped(output, prefix):
    assert installed("\n".join(prefix + line for line in output.split("\n"))) == INSTALLS[output]


def test_a_base_image_has_the_name_that_a_pull_gives_it():
    assert installed(f"#4 [web 1/3] FROM docker.io/library/node:22@{DIGEST}") == f"image node:22 {DIGEST}"


@pytest.mark.parametrize(
    "output",
    [
        "Collecting idna==3.6\n  Downloading idna-3.6-py3-none-any.whl (61 kB)",
        "  Found existing installation: idna 3.6\n    Successfully uninstalled idna-3.6",
        " - idna==3.6",
        "+ echo 1.2.3",
        "Using node 22.1.0",
        "   Compiling shop v0.1.0 (/home/runner/work/shop/shop)",
        "Downloaded from central: https://registry.example/maven2/org/shop/cart/1.1/cart-1.1.pom (3 kB)",
        "Image: shop\nVersion: 2",
    ],
)
def test_what_only_looks_like_an_install_is_left_out(output):
    assert installed(output) == ""


def test_a_replaced_version_gives_way_and_a_repeated_one_counts_once():
    old, new = "Requirement already satisfied: pip in ./lib (24.0)", "Successfully installed pip-25.1"

    assert installed(f"{old}\n  Successfully uninstalled pip-24.0\n{new}\n\n{new}") == "pypi pip 25.1"


def test_an_echoed_script_installs_nothing():
    assert installed(github_log(("cat <<END\nSuccessfully installed idna-3.7\nEND", "", 0))) == ""


def test_a_long_list_is_read_to_its_end():
    names = " ".join(f"package{number}-1.0" for number in range(900))

    assert installed(f"Successfully installed {names}").count("pypi") == 900
