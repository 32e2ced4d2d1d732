"""Scores the neighbours of a user's likes."""

from typing import NamedTuple, Self

import numpy as np

from alsolike.ranking.compiled import Float32s, Float64s, Int32s, helper, inlined
from alsolike.ranking.lists import ABSENT, Lists
from alsolike.ranking.weighting import DISLIKED

# The numbers are those of the `Scoring` enum in the gRPC contract.
SUM, NORMALIZED, NEIGHBORHOOD, WEIGHTED_AVERAGE = range(1, 5)
SCORINGS = {"sum": SUM, "normalized": NORMALIZED, "neighborhood": NEIGHBORHOOD, "weighted-average": WEIGHTED_AVERAGE}
NEIGHBORHOOD_SIZE = 9

UNTOUCHED = -np.inf
BLOCKED = np.nan  # adding to it leaves it as it is, so the merge loop needs no test for excluded items


class Profile(NamedTuple):
    """Every item that a user has met, distinct and ascending."""

    items: Int32s
    weights: Float32s  # positive for a like, otherwise 0
    ratings: Float32s  # what a prediction averages; SEEN or DISLIKED where there is no number


class Workspace(NamedTuple):
    """One thread's scratch arrays, an entry an item. Each use leaves them as `of` made them."""

    sums: Float64s
    places: Int32s

    @classmethod
    def of(cls, item_count: int) -> Self:
        return cls(np.full(item_count, UNTOUCHED), np.zeros(item_count, np.int32))


@helper
def neighborhood(lists: Lists, profile: Profile, size: int, places: Int32s) -> Int32s:
    """Each like and its `size` nearest, once each."""
    members = np.empty(min(len(profile.items) * (size + 1), len(places)), np.int32)
    count = 0
    for n, like in enumerate(profile.items):
        for rank in range(-1, min(size, lists.lengths[like]) if profile.weights[n] > 0 else -1):
            member = like if rank < 0 else lists.neighbors[lists.starts[like] + rank]
            if not places[member]:
                places[member] = 1
                members[count] = member
                count += 1
    for member in members[:count]:
        places[member] = 0
    return members[:count]


@helper
def absent_lists(lists: Lists, profile: Profile, scoring: int, size: int, places: Int32s) -> Int32s:
    """The items whose lists a ranking or its predictions would read, but `lists` does not hold.

    A neighbourhood is known only once the likes' lists are there, so it takes a second asking.
    """
    starts = lists.starts
    absent = np.empty(len(profile.items), np.int32)
    count = 0
    for n, item in enumerate(profile.items):
        absent[count] = item
        count += (starts[item] == ABSENT) & (profile.ratings[n] > DISLIKED)
    if count == 0 and scoring == NEIGHBORHOOD:
        absent = neighborhood(lists, profile, size, places)
        for item in absent:
            absent[count] = item
            count += starts[item] == ABSENT
    return absent[:count]


@helper
def merge(lists: Lists, profile: Profile, sums: Float64s) -> Int32s:
    """Add each like's list, times its weight, into `sums`. Returns the items reached, but for the BLOCKED ones."""
    starts, lengths, neighbors, scores = lists
    entries = 0
    for item in profile.items:
        entries += lengths[item]
    reached = np.empty(min(entries, len(sums)) + 1, np.int32)
    count = np.uint64(0)  # unsigned indices spare Numba's test for a negative one
    for n, like in enumerate(profile.items):
        weight = np.float64(profile.weights[n])
        if weight > 0:
            for entry in range(np.uint64(starts[like]), np.uint64(starts[like] + lengths[like])):
                # Whether an item is new is a coin toss, so this is written without a branch to mispredict.
                item = np.uint32(neighbors[entry])
                old = sums[item]
                new = old == UNTOUCHED
                reached[count] = item
                count += np.uint64(new)
                sums[item] = weight * scores[entry] + (0.0 if new else old)
    return reached[:count]


@helper
def links(
    lists: Lists, sources: Int32s, used: Float32s, targets: Int32s, places: Int32s
) -> tuple[Int32s, Int32s, Float32s]:
    """The stored pairs from `sources` to `targets`: positions in each, and similarities.

    A source takes part where its entry in `used` is a finite number.
    """
    room = 0
    for source in sources:
        room += min(lists.lengths[source], len(targets))
    from_source, to_target = np.empty(room, np.int32), np.empty(room, np.int32)
    similarities = np.empty(room, np.float32)
    for n, target in enumerate(targets):
        places[target] = n + 1
    count = 0
    for n, source in enumerate(sources):
        if np.isfinite(used[n]):
            for entry in range(lists.starts[source], lists.starts[source] + lists.lengths[source]):
                place = places[lists.neighbors[entry]]
                if place:
                    from_source[count], to_target[count], similarities[count] = n, place - 1, lists.scores[entry]
                    count += 1
    for target in targets:
        places[target] = 0
    return from_source[:count], to_target[:count], similarities[:count]


@helper
def predict(lists: Lists, profile: Profile, targets: Int32s, places: Int32s) -> Float64s:
    """For each distinct target, the user's ratings averaged by positive similarity; NaN where none reaches it."""
    from_source, to_target, similarities = links(lists, profile.items, profile.ratings, targets, places)
    predictions, totals = np.zeros(len(targets)), np.zeros(len(targets))
    for n, similarity in enumerate(similarities):
        if similarity > 0:
            predictions[to_target[n]] += np.float64(similarity) * profile.ratings[from_source[n]]
            totals[to_target[n]] += similarity
    for n in range(len(targets)):
        predictions[n] /= totals[n]
    return predictions


@inlined
def _length(weights: Float32s) -> float:
    squares = 0.0
    for weight in weights:
        squares += np.float64(weight) * weight
    return float(np.sqrt(squares))


@helper
def _totals_within(lists: Lists, members: Int32s, reached: Int32s, places: Int32s) -> Float64s:
    """For each item reached, 1 plus its positive similarities to `members`; NaN where it is no member itself."""
    totals = np.full(len(reached), np.nan)
    for member in members:
        places[member] = 1
    for n, item in enumerate(reached):
        if places[item]:
            totals[n] = 1.0
            for entry in range(lists.starts[item], lists.starts[item] + lists.lengths[item]):
                totals[n] += places[lists.neighbors[entry]] * max(lists.scores[entry], 0.0)
    for member in members:
        places[member] = 0
    return totals


@helper
def score(
    lists: Lists, totals: Float32s, profile: Profile, scoring: int, size: int, reached: Int32s, workspace: Workspace
) -> Float64s:
    """The score of each item that `merge` reached; NaN for one that this scoring does not rank."""
    sums, places = workspace
    if scoring == WEIGHTED_AVERAGE:
        return predict(lists, profile, reached, places)
    scores = np.empty(len(reached))
    for n in range(len(reached)):
        scores[n] = sums[np.uint32(reached[n])]
    if scoring == NORMALIZED:
        length = _length(profile.weights)
        for n in range(len(reached)):
            scores[n] /= length * totals[reached[n]]
    elif scoring == NEIGHBORHOOD:
        length = _length(profile.weights)
        for n, total in enumerate(_totals_within(lists, neighborhood(lists, profile, size, places), reached, places)):
            scores[n] /= length * total
    return scores
