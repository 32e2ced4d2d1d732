"""The kernel: from each source item through its users to their other items.

Where a block is multiplied by itself, a pair's sums are the same from both sides. So the items with the most work, the
head, each visit only the ranks before their own. They get the rest of their neighbours as offers from later ranks.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alsolike.jit import Float64s, Int32s, Int64s, compiled, inlined
from alsolike.trainer.similarity.blocks import Block
from alsolike.trainer.similarity.instructions import LANES, add_moments, copy_lanes, fill_lanes, prefetch, uncounted
from alsolike.trainer.similarity.methods import METHODS, RATING_METHODS, WALK
from alsolike.trainer.similarity.pairs import Rules, collect, make_keys, snapped
from alsolike.trainer.similarity.selection import (
    BY_KEY,
    BY_SCORE,
    ITEM_BITS,
    WORST,
    Pools,
    keep_best,
    make_key,
    offer,
    split,
    with_slack,
)

USERS_AHEAD = 16
USERS_STREAMED_AHEAD = 2
DENSE_SHARE = 2  # a source whose work is over 1 in this many of the ranks takes them all as candidates


class Scratch(NamedTuple):
    """One thread's working space."""

    sums: Int64s  # zero between sources: a sum of products, or a row of `add_moments`
    head_totals: Int64s
    slots: NDArray[Any]  # 16 or 32 bits, by rank: where a listed candidate's sums are
    keys: Int64s  # of the current source's candidates; the next three arrays and `sums` run parallel to this one
    values: Float64s
    factors: Float64s
    shares: Int64s
    spare: Int64s


