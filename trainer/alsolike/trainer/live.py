"""Brings live feedback and user deletions into a training run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from alsolike.jit import Flags, Int32s, Int64s
from alsolike.ranking.batch import Users, history_of
from alsolike.ranking.history import COUNT, END_OF_TIME, MICROSECONDS, RATING, REMOVE, History, LiveEvents, apply_events
from alsolike.ranking.texts import Texts, Vocabulary, find_all
from alsolike.ranking.weighting import NO_TIME, RATINGS, Weighting
from alsolike.store.feedback import read_all_logs, read_deletions
from alsolike.store.feedback_log import Log
from alsolike.store.keys import Dataset, user_hash
from alsolike.trainer.candidate import Candidate
from alsolike.trainer.data import Events, Feedback, Histories
from alsolike.trainer.errors import TrainingError
from alsolike.trainer.model import weighting_of
from alsolike.trainer.settings import Settings

_FURTHEST_ZONE = 14 * 3600
_ZONE_STEP = 15 * 60
_TICKS = (86_400, 3600, 60, 1)


@dataclass(frozen=True)
class Live:
    """What Redis held when the run began."""

    logs: Sequence[Log] = ()
    deletions: Mapping[bytes, int] = field(default_factory=dict)

    def cutoffs(self, zone_assumed: bool) -> Mapping[bytes, int]:
        """When each deleted user's rows start to count again. A time without a zone may be hours ahead of UTC."""
        margin = _FURTHEST_ZONE * MICROSECONDS * zone_assumed
        return {user: time + margin for user, time in self.deletions.items()}

    @property
    def event_count(self) -> int:
        return sum(len(set(log.ids.tolist())) for log in self.logs)

    def item_ids(self) -> set[bytes]:
        ids: set[bytes] = set()
        for log in self.logs:
            data, met = log.data.tobytes(), log.kinds != REMOVE
            spans = zip(log.item_starts[met].tolist(), log.item_ends[met].tolist(), strict=True)
            ids.update(data[start:end] for start, end in spans)
        return ids

    def user_ids(self) -> list[bytes]:
        return [log.user_id.tobytes() for log in self.logs]

    def feedback(self) -> Feedback:
        """What to treat the events as when there is no file to say."""
        kinds = {kind for log in self.logs for kind in log.kinds.tolist()}
        return "ratings" if RATING in kinds else "counts" if COUNT in kinds else "likes"

    def ratings(self) -> np.typing.NDArray[np.float32]:
        """Without the few that lie far beyond the rest, which cannot be on the same scale."""
        ratings = np.concatenate([np.empty(0, np.float32), *(log.values[log.kinds == RATING] for log in self.logs)])
        usual = np.quantile(np.abs(ratings), 0.9, method="lower") if len(ratings) >= 10 else 0
        return ratings[np.abs(ratings) <= 3 * usual] if usual else ratings


def read_live(dataset: Dataset) -> Live:
    # Deletions come first: one that lands between the two reads is then missing from them, and so is acted on again
    # after publishing.
    deletions = read_deletions(dataset)
    return Live(list(read_all_logs(dataset)), deletions)


def without_files(asked: Feedback | None, live: Live) -> Histories:
    """The empty histories that a run on live feedback alone starts from."""
    if not live.logs:
        raise TrainingError("there is nothing to train on: give a file, or record live feedback first")
    nothing, columns = Texts.of([]), (np.empty(0, np.int32), np.empty(0, np.float32), np.empty(0, np.int64))
    return Histories(nothing, nothing, np.zeros(1, np.int64), *columns, asked or live.feedback())


def deletion_times(user_ids: Texts, deletions: Mapping[bytes, int]) -> Int64s:
    """When each user was deleted, in microseconds, or NO_TIME."""
    if not deletions:
        return np.full(user_ids.size, NO_TIME)
    return np.array([deletions.get(user_hash(user), NO_TIME) for user in user_ids.encoded()], np.int64)


def deleted_among(histories: Histories, deletions: Mapping[bytes, int]) -> list[bytes]:
    return histories.user_ids.take(np.flatnonzero(deletion_times(histories.user_ids, deletions) != NO_TIME)).encoded()


