"""What each tool prints. To add one, add a `Tool` to the module of its ecosystem."""

from regreen.logs.tools import (
    containers,
    dotnet,
    generic,
    go,
    infrastructure,
    javascript,
    javascript_tests,
    jvm,
    native,
    other_tests,
    others,
    php,
    python,
    ruby,
    rust,
)

# Where two rules of one role and strength match a line, the earlier wins: specific formats come first.
_MODULES = (
    python,
    javascript_tests,
    javascript,
    go,
    rust,
    jvm,
    dotnet,
    ruby,
    php,
    containers,
    other_tests,
    others,
    native,
)

TOOLS = tuple(tool for module in (*_MODULES, infrastructure, generic) for tool in module.TOOLS)
