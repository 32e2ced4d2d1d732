"""Joins what a user did according to the files, live feedback and the request into one profile."""

from typing import NamedTuple

import numpy as np

from alsolike.jit import Flags, Float32s, Int32s, Int64s, compiled, float64, helper, inlined, int64
from alsolike.ranking.scoring import Profile
from alsolike.ranking.weighting import COUNTS, DISLIKED, LIKES, NO_TIME, RATINGS, SEEN, Weighting, weigh

# The numbers are those of the `FeedbackKind` enum in the gRPC contract, and are stored in Redis.
LIKE, COUNT, RATING, DISLIKE, SEE, REMOVE = range(1, 7)

MICROSECONDS = 1_000_000
END_OF_TIME = 2**63 - 1
_DAY = 86_400
_LARGEST_VALUE = float(np.finfo(np.float32).max)


class History(NamedTuple):
    """One user's raw values, for distinct items in ascending order."""

    items: Int32s
    values: Float32s
    times: Int64s  # Unix seconds, or NO_TIME


class LiveEvents(NamedTuple):
    """One user's live feedback in order of arrival. A retry arrives again, under the same id."""

    items: Int32s  # negative for an item that the model lacks
    kinds: Int32s
    values: Float32s
    times: Int64s  # Unix microseconds, as an export would give them
    moments: Int64s  # the same, but no later than the arrival
    ids: Int64s


_Entry = tuple[float, int, bool]  # a value, its time, and whether the user has met the item

NO_HISTORY = History(np.empty(0, np.int32), np.empty(0, np.float32), np.empty(0, np.int64))


@helper
def _sorted_by(keys: Int64s, order: Int64s) -> Int64s:
    """`order` sorted by the keys that it points to, ties staying as they are."""
    ordered_keys = np.empty(len(order), np.int64)
    for n, position in enumerate(order):
        ordered_keys[n] = keys[position]
    result = np.argsort(ordered_keys, kind="mergesort")
    for n, position in enumerate(result):
        result[n] = order[position]
    return result


@helper
def _applicable(events: LiveEvents) -> Int64s:
    """The positions of the events that count, by item and then by time."""
    order = _sorted_by(events.ids, np.arange(len(events.ids)))
    counts: Flags = np.zeros(len(order), np.bool_)
    for n, event in enumerate(order):
        first_arrival = n == 0 or events.ids[event] != events.ids[order[n - 1]]
        counts[event] = first_arrival and events.items[event] >= 0
    count = 0
    for event in range(len(order)):
        order[count] = event
        count += counts[event]
    return _sorted_by(
        events.items.astype(np.int64), _sorted_by(events.moments, _sorted_by(events.times, order[:count]))
    )


@helper
def _replay(
    weighting: Weighting, resolution: int, trained_at: int, entry: _Entry, events: LiveEvents, order: Int64s
) -> _Entry:
    """One item's entry after its events, starting from what the files say of it."""
    value, time, known = entry
    # Among likes, a row of 0 says only that the item was seen, which supersedes no event.
    file_time = NO_TIME if weighting.feedback == LIKES and not value > 0 else time
    tick = _DAY if file_time % _DAY == 0 else resolution
    # Files without times may already hold any of the live counts, so the larger of their total and the live one wins.
    total, least = (value, -np.inf) if file_time != NO_TIME else (0.0, value if known else -np.inf)
    for event in order:
        kind, amount, second = events.kinds[event], float64(events.values[event]), events.times[event] // MICROSECONDS
        adds = kind == COUNT and weighting.feedback == COUNTS
        # An export rounds times down. A count from the tick of its latest row is in it; other kinds can be repeated.
        if file_time != NO_TIME and second < file_time + (tick if adds else 0) and events.moments[event] <= trained_at:
            continue
        if kind in (REMOVE, DISLIKE):
            value, total, least, file_time = DISLIKED if kind == DISLIKE else SEEN, 0.0, -np.inf, NO_TIME
        elif adds and (amount > 0 or value != DISLIKED):
            total = min(total + amount, _LARGEST_VALUE)
            value = max(total, least)
        elif kind == LIKE or (kind == COUNT and weighting.feedback == LIKES and amount > 0):
            least = max(least, weighting.full_value)
            value = value if value > least else least
        elif kind == RATING and weighting.feedback == RATINGS:
            value = max(min(amount, weighting.full_value), -weighting.full_value)  # or a stray one would swamp the rest
        elif known:
            continue  # seeing an item again neither changes nor freshens a like
        known, time = kind != REMOVE, events.moments[event] // MICROSECONDS
    return value, time, known


@compiled
def apply_events(
    weighting: Weighting, resolution: int, trained_at: int, stored: History, events: LiveEvents, deleted_at: int
) -> History:
    """The history after live feedback.

    `resolution` is the files' tick in seconds. The other times are in microseconds: no event from after `trained_at`
    can be in the files, whatever their dates say.
    """
    order = _applicable(events)
    room = len(stored.items) + len(order)
    items, values, times = np.empty(room, np.int32), np.empty(room, np.float32), np.empty(room, np.int64)
    count = entry = event = int64(0)
    while entry < len(stored.items) or event < len(order):
        from_files = event == len(order) or (
            entry < len(stored.items) and stored.items[entry] <= events.items[order[event]]
        )
        item = stored.items[entry] if from_files else events.items[order[event]]
        value, time, known = SEEN, NO_TIME, False
        if from_files:
            if deleted_at == NO_TIME or stored.times[entry] > deleted_at // MICROSECONDS:
                value, time, known = float64(stored.values[entry]), stored.times[entry], True
            entry += 1
        first = event
        while event < len(order) and events.items[order[event]] == item:
            event += 1
        if event > first:
            value, time, known = _replay(
                weighting, resolution, trained_at, (value, time, known), events, order[first:event]
            )
        items[count], values[count], times[count] = item, value, time
        count += known
    return History(items[:count], values[:count], times[:count])


@inlined
def _rating(weighting: Weighting, value: float, weight: float) -> float:
    if weighting.feedback == RATINGS or value == DISLIKED:
        return value
    return weight if weight > 0 else SEEN


@helper
def profile_of(weighting: Weighting, history: History, likes: Int32s, values: Float32s) -> Profile:
    """The history with a request's likes laid over it. A like's value is NaN where it has none.

    Unknown likes are skipped, and of two likes for one item the later counts.
    """
    stored = len(history.items)
    keys = np.empty(stored + len(likes), np.int64)
    for n in range(len(keys)):
        keys[n] = history.items[n] if n < stored else likes[n - stored]
    order = np.argsort(keys, kind="mergesort")
    items, weights, ratings = (
        np.empty(len(keys), np.int32),
        np.empty(len(keys), np.float32),
        np.empty(len(keys), np.float32),
    )
    count = 0
    for position, n in enumerate(order):
        if keys[n] < 0 or (position + 1 < len(order) and keys[order[position + 1]] == keys[n]):
            continue
        if n < stored:
            value, time = float64(history.values[n]), history.times[n]
        else:
            value, time = (
                weighting.full_value if np.isnan(values[n - stored]) else float64(values[n - stored]),
                NO_TIME,
            )
        weight = weigh(weighting, value, time)
        items[count], weights[count], ratings[count] = keys[n], weight, _rating(weighting, value, weight)
        count += 1
    return Profile(items[:count], weights[:count], ratings[:count])