def drop_deleted(events: Events, deletions: Mapping[bytes, int]) -> Events:
    """The events without deleted users, but for rows that are dated after the deletion."""
    deleted_at = deletion_times(events.user_ids, deletions)
    present: Flags = deleted_at == NO_TIME
    if present.all():
        return events
    kept = present[events.users]
    if events.times is not None:
        doubtful = np.flatnonzero(~kept)
        later = doubtful[events.times[doubtful] > deleted_at[events.users[doubtful]] // MICROSECONDS]
        kept[later] = present[events.users[later]] = True
    return replace(
        events,
        user_ids=events.user_ids.take(np.flatnonzero(present)),
        users=(np.cumsum(present, dtype=np.int32) - 1)[events.users[kept]],
        items=events.items[kept],
        values=None if events.values is None else events.values[kept],
        times=None if events.times is None else events.times[kept],
    )


def time_resolution(times: Int64s | None) -> int:
    """The tick of an export's times in seconds: a day where it has only dates, a minute where it has no seconds."""
    if times is None or not len(times):
        return 1
    return next(tick for tick in _TICKS if tick == 1 or not (np.any(times[:100] % tick) or np.any(times % tick)))


def _extended(ids: Texts, more: set[bytes]) -> tuple[Texts, Int32s | None]:
    """The union in ascending order and, unless nothing was added, where each of `ids` stands in it."""
    known = ids.encoded() if more else []
    added = more.difference(known)
    if not added:
        return ids, None
    union = Texts.of_encoded(sorted([*known, *added]))
    return union, Vocabulary.of(union).rows(ids)


def with_items(histories: Histories, item_ids: set[bytes]) -> Histories:
    """The same histories, numbered within a catalogue that has these items too."""
    union, rows = _extended(histories.item_ids, item_ids)
    return histories if rows is None else replace(histories, item_ids=union, items=rows[histories.items])


def live_scale(stored: Histories, live: Live, settings: Settings) -> Weighting | None:
    """What live events mean, if there are any. The files set the scale of ratings, so a stray one cannot move it."""
    if not live.logs:
        return None
    rated = stored if len(stored.items) else replace(stored, values=live.ratings())
    return weighting_of(rated, replace(settings, half_life=None))


def on_scale(settings: Settings, scale: Weighting | None) -> Settings:
    """The settings to fit with."""
    return replace(settings, min_value=scale.min_value) if scale and scale.feedback == RATINGS else settings


def off_scale(candidate: Candidate, asked: Settings, scale: Weighting | None) -> Candidate:
    """A fit with `on_scale`, as it is to be recorded."""
    if not scale:
        return candidate
    weighting = candidate.weighting._replace(full_value=scale.full_value)
    return replace(candidate, settings=replace(candidate.settings, min_value=asked.min_value), weighting=weighting)


def _zone_shifts(history: History, events: LiveEvents) -> list[int]:
    """How far ahead of a live event the files date its item, wherever a time zone alone could explain the gap."""
    if not len(history.items):
        return []
    entries = np.minimum(np.searchsorted(history.items, events.items), len(history.items) - 1)
    dated = history.times[entries]
    shifts = dated - events.times // MICROSECONDS
    # Round times would match by chance.
    fitting = (history.items[entries] == events.items) & (dated % _ZONE_STEP != 0) & (shifts % _ZONE_STEP == 0)
    return list(shifts[fitting & (np.abs(shifts) <= _FURTHEST_ZONE)].tolist())


def _check_zone(shifts: Counter[int], events: int) -> None:
    """Read as UTC, an export in local time would count its live events a second time, or cancel later ones."""
    for shift, count in shifts.most_common(1):
        if count > max(shifts[0], events / 1000):
            raise TrainingError(
                f"the files' times have no zone, and match live events only {abs(shift) / 3600:g} hours apart; "
                "name their zone with --time-zone, such as Europe/Berlin or UTC"
            )


def apply_live(stored: Histories, live: Live, weighting: Weighting, resolution: int, zone_assumed: bool) -> Histories:
    """Each history as the server would see it now. `stored` already numbers the live items."""
    if not live.logs:
        return stored
    user_ids, rows = _extended(stored.user_ids, set(live.user_ids()))
    lengths = np.zeros(user_ids.size, np.int64)
    lengths[slice(None) if rows is None else rows] = np.diff(stored.offsets)
    values = np.ones(len(stored.items), np.float32) if stored.values is None else stored.values
    times = np.empty(0, np.int64) if stored.times is None else stored.times
    users = Users(np.append(0, np.cumsum(lengths)), stored.items, values, times)
    vocabulary = Vocabulary.of(stored.item_ids)
    changed = Vocabulary.of(user_ids).rows(Texts.of_encoded(live.user_ids()))
    pieces, copied, shifts = [], 0, Counter[int]()
    for n in np.argsort(changed).tolist():
        log, user = live.logs[n], int(changed[n])
        items = find_all(vocabulary, log.data, log.item_starts, log.item_ends)
        events = LiveEvents(items, log.kinds, log.values, log.times, log.moments, log.ids)
        history = history_of(users, user)
        if zone_assumed:
            shifts.update(_zone_shifts(history, events))
        history = apply_events(weighting, resolution, END_OF_TIME, history, events, log.deleted_at)
        untouched = slice(copied, users.offsets[user])
        pieces += [(stored.items[untouched], values[untouched], times[untouched]), history]
        lengths[user], copied = len(history.items), users.offsets[user + 1]
    _check_zone(shifts, sum(len(log.ids) for log in live.logs))
    pieces.append((stored.items[copied:], values[copied:], times[copied:]))
    all_items, all_values, all_times = zip(*pieces, strict=True)
    return replace(
        stored,
        user_ids=user_ids,
        offsets=np.append(0, np.cumsum(lengths)),
        items=np.concatenate(all_items),
        values=np.concatenate(all_values),
        times=None if stored.times is None else np.concatenate(all_times),
    )
