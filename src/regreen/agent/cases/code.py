"""A code host that answers from a case, and the same while the case is being made."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, cast, get_type_hints

from pydantic import TypeAdapter, ValidationError

from regreen.agent.tools.checkout import Checkout
from regreen.agentfiles.sources import CheckoutFiles
from regreen.errors import RegreenError
from regreen.providers.protocol import CodeHost
from regreen.records.history import RepositoryInfo

_ABSENT = "That is not part of this frozen case."


def frozen_host(answers: dict[str, Any], source: CodeHost | Checkout | None = None) -> CodeHost:
    """With a source, what it is asked for is added to `answers`."""
    return cast(CodeHost, _Frozen(answers, source))


class _Frozen:
    def __init__(self, answers: dict[str, Any], source: CodeHost | Checkout | None) -> None:
        self._answers, self._source = answers, source

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._ask, method)

    def _ask(self, method: str, *arguments: Any) -> Any:
        key = " ".join([method, *(json.dumps(each) for each in arguments if each is not None)])
        form: TypeAdapter[Any] = TypeAdapter(get_type_hints(getattr(CodeHost, method))["return"])
        if self._source and key not in self._answers:
            found = self._fetch(method, arguments)
            is_file = isinstance(found, bytes)
            self._answers[key] = (
                found.decode(errors="replace") if is_file else form.dump_python(found, mode="json")
            )
        try:
            return form.validate_python(self._answers[key])
        except (KeyError, ValidationError):
            raise RegreenError(_ABSENT) from None

    def _fetch(self, method: str, arguments: tuple[Any, ...]) -> Any:
        source = self._source
        if isinstance(source, Checkout):
            if method == "repository":
                return RepositoryInfo("", "", default_branch="HEAD")
            if method == "file" and arguments[1] == "refs/heads/HEAD":
                return CheckoutFiles(source.root).read(arguments[0])
        if not hasattr(source, method):
            raise RegreenError(_ABSENT)
        return getattr(source, method)(*arguments)
