"""Neighbour lists in flat arrays."""

from typing import NamedTuple

from alsolike.jit import Float32s, Int32s, Int64s

ABSENT = -1


class Lists(NamedTuple):
    """Item `i`'s neighbours are `neighbors[starts[i]:starts[i] + lengths[i]]`, best first.

    Items are numbered in ascending order of their ids' bytes, so "ties by id" means "ties by number". Lists need not
    be adjacent or in item order. In a server's cache, a list that has not been fetched starts at ABSENT.
    """

    starts: Int64s
    lengths: Int32s
    neighbors: Int32s
    scores: Float32s
