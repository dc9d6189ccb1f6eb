"""What only a job's log knows: the commit that it checked out, and the artifacts that it uploaded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

# Each starts with a literal, which keeps a search over the whole log as fast as `bytes.find`.
_CHECKOUT_START = re.compile(rb"Syncing repository: (\S+)")
_TESTED = re.compile(rb" log -1 --format='?%H'?\r?\n(?:\S+Z )?'?([0-9a-f]{40})\b")
_MERGE = re.compile(rb"HEAD is now at ([0-9a-f]{7,40}) Merge ([0-9a-f]{40}) into ([0-9a-f]{40})")
_PULL_REF = re.compile(rb"refs/remotes/pull/(\d{1,9})/(?:merge|head)")
_FETCHED = re.compile(rb"\+([0-9a-f]{40}):refs/remotes/pull/")
_UPLOAD = re.compile(rb"Artifact ID (?:is )?(\d{1,19})")
_CHECKOUT_BYTES = 16 << 20


@dataclass(frozen=True, slots=True)
class Checkout:
    sha: str
    base_sha: str | None = None
    pr: int | None = None


def find_checkout(log: BinaryIO, repository: str, head_sha: str) -> Checkout | None:
    """The checkout of the run's own commit or of its merge, else the first one of this repository.

    The commit counts before the name, since a job may check out several repositories, and ours may have
    been renamed since.
    """
    pieces = _CHECKOUT_START.split(log.read(_CHECKOUT_BYTES))
    ours = repository.lower().encode()
    by_name = None
    for name, text in zip([ours, *pieces[1::2]], pieces[::2], strict=True):
        tested = _TESTED.search(text)
        # What follows the checkout was printed by the code under test.
        text = text[: tested.start()] if tested else text
        merge, pull = _MERGE.search(text), _PULL_REF.search(text)
        if not (found := tested or _FETCHED.search(text)):
            continue
        is_merge = merge and merge[2].decode() == head_sha and found[1].startswith(merge[1])
        checkout = Checkout(
            sha=found[1].decode(),
            base_sha=merge[3].decode() if merge and is_merge else None,
            pr=int(pull[1]) if pull else None,
        )
        if is_merge or checkout.sha == head_sha:
            return checkout
        if name.lower() == ours:
            by_name = by_name or checkout
    return by_name


def find_uploads(log: BinaryIO) -> frozenset[str]:
    """The ids of artifacts. Versions of the upload action before the fourth do not print them."""
    return frozenset(found.decode() for block in _blocks(log) for found in _UPLOAD.findall(block))


def _blocks(log: BinaryIO) -> Iterator[bytes]:
    while block := log.read(1 << 20):
        yield block + log.readline(1 << 16)
