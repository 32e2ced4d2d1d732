"""The lists of every model in one block of memory of fixed size.

Lists are appended to a ring, and the oldest make way. A version's lists never change, so nothing is ever stale, and a
hit needs no bookkeeping. A list in constant use is fetched again once each time round the ring.
"""

import weakref
from collections import deque
from typing import NamedTuple

import numpy as np

from alsolike.jit import Float32s, Int32s, Int64s
from alsolike.ranking.lists import ABSENT, Lists

_ENTRY_BYTES = 8
_RECORD_ENTRIES = 64  # each insertion gives up this much of the ring, which pays for the record kept of it


class Fetched(NamedTuple):
    """Some items' lists, back to back."""

    items: Int32s
    neighbors: Int32s
    scores: Float32s


class _Insertion(NamedTuple):
    start: int
    size: int
    starts: "weakref.ref[Int64s]"  # of the model that it belongs to, which may be gone
    items: Int32s


class ListCache:
    """Used from the event loop's thread only."""

    def __init__(self, budget_bytes: int) -> None:
        # The system hands these pages out only once they are written.
        self._neighbors = np.empty(budget_bytes // _ENTRY_BYTES, np.int32)
        self._scores = np.empty(budget_bytes // _ENTRY_BYTES, np.float32)
        self._insertions: deque[_Insertion] = deque()
        self._end = 0  # counts on past the end of the ring, so that positions can be compared
        self.capacity = len(self._scores)

    @property
    def used_bytes(self) -> int:
        return min(self._end, self.capacity) * _ENTRY_BYTES

    def lists(self, lengths: Int32s) -> Lists:
        """A model's view of the cache, in which only its empty lists are present at first."""
        return Lists(np.where(lengths > 0, ABSENT, 0), lengths, self._neighbors, self._scores)

    def insert(self, lists: Lists, fetched: Fetched) -> None:
        """Add lists that together are smaller than the capacity."""
        size = len(fetched.scores)
        if self._end % self.capacity + size > self.capacity:
            self._end += -self._end % self.capacity
        start, position = self._end, self._end % self.capacity
        self._end += size + len(fetched.items) // 2 + _RECORD_ENTRIES
        while self._insertions and self._insertions[0].start < start + size - self.capacity:
            oldest = self._insertions.popleft()
            if (starts := oldest.starts()) is not None:
                offsets = starts[oldest.items] - oldest.start % self.capacity
                starts[oldest.items[(offsets >= 0) & (offsets < oldest.size)]] = ABSENT  # others have a newer copy
        self._neighbors[position : position + size] = fetched.neighbors
        self._scores[position : position + size] = fetched.scores
        lengths = lists.lengths[fetched.items]
        lists.starts[fetched.items] = np.cumsum(lengths, dtype=np.int64) - lengths + position
        self._insertions.append(_Insertion(start, size, weakref.ref(lists.starts), fetched.items.copy()))
