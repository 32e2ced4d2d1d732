"""Reads and fits in this process."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from alsolike.ranking.compiled import Int32s
from alsolike.ranking.texts import Texts
from alsolike.ranking.weighting import NO_TIME, Weighting
from alsolike.store.lists import ListEncoder
from alsolike.trainer import sizing
from alsolike.trainer.candidate import Candidate, Job, ListShape, Target
from alsolike.trainer.data import Feedback, Histories
from alsolike.trainer.errors import TrainingError
from alsolike.trainer.histories import merge_events
from alsolike.trainer.live import Live, apply_live, deletion_times, drop_deleted, time_resolution, with_items
from alsolike.trainer.model import Model, build_model, weighting_of
from alsolike.trainer.progress import Progress
from alsolike.trainer.reading import ReadReport, read_events
from alsolike.trainer.settings import Settings
from alsolike.trainer.writing import layout_for, write_histories, write_lists


def _no_histories(feedback: Feedback) -> Histories:
    nothing = Texts.of([])
    return Histories(
        nothing,
        nothing,
        np.zeros(1, np.int64),
        np.empty(0, np.int32),
        np.empty(0, np.float32),
        np.empty(0, np.int64),
        feedback,
    )


def _read(job: Job, live: Live, progress: Progress) -> tuple[Histories, ReadReport | None, int]:
    """The files' histories without deleted users, how the files were read, and the number of rows kept."""
    if not job.files:
        if not live.logs:
            raise TrainingError("there is nothing to train on: give a file, or record live feedback first")
        return _no_histories(job.reading.feedback or live.feedback()), None, 0
    events, report = read_events(job.files, job.reading, progress)
    events = drop_deleted(events, live.deletions)
    progress("merging rows", None)
    return merge_events(events), report, len(events.users)


def _scale(stored: Histories, live: Live, settings: Settings) -> Weighting:
    """The files set the scale of ratings where there are any, so that one stray live rating cannot move it."""
    rated = stored if len(stored.items) else replace(stored, values=live.ratings())
    return weighting_of(rated, replace(settings, half_life=None))


def _fit(stored: Histories, live: Live, resolution: int, settings: Settings, progress: Progress) -> tuple[Model, Texts]:
    """The model, and the users that it learned from."""
    if not live.logs:
        return build_model(stored, settings, progress), stored.user_ids
    progress("adding live feedback", None)
    scale = _scale(stored, live, settings)
    histories = apply_live(stored, live, scale, resolution)
    min_value = scale.min_value if stored.feedback == "ratings" else settings.min_value
    model = build_model(histories, replace(settings, min_value=min_value), progress)
    model = replace(
        model,
        settings=replace(model.settings, min_value=settings.min_value),
        weighting=model.weighting._replace(full_value=scale.full_value),
    )
    return model, histories.user_ids


def prepare(job: Job, live: Live, progress: Progress) -> Candidate:
    stored, report, rows = _read(job, live, progress)
    stored = with_items(stored, live.item_ids())
    resolution = time_resolution(stored.times)
    model, users = _fit(stored, live, resolution, job.settings, progress)
    layout = layout_for(stored.user_ids.size, stored.values is not None, stored.times is not None, resolution)
    kinds = {"similar": model.similar} | ({"recommend": model.recommend} if model.recommend else {})

    def similar_to(items: Int32s) -> list[Int32s]:
        starts, lengths, neighbors, _ = model.similar.lists
        return [neighbors[starts[item] : starts[item] + lengths[item]] for item in items]

    def write(target: Target, progress: Progress) -> None:
        encoder, items = ListEncoder(stored.item_ids), np.arange(stored.item_ids.size, dtype=np.int32)
        for kind, neighbors in kinds.items():
            write_lists(target, kind, encoder, items, neighbors.lists, neighbors.scale, progress)
        write_histories(target, layout, stored, progress)

    def users_among(deletions: Mapping[bytes, int]) -> list[bytes]:
        return stored.user_ids.take(np.flatnonzero(deletion_times(stored.user_ids, deletions) != NO_TIME)).encoded()

    def redis_bytes() -> int:
        lists = sum(sizing.list_bytes(stored.item_ids, neighbors.lists) for neighbors in kinds.values())
        return lists + sizing.history_bytes(stored, layout)

    return Candidate(
        settings=model.settings,
        feedback=stored.feedback,
        weighting=model.weighting,
        item_ids=stored.item_ids,
        like_counts=model.like_counts,
        totals=None if model.recommend else model.similar.totals,
        shapes={kind: ListShape(neighbors.lists.lengths, neighbors.scale) for kind, neighbors in kinds.items()},
        history_layout=layout,
        rows=rows + live.event_count,
        users=users.size,
        deleted_rows=report.rows_used - rows if report else 0,
        reading=report,
        support=model.support,
        heavy_users=[users.at(row) for row in model.support.heavy_users],
        trials=getattr(model, "trials", ()),
        similar_to=similar_to,
        write=write,
        users_among=users_among,
        redis_bytes=redis_bytes,
    )
