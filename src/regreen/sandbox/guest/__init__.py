"""The program that runs inside every sandbox. Its modules may use only Python 3.8's standard library."""

from functools import cache
from pathlib import Path

_LOAD = """
import sys
package = sys.modules["regreen.sandbox.guest"] = type(sys)("guest")
for name, source in {!r}:
    module = vars(package)[name] = sys.modules["regreen.sandbox.guest." + name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
module.main()
"""


@cache
def program() -> bytes:
    here = Path(__file__).parent
    names = ("wire", "commands", "files", "main")
    return _LOAD.format([(name, (here / f"{name}.py").read_text("utf-8")) for name in names]).encode()
