"""Live feedback and user deletion. Both are kept outside the versions, so they outlive retraining and rollback."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from numpy.typing import NDArray

from alsolike.store import histories
from alsolike.store.connection import Command
from alsolike.store.errors import DataLossError, StoreError
from alsolike.store.feedback_log import ARRIVAL, HEADER, TOMBSTONE, Event, Log, decode_log, encode_event, encode_user
from alsolike.store.keys import FEEDBACK_SHARDS, Dataset, user_hash
from alsolike.store.manifest import Manifest, read_manifest
from alsolike.store.pointer import read_pointer

MAX_LOG_BYTES = 16 << 20

# Times come from Redis, so that events sent through different replicas are ordered by one clock.
_STAMP = """
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local function stamp(kind) return struct.pack('<Bi8fi8H', kind, now, 0, 0, 0) end
"""
# Events dated before the user's deletion are not even stored.
_APPEND = f"""{_STAMP}
local user, events, size = ARGV[1], ARGV[2], redis.call('STRLEN', KEYS[1])
local kind, deleted_at = 0, 0
if size > 0 then kind, deleted_at = struct.unpack('<Bi8', redis.call('GETRANGE', KEYS[1], 0, 8)) end
if kind == {TOMBSTONE} then
  local kept, start = {{}}, 1
  while start < #events do
    local _, dated, _, _, length, text = struct.unpack('<Bi8fi8H', events, start)
    if dated < 0 or dated > deleted_at then kept[#kept + 1] = events:sub(start, text + length - 1) end
    start = text + length
  end
  events = table.concat(kept)
end
if #events == 0 then return 1 end
if size + #events > tonumber(ARGV[3]) then return 0 end
return redis.call('APPEND', KEYS[1], (size <= {HEADER.size} and user or '') .. stamp({ARRIVAL}) .. events)
"""
# Each script of a deletion removes something first, so that a full Redis lets it through.
_BURY = f"""{_STAMP}
redis.call('UNLINK', KEYS[1])
redis.call('SET', KEYS[1], stamp({TOMBSTONE}))
return now
"""
_LIST_DELETION = "redis.call('HDEL', KEYS[1], ARGV[1]) redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])"


class UserRecord(NamedTuple):
    """Each part is None where Redis has nothing on the user."""

    history: NDArray[Any] | None
    log: Log | None


def record_events(dataset: Dataset, events: Iterable[Event]) -> None:
    by_user: defaultdict[bytes, list[bytes]] = defaultdict(list)
    for event in events:
        by_user[event.user_id].append(encode_event(event))
    shards: defaultdict[int, list[bytes]] = defaultdict(list)
    appends: list[Command] = []
    for user_id, records in by_user.items():
        hashed = user_hash(user_id)
        shards[int(hashed[:2], 16) % FEEDBACK_SHARDS].append(hashed)
        appends.append(
            ("EVAL", _APPEND, 1, dataset.feedback(hashed), encode_user(user_id), b"".join(records), MAX_LOG_BYTES)
        )
    index: list[Command] = [("SADD", dataset.feedback_users(shard), *users) for shard, users in shards.items()]
    for user_id, size in zip(by_user, dataset.redis.write(index + appends)[len(index) :], strict=True):
        if not size:
            raise StoreError(
                f"the live feedback of the user {user_id.decode()[:100]!r} has reached its limit of "
                f"{MAX_LOG_BYTES >> 20} MiB; other users' events were recorded"
            )


def read_users(
    dataset: Dataset, manifest: Manifest, user_ids: Sequence[bytes], log_bytes: int = 0
) -> list[UserRecord | DataLossError]:
    """Each user's stored history and live feedback, in one round trip. `log_bytes` cuts the logs short."""
    commands: list[Command] = []
    for user_id in user_ids:
        log = ("GETRANGE", dataset.feedback(user_hash(user_id)), 0, log_bytes - 1)
        commands += histories.read_command(dataset, manifest, user_id), log
    replies = dataset.redis.run(commands)
    records: list[UserRecord | DataLossError] = []
    for stored, data in zip(replies[::2], replies[1::2], strict=True):
        try:
            records.append(UserRecord(histories.history_from(stored, manifest), decode_log(data) if data else None))
        except DataLossError as error:
            records.append(error)
    return records


def read_all_logs(dataset: Dataset) -> Iterator[Log]:
    """The log of every user with live events, once each."""
    with dataset.redis.client() as client:
        for shard in range(FEEDBACK_SHARDS):
            users = iter(set(client.sscan_iter(dataset.feedback_users(shard), count=1000)))
            while batch := list(islice(users, 200)):
                logs = map(
                    decode_log, filter(None, dataset.redis.run([("GET", dataset.feedback(user)) for user in batch]))
                )
                yield from (log for log in logs if len(log.kinds))


def read_deletions(dataset: Dataset) -> dict[bytes, int]:
    """When each deleted user was last deleted, in Unix microseconds, by `user_hash`."""
    with dataset.redis.client() as client:
        return {user: int(time) for user, time in client.hscan_iter(dataset.deleted_users, count=1000)}


def delete_user(dataset: Dataset, user_id: bytes) -> None:
    """Erase the user everywhere.

    The order matters to a trainer that is publishing. It looks for deletions after writing histories, so either it
    sees this one and erases the user itself, or its histories were already there to be erased below.
    """
    hashed = user_hash(user_id)
    deleted_at = dataset.redis.script(_BURY, [dataset.feedback(hashed)])
    dataset.redis.script(_LIST_DELETION, [dataset.deleted_users], hashed, deleted_at)
    pointer = read_pointer(dataset)
    for version in pointer.kept + pointer.partial:
        with suppress(DataLossError):  # without a manifest, the version has no histories yet or is being removed
            dataset.redis.run([histories.erase_command(dataset, read_manifest(dataset, version), user_id)])