def new_scratch(item_count: int, most_work: int, head: int, rules: Rules) -> Scratch:
    """For sources with up to `most_work`."""
    # Narrow slots send a source with over 2^16 candidates through every rank, which is too slow in a huge catalogue.
    slots = np.empty(item_count, np.uint16 if item_count <= 2**20 else np.uint32)
    candidates = item_count if _is_dense(most_work, item_count, slots) else max(most_work, head)
    counting = rules.shrinkage or rules.min_overlap > 1 or METHODS[rules.method] in RATING_METHODS
    size = (candidates + 2 * rules.neighbors) // LANES * LANES + 5 * LANES
    memory = np.zeros((5 + (LANES if counting else 1)) * size + LANES, np.int64)  # in one piece, to get huge pages
    rows = memory[-memory.ctypes.data % 64 // 8 :][: len(memory) - LANES].reshape(-1, size)  # on cache lines
    sums = rows[5:].reshape(size, LANES) if counting else rows[5]
    keys, values, factors, shares, spare = rows[:5]
    floats = values.view(np.float64), factors.view(np.float64)
    return Scratch(sums, np.zeros(head, np.int64), slots, keys, *floats, shares, spare)


@inlined
def _is_dense(work: int, ranks: int, slots: NDArray[Any]) -> bool:
    return work > min(ranks // DENSE_SHARE, 1 << 8 * slots.itemsize)


@compiled
def measure_work(source: Block, target: Block, start: int, stop: int, work: Int64s) -> None:
    """For each source item, the number of entries of its users in the target block."""
    entries, offsets = source.item_entries, target.user_offsets
    for rank in range(start, stop):
        total = 0
        for entry in range(source.item_offsets[rank], source.item_offsets[rank + 1]):
            prefetch(offsets, entries[np.uint64(min(entry + 32, len(entries) - 1)), 0])
            user = np.uint32(entries[np.uint64(entry), 0])
            total += offsets[user + 1] - offsets[user]
        work[rank] = total


@uncounted
def find_neighbors(
    source: Block,
    target: Block,
    rules: Rules,
    start: int,
    stop: int,
    work: Int64s,
    pools: Pools,
    scratch: Scratch,
    batch: Int64s,
    totals: Int64s,
) -> None:
    """Put the best keys of each source rank in its row of `batch`, or in its pool if it is in the head.

    Each step is a short loop of its own, so that it either runs on vectors or keeps many cache misses in flight.
    """
    sums, _, slots, keys, values, factors, shares, spare = scratch
    head, k = len(pools.sizes), rules.neighbors
    for rank in range(start, stop):
        count = rank if rank < head else len(target.numbers)
        dense = _is_dense(work[rank], count, slots)
        if dense:
            _sum_by_rank(source, target, rank, rank < head, sums)
            for n in range(count):
                keys[n] = n
        else:
            count = _sum_listed(source, target, rank, rank < head, scratch)
        forward = source.source_factors[rank]
        collect(sums, keys, count, forward, target.neighbor_factors, rules, values, factors)
        itself = rank if rules.same_block else -1
        totals[rank] = make_keys(keys, count, itself, target.eligible, forward, values, factors, rules, shares)
        if head and rank < source.eligible:
            _offer_back(source, rank, count, dense, rules, pools, scratch)

        most = with_slack(k) if rank < head else batch.shape[1]
        count = _select(keys, count, most, target.numbers, rules, spare)
        if rank < head:
            bar = -WORST
            for n in range(count):
                shares[n], bar = rank, max(bar, keys[n])
            if count >= k:
                pools.bars[rank] = bar
            offer(pools, shares, keys, count, k, values.view(np.int64), spare)
        else:
            for n in range(most):
                batch[np.uint64(rank - start), n] = keys[n] if n < count else WORST


@inlined
def _select(keys: Int64s, count: int, most: int, numbers: Int32s, rules: Rules, spare: Int64s) -> int:
    """Keep the best keys, with item numbers in place of ranks. Those are looked up only once few candidates remain."""
    count = keep_best(keys, count, rules.neighbors, with_slack(rules.neighbors), BY_SCORE, spare)
    count = split(keys, 0, count, rules.worst_key, spare)
    for n in range(count):
        keys[n] = keys[n] & ~ITEM_BITS | numbers[np.uint32(keys[n])]
    return keep_best(keys, count, rules.neighbors, most, BY_KEY, spare)


@inlined
def _visit(source: Block, target: Block, entry: int, in_head: bool) -> tuple[int, int, int]:
    """The range of the target's entries to visit for one entry of a source item, and where that entry's weight is."""
    at = np.uint64(min(entry, len(source.item_entries) - 1))
    user, place = np.uint32(source.item_entries[at, 0]), source.item_entries[at, 1]
    first = target.user_offsets[user]
    return first, first + place if in_head else target.user_offsets[user + 1], source.user_offsets[user] + place


@inlined
def _announce(source: Block, target: Block, entry: int, in_head: bool, lines: int) -> None:
    """Users' entries are scattered over memory, so ask for them early, and for their offsets earlier still."""
    later = source.item_entries[np.uint64(min(entry + 2 * USERS_AHEAD, len(source.item_entries) - 1)), 0]
    prefetch(target.user_offsets, later)
    prefetch(target.user_offsets, later + 1)
    first, end, own = _visit(source, target, entry + USERS_AHEAD, in_head)
    prefetch(source.user_entries, own)
    for line in range(lines):
        prefetch(target.user_entries, min(first + LANES * line, end + LANES - 1))


@inlined
def _add(sums: Int64s, slot: np.uint32, weight: int, entry: int) -> None:
    if sums.ndim == 1:
        sums[slot] += weight * (entry >> 32)
    else:
        add_moments(sums, LANES * slot, weight, entry >> 32)


@inlined
def _sum_by_rank(source: Block, target: Block, rank: int, in_head: bool, sums: Int64s) -> None:
    """For a source that meets most items: every rank is a candidate, and its own slot."""
    entries = target.user_entries
    for entry in range(source.item_offsets[rank], source.item_offsets[rank + 1]):
        _announce(source, target, entry, in_head, 4)
        at, end, own = _visit(source, target, entry, in_head)
        weight = source.user_entries[np.uint64(own)] >> 32
        coming, coming_end, _ = _visit(source, target, entry + USERS_STREAMED_AHEAD, in_head)
        coming += 4 * LANES
        # Memory is the bottleneck: fetch a cache line of a coming user for each line that is used.
        while at + LANES <= end:
            prefetch(entries, min(coming, coming_end))
            for lane in range(LANES):
                _add(sums, np.uint32(entries[np.uint64(at + lane)]), weight, entries[np.uint64(at + lane)])
            at, coming = at + LANES, coming + LANES
        for line in range(coming, coming_end, LANES):
            prefetch(entries, line)
        for other in range(np.uint64(at), np.uint64(end)):
            _add(sums, np.uint32(entries[other]), weight, entries[other])


@inlined
def _sum_listed(source: Block, target: Block, rank: int, in_head: bool, scratch: Scratch) -> int:
    """For a source that meets few items: each entry met is a candidate, and an item's last one takes all its sums.

    The only table by rank is then `slots`, which is small enough to stay in the cache and never needs clearing.
    """
    sums, _, slots, keys, _, _, weights, _ = scratch
    count = 0
    for entry in range(source.item_offsets[rank], source.item_offsets[rank + 1]):
        _announce(source, target, entry, in_head, 10)
        first, end, own = _visit(source, target, entry, in_head)
        weight = source.user_entries[np.uint64(own)] >> 32
        for done in range(0, end - first, 2 * LANES):  # overshooting is cheaper than a loop of the exact length
            for vector in range(2):
                at = done + vector * LANES
                copy_lanes(target.user_entries, min(first + at, end), keys, count + at)  # past `end`, none is fetched
                fill_lanes(weights, count + at, weight)
        count += end - first
    for n in range(count):
        slots[np.uint32(keys[n])] = n
    for n in range(count):
        _add(sums, slots[np.uint32(keys[n])], weights[n], keys[n])
    return count


@inlined
def _offer_back(block: Block, rank: int, count: int, dense: bool, rules: Rules, pools: Pools, scratch: Scratch) -> None:
    """Tell the candidates that are in the head about the source."""
    _, head_totals, _, keys, values, factors, shares, spare = scratch
    head, number, backward = len(pools.sizes), block.numbers[rank], block.neighbor_factors[rank]
    places, passed = factors.view(np.int64), np.int64(0)
    if dense:
        count = min(count, head)
        for n in range(count):
            head_totals[n] += shares[n]
    for n in range(count):  # rank first, so that a split finds the head
        places[n] = (keys[n] & 0x7FFFFFFF) << 32 | n
    count = split(places, 0, count, (head << 32) - 1, spare)
    if not dense:
        for n in range(count):
            head_totals[np.uint64(places[n] >> 32)] += shares[np.uint32(places[n])]
    for n in range(count):
        other, place = np.uint64(places[n] >> 32), np.uint32(places[n])
        key = keys[place] & ~ITEM_BITS | number
        if rules.method == WALK:  # the one method whose score depends on the direction
            score = values[place] * (rules.scale * (block.source_factors[other] * backward))
            key = make_key(snapped(score, rules), number)
        places[np.uint64(passed)], shares[np.uint64(passed)] = other, key
        passed += key <= pools.bars[other]
    offer(pools, places, shares, int(passed), rules.neighbors, values.view(np.int64), spare)
