"""One user's ranking: the function behind every answer of the server and every figure of an evaluation."""

from typing import NamedTuple, Self

import numpy as np

from alsolike.jit import Float32s, Float64s, Int32s, helper, int64
from alsolike.ranking.lists import Lists
from alsolike.ranking.scoring import BLOCKED, NEIGHBORHOOD_SIZE, SUM, UNTOUCHED, Profile, Workspace, score
from alsolike.ranking.selection import Attributes, Filters, best_after, passes, precedes, take_place
from alsolike.ranking.weighting import DISLIKED


class Query(NamedTuple):
    """The answer starts behind (`after_score`, `after_item`), which is how a page follows the one before."""

    limit: int
    scoring: int = SUM
    neighborhood_size: int = NEIGHBORHOOD_SIZE
    allow_repeats: bool = False
    fill: bool = False
    after_score: float = np.inf
    after_item: int = -1


class Popularity(NamedTuple):
    """The items with a like, most liked first, and each one's likes as a share, below 1, of the most liked one's."""

    items: Int32s
    shares: Float64s

    @classmethod
    def of(cls, like_counts: Int32s) -> Self:
        items = np.argsort(-like_counts, kind="stable")[: np.count_nonzero(like_counts)].astype(np.int32)
        return cls(items, like_counts[items] / (like_counts.max(initial=0) + 1.0))


class Ranking(NamedTuple):
    """Best first. The entries from `scored` on are popular fill."""

    items: Int32s
    scores: Float64s
    scored: int


@helper
def _mark(sums: Float64s, profile: Profile, excluded: Int32s, allow_repeats: bool, mark: float) -> None:
    for n, item in enumerate(profile.items):
        if not allow_repeats or profile.ratings[n] == DISLIKED:
            sums[item] = mark
    for item in excluded:
        if item >= 0:
            sums[item] = mark


@helper
def _add_fill(
    reached: Int32s,
    scores: Float64s,
    popularity: Popularity,
    attributes: Attributes,
    filters: Filters,
    query: Query,
    sums: Float64s,
) -> tuple[Int32s, Float64s, float]:
    """The candidates with enough popular items added, and a score that all of those lie below and no other does.

    A filler's score falls with its popularity, so that the order of answers and the position of a page hold for it too.
    """
    floor = 0.0
    for n, item in enumerate(reached):
        if scores[n] > UNTOUCHED:
            floor, sums[item] = min(floor, scores[n]), BLOCKED
    # Under a cap there is no telling how many will find a place, and those of earlier pages use places up too.
    capped = filters.max_per_category > 0
    room = len(reached) + (len(popularity.items) if capped else query.limit)
    all_items, all_scores = np.empty(room, np.int32), np.empty(room)
    for n, item in enumerate(reached):
        all_items[n], all_scores[n] = item, scores[n]
    count = len(reached)
    for n, item in enumerate(popularity.items):
        if count == room:
            break
        filler = floor - 1 + popularity.shares[n]
        wanted = capped or precedes(query.after_score, query.after_item, filler, item)
        if wanted and sums[item] == UNTOUCHED and passes(attributes, filters, item):
            all_items[count], all_scores[count] = item, filler
            count += 1
    for item in reached:
        sums[item] = UNTOUCHED
    return all_items[:count], all_scores[:count], floor


@helper
def _select(
    items: Int32s, scores: Float64s, attributes: Attributes, filters: Filters, query: Query
) -> tuple[Int32s, Float64s]:
    """The page that the query asks for. A cap holds for the whole ranking, so it is counted from the top."""
    cap = filters.max_per_category
    if cap == 0:
        return best_after(items, scores, attributes, filters, query.after_score, query.after_item, query.limit)
    page_items, page_scores = np.empty(query.limit, np.int32), np.empty(query.limit)
    taken = np.zeros(attributes.category_count, np.int32)
    count, wanted, last_score, last_item = 0, query.limit, np.inf, int64(-1)
    while count < query.limit:
        wanted *= 4
        next_items, next_scores = best_after(items, scores, attributes, filters, last_score, last_item, wanted)
        for n in range(len(next_items)):
            last_score, last_item = next_scores[n], int64(next_items[n])
            if (
                count < query.limit
                and take_place(attributes, last_item, taken, cap)
                and precedes(query.after_score, query.after_item, last_score, last_item)
            ):
                page_items[count], page_scores[count] = last_item, last_score
                count += 1
        if len(next_items) < wanted:
            break
    return page_items[:count], page_scores[:count]


@helper
def rank(
    lists: Lists,
    totals: Float32s,
    popularity: Popularity,
    attributes: Attributes,
    profile: Profile,
    excluded: Int32s,
    filters: Filters,
    query: Query,
    workspace: Workspace,
) -> Ranking:
    """Rank the neighbours of a profile's likes. Every list that the scoring reads must be in `lists`."""
    sums = workspace.sums
    _mark(sums, profile, excluded, query.allow_repeats, BLOCKED)
    items, scores = score(lists, totals, profile, query.scoring, query.neighborhood_size, workspace)
    floor = -np.inf
    if query.fill:
        _mark(sums, profile, excluded, query.allow_repeats, BLOCKED)  # merging has cleared those that it met
        items, scores, floor = _add_fill(items, scores, popularity, attributes, filters, query, sums)
    items, scores = _select(items, scores, attributes, filters, query)
    _mark(sums, profile, excluded, query.allow_repeats, UNTOUCHED)
    scored = 0
    for value in scores:
        scored += value >= floor
    return Ranking(items, scores, scored)
