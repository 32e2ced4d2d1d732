"""Parses replies to ZRANGE WITHSCORES in one compiled call.

An object for each member and score, and the GIL changing hands at each NumPy call, would cost more than Redis does.
"""

from typing import NamedTuple

import numpy as np

from alsolike.jit import Bytes, Float32s, Int32s, Int64s, borrowed, compiled, inlined, int64
from alsolike.store.listpack import flipped


class StoredLists(NamedTuple):
    """Adjacent lists, each best first. Entry n's id is `data[starts[n]:ends[n]]`."""

    data: Bytes
    starts: Int64s
    ends: Int64s
    scores: Float32s

    def ids(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]


@inlined
def _header(data: Bytes, position: int, kind: int) -> tuple[int, int]:
    """The size in a line such as `*200` or `$13`, or -1 for any other line, and where the next line starts."""
    if position >= len(data) or data[position] != kind:
        return -1, position
    size, position = 0, position + 1
    while position < len(data) and data[position] >= ord("0"):
        size, position = 10 * size + int64(data[position]) - ord("0"), position + 1
    return (size if 0 <= size <= len(data) - position - 2 else -1), position + 2


@inlined
def _number(data: Bytes, start: int, end: int) -> float:
    """A whole number as Redis prints it, such as -12 or 1.5e+9."""
    digits, decimals, exponent, part = 0, 0, 0, 0
    for position in range(np.uint64(start), np.uint64(end)):
        digit = int64(data[position]) - ord("0")
        if not 0 <= digit <= 9:
            part = 1 if data[position] == ord(".") else 2 if data[position] == ord("e") else part
        elif part == 2:
            exponent = 10 * exponent + digit
        else:
            digits, decimals = 10 * digits + digit, decimals + part
    return (-digits if data[start] == ord("-") else digits) * (10.0 ** (exponent - decimals) if part else 1.0)


@compiled
def parse_lists(replies: bytearray, lengths: Int32s, scale: float) -> tuple[int, StoredLists]:
    """How many of the lists came with their expected length, and, if all did, the lists."""
    owner, firsts, total = np.frombuffer(replies, np.uint8), np.empty(len(lengths), np.int64), 0
    for n, length in enumerate(lengths):
        firsts[n], total = total, total + length
    starts, ends, sorted_starts, sorted_ends = np.empty((4, total), np.int64)
    order, scores, data, position = np.empty(total, np.int32), np.empty(total, np.float32), borrowed(owner), int64(0)
    for n, length in enumerate(lengths):
        size, position = _header(data, position, ord("*"))
        whole = size == 2 * length
        for entry in range(firsts[n], firsts[n] + length * whole):
            id_size, start = _header(data, position, ord("$"))
            score_size, position = _header(data, start + id_size + 2, ord("$"))
            if id_size < 0 or score_size < 1:
                whole = False
                break
            order[entry], starts[entry], ends[entry] = entry, start, start + id_size
            scores[entry], position = _number(data, position, position + score_size) / scale, position + score_size + 2
        if not whole:
            return n, StoredLists(owner, starts, ends, scores)
    order, scores = flipped(firsts, lengths, order, scores)
    for n, place in enumerate(order):
        sorted_starts[n], sorted_ends[n] = starts[place], ends[place]
    return len(lengths), StoredLists(owner, sorted_starts, sorted_ends, scores)
