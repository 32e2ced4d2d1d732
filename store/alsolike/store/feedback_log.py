"""The format of one user's live feedback: records back to back in one string, in order of arrival.

Appending is atomic and reading is one GET. A retry appends its events again, and readers skip ids they have met.
"""

import hashlib
import struct
from typing import NamedTuple

import numpy as np

from alsolike.jit import Bytes, Float32s, Int32s, Int64s, compiled, inlined, int64

# A record is a kind, a time in Unix microseconds, a value, an event id, and the length of the text that follows.
HEADER = struct.Struct("<BqfqH")
_HEADER_BYTES = HEADER.size
# Kinds below these are events, and their text is the item's id.
USER = 253  # its text is the user's id
ARRIVAL = 254  # its time stands in for that of the following events that have none
TOMBSTONE = 255  # only ever the first record

NEVER = -(2**63)


class Event(NamedTuple):
    user_id: bytes
    item_id: bytes
    kind: int
    value: float
    identity: bytes  # the same on a retry, and different for the user's other events on this item
    time: int | None  # Unix microseconds; None for the moment of arrival


class Log(NamedTuple):
    """Event n's item id is `data[item_starts[n]:item_ends[n]]`."""

    data: Bytes
    item_starts: Int64s
    item_ends: Int64s
    kinds: Int32s
    values: Float32s
    times: Int64s
    moments: Int64s  # the time or the arrival, whichever is earlier: a clock that runs fast cannot reorder these
    ids: Int64s
    user_id: Bytes  # empty where the log is only a tombstone
    deleted_at: int  # Unix microseconds, or NEVER


def encode_user(user_id: bytes) -> bytes:
    return HEADER.pack(USER, 0, 0, 0, len(user_id)) + user_id


def encode_event(event: Event) -> bytes:
    digest = hashlib.blake2b(event.item_id + b"\xff" + event.identity, digest_size=8).digest()
    event_id, time = int.from_bytes(digest, signed=True), NEVER if event.time is None else event.time
    return HEADER.pack(event.kind, time, event.value, event_id, len(event.item_id)) + event.item_id


def decode_log(log: bytes) -> Log:
    return _decode(np.frombuffer(bytearray(log), np.uint8))


@inlined
def _number(data: Bytes, position: int, width: int) -> int:
    number = 0
    for byte in range(width):
        number |= int64(data[position + byte]) << (8 * byte)
    return number


@compiled
def _decode(data: Bytes) -> Log:
    starts, ends, times, moments, ids = np.empty((5, len(data) // _HEADER_BYTES), np.int64)
    kinds, value_bits = np.empty((2, len(starts)), np.int32)
    user_id, arrival, deleted_at = data[:0], NEVER, NEVER
    position = n = 0
    while position + _HEADER_BYTES <= len(data):
        kind, time, start = data[position], _number(data, position + 1, 8), position + _HEADER_BYTES
        end = min(start + _number(data, position + 21, 2), len(data))
        if kind == USER:
            user_id = data[start:end]
        elif kind == ARRIVAL:
            arrival = max(time, arrival, deleted_at + 1)  # arrival keeps its order even if Redis's clock steps back
        elif kind == TOMBSTONE:
            deleted_at = time
        else:
            starts[n], ends[n], kinds[n], times[n] = start, end, kind, arrival if time == NEVER else time
            value_bits[n], ids[n] = _number(data, position + 9, 4), _number(data, position + 13, 8)
            moments[n] = min(times[n], arrival)
            n += 1
        position = end
    values = value_bits[:n].view(np.float32)
    return Log(data, starts[:n], ends[:n], kinds[:n], values, times[:n], moments[:n], ids[:n], user_id, deleted_at)
