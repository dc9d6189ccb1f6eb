"""An App whose tokens serve many tasks for a few minutes, so that none is minted for each request."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from regreen.providers.github.app import App

# Whoever takes a token may use it for 50 minutes, and it lasts an hour.
_FRESH_SECONDS = 9 * 60


@dataclass(eq=False)
class _Lease:
    token: str
    minted: ExitStack
    fresh_until: float
    users: set[object] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class KeepingApp(App):
    _leases: dict[_Lease, object] = field(default_factory=dict, repr=False)
    _minting: defaultdict[object, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def token(self, path: str, permissions: Mapping[str, str], *, or_fewer: bool = False) -> Iterator[str]:
        if permissions.get("contents") == "write":  # One that can push is never left lying about.
            with App.token(self, path, permissions, or_fewer=or_fewer) as token:
                yield token
            return
        key, user = (path, frozenset(permissions.items()), or_fewer), object()
        with self._lock:
            minting = self._minting[key]
        with minting:
            if (lease := self._join(key, user)) is None:
                minted = ExitStack()
                token = minted.enter_context(App.token(self, path, permissions, or_fewer=or_fewer))
                lease = _Lease(token, minted, time.time() + _FRESH_SECONDS, {user})
                with self._lock:
                    self._leases[lease] = key
        try:
            yield lease.token
        finally:
            lease.users.discard(user)

    def tidy(self, *, everything: bool = False) -> None:
        """Revoke the stale tokens that nobody uses."""
        with self._lock:
            for lease in self._leases if everything else ():
                lease.fresh_until = 0
            stale = [each for each in self._leases if each.fresh_until <= time.time() and not each.users]
            for lease in stale:
                del self._leases[lease]
        for lease in stale:
            lease.minted.close()

    def _join(self, key: object, user: object) -> _Lease | None:
        with self._lock:
            for lease, its_key in self._leases.items():
                if its_key == key and lease.fresh_until > time.time():
                    lease.users.add(user)
                    return lease
        return None
