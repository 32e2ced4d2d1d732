"""Reads users' histories for one model. They are never cached, so feedback shows at once on every replica."""

from collections.abc import Awaitable
from functools import partial

import numpy as np

from alsolike.ranking.history import MICROSECONDS, NO_HISTORY, History, LiveEvents, apply_events
from alsolike.ranking.texts import Vocabulary, find_all
from alsolike.ranking.weighting import NO_TIME, Weighting
from alsolike.server.backend import Backend, Batcher
from alsolike.store.errors import DataLossError
from alsolike.store.feedback import UserRecord, read_users
from alsolike.store.keys import Dataset
from alsolike.store.manifest import Manifest

# Longer logs, of over about a thousand events, are read one at a time and replayed beside the event loop.
SHORT_LOG_BYTES = 64 << 10

Read = UserRecord | DataLossError


class Users:
    def __init__(self, dataset: Dataset, manifest: Manifest, vocabulary: Vocabulary, backend: Backend) -> None:
        self._manifest, self._vocabulary = manifest, vocabulary
        self.weighting = Weighting(**manifest.weighting)  # type: ignore[arg-type]
        self._read = partial(read_users, dataset, manifest)
        self._short = Batcher(backend, partial(self._read, log_bytes=SHORT_LOG_BYTES))
        self._long = Batcher(backend, self._replay_whole)

    def start(self, user_id: bytes) -> Awaitable[Read]:
        """Begin a read, which shares its round trip with the others that begin before the next `await`."""
        return self._short.get(user_id)

    async def history(self, user_id: bytes, started: Awaitable[Read]) -> History | None:
        """The stored history with live feedback applied, or None for an unknown user."""
        record = await started
        if isinstance(record, UserRecord) and record.log and len(record.log.data) >= SHORT_LOG_BYTES:
            history = await self._long.get(user_id)
        else:
            history = self.replay(record)
        if isinstance(history, DataLossError):
            raise DataLossError(*history.args)
        return history

    def _replay_whole(self, user_ids: list[bytes]) -> list[History | DataLossError | None]:
        return [self.replay(self._read([user_id])[0]) for user_id in user_ids]

    def replay(self, record: Read) -> History | DataLossError | None:
        if isinstance(record, DataLossError):
            return record
        entries, log = record
        layout, history = self._manifest.histories, NO_HISTORY
        if entries is not None:
            history = History(
                entries["item"].copy(),
                entries["value"].copy() if layout.has_values else np.ones(len(entries), np.float32),
                entries["time"].copy() if layout.has_times else np.full(len(entries), NO_TIME),
            )
        if log is None:
            return None if entries is None else history
        items = find_all(self._vocabulary, log.data, log.item_starts, log.item_ends)
        events = LiveEvents(items, log.kinds, log.values, log.times, log.moments, log.ids)
        trained_at = int(self._manifest.created_at * MICROSECONDS)
        history = apply_events(self.weighting, layout.time_resolution, trained_at, history, events, log.deleted_at)
        return history if len(items) or len(history.items) else None
