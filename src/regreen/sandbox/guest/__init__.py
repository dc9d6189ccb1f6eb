"""The program that runs inside every sandbox. Its modules may use only Python 3.8's standard library."""

import marshal
from functools import lru_cache
from pathlib import Path

_LOAD = """
import marshal, sys
package = sys.modules["regreen.sandbox.guest"] = type(sys)("guest")
for name, code in {!r}:
    module = vars(package)[name] = sys.modules["regreen.sandbox.guest." + name] = type(sys)(name)
    exec(code if isinstance(code, str) else marshal.loads(code), vars(module))
module.main()
"""


@lru_cache
def program(*, for_this_python: bool = False) -> bytes:
    """As one script. This very interpreter can be given it compiled, and starts sooner."""
    modules = []
    for name in ("wire", "commands", "files", "main"):
        source = Path(__file__).with_name(f"{name}.py").read_text("utf-8")
        modules.append((name, marshal.dumps(compile(source, name, "exec")) if for_this_python else source))
    return _LOAD.format(modules).encode()
