"""A version's copy of what the files say each user did, in hashes of about 64 users."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alsolike.jit import Int64s
from alsolike.store.connection import Command
from alsolike.store.errors import DataLossError
from alsolike.store.keys import Dataset, history_bucket
from alsolike.store.manifest import HistoryLayout, Manifest

USERS_PER_BUCKET = 64
# Every bucket has this field, which no user's id can be. It tells a lost bucket from an unknown user.
_MARKER = b""


@cache
def entry_type(layout: HistoryLayout) -> np.dtype[Any]:
    """A history is these records back to back. Items are rows of the version's item table."""
    values = [("value", "<f4")] if layout.has_values else []
    times = [("time", "<i8")] if layout.has_times else []
    return np.dtype([("item", "<i4"), *values, *times])


def history_commands(
    dataset: Dataset,
    version: str,
    layout: HistoryLayout,
    user_ids: Sequence[bytes],
    spans: tuple[Int64s, Int64s],
    entries: NDArray[Any],
) -> Iterator[Command]:
    """Store `entries[spans[0][n]:spans[1][n]]` for each user n, and mark every bucket."""
    buckets = np.fromiter((history_bucket(user, layout.buckets) for user in user_ids), np.int64, len(user_ids))
    order = np.argsort(buckets)
    bounds = np.searchsorted(buckets[order], np.arange(layout.buckets + 1))
    starts, ends = (span[order] * entries.itemsize for span in spans)
    data = entries.view(np.uint8).data
    for bucket in range(layout.buckets):
        members = slice(bounds[bucket], bounds[bucket + 1])
        command: list[str | bytes] = ["HSET", dataset.histories(version, bucket), _MARKER, b""]
        for user, start, end in zip(
            order[members].tolist(), starts[members].tolist(), ends[members].tolist(), strict=True
        ):
            command += user_ids[user], data[start:end].tobytes()
        yield tuple(command)


def _key(dataset: Dataset, manifest: Manifest, user_id: bytes) -> bytes:
    return dataset.histories(manifest.version, history_bucket(user_id, manifest.histories.buckets))


def read_command(dataset: Dataset, manifest: Manifest, user_id: bytes) -> Command:
    return ("HMGET", _key(dataset, manifest, user_id), _MARKER, user_id)


def history_from(reply: Sequence[bytes | None], manifest: Manifest) -> NDArray[Any] | None:
    """The entries in a reply to `read_command`, or None for a user that the version lacks."""
    marker, data = reply
    if marker is None:
        raise DataLossError(f"histories of model {manifest.version} are gone from Redis; train again or roll back")
    return None if data is None else np.frombuffer(data, entry_type(manifest.histories))


def erase_command(dataset: Dataset, manifest: Manifest, user_id: bytes) -> Command:
    return ("HDEL", _key(dataset, manifest, user_id), user_id)
