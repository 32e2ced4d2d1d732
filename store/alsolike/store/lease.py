"""Lets one trainer at a time work on a dataset."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from alsolike.store.errors import StoreError
from alsolike.store.keys import Dataset

LEASE_MILLISECONDS = 10_000
_RENEW_SECONDS = 1.0

# Takes a free lease or renews its own, and otherwise returns the holder's time left. A trainer that stalled past its
# lease may take it again: had another used the gap, its version would be gone or the live one changed, and the switch
# checks both. The DEL lets this work on a full Redis, which only the lease's holder can clear.
_TAKE = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return redis.call('PTTL', KEYS[1]) end
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


def take(dataset: Dataset, holder: str) -> int | None:
    """Take or renew the lease. If another trainer has it, returns the milliseconds that it has left."""
    left: int | None = dataset.redis.script(_TAKE, [dataset.lease], holder, LEASE_MILLISECONDS)
    return left


def _acquire(dataset: Dataset, holder: str) -> None:
    """Wait out a lease that is running down, as a killed trainer's does. One that gets renewed is in use."""
    before = LEASE_MILLISECONDS
    while (left := take(dataset, holder)) is not None:
        if not 0 <= left <= before:
            raise StoreError(f"another trainer is working on the dataset {dataset.name!r}; try again when it has ended")
        before = left
        time.sleep(0.2)


@contextmanager
def hold_lease(dataset: Dataset) -> Iterator[str]:
    """Yields the token that proves the lease is ours."""
    holder = secrets.token_hex(16)
    _acquire(dataset, holder)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(_RENEW_SECONDS):
            with suppress(StoreError):  # the switch finds out whether the lease survived
                take(dataset, holder)

    renewer = threading.Thread(target=renew, name="lease", daemon=True)
    renewer.start()
    try:
        yield holder
    finally:
        done.set()
        renewer.join()
        with suppress(StoreError):  # it expires by itself
            dataset.redis.script(_RELEASE, [dataset.lease], holder)
