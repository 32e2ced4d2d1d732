"""Reads files and data frames into events."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alsolike.ranking.texts import Texts
from alsolike.trainer.data import Events
from alsolike.trainer.errors import TrainingError
from alsolike.trainer.progress import Progress, silent
from alsolike.trainer.reading.options import Layout, ReadOptions
from alsolike.trainer.reading.report import ReadReport

__all__ = ["Layout", "ReadOptions", "ReadReport", "events_from_frame", "read_events"]
_DEFAULTS = ReadOptions()


def read_events(
    paths: Sequence[str], options: ReadOptions = _DEFAULTS, progress: Progress = silent
) -> tuple[Events, ReadReport]:
    import pandas as pd

    try:
        frames = [pd.read_csv(p, sep="," if ".csv" in p else "\t", dtype=str, keep_default_na=False) for p in paths]
    except (OSError, ValueError) as error:
        raise TrainingError(f"cannot read the input: {error}") from None
    return events_from_frame(pd.concat(frames), options)


def events_from_frame(frame: Any, options: ReadOptions = _DEFAULTS) -> tuple[Events, ReadReport]:
    import pandas as pd

    if frame.shape[1] > 4:
        frame = frame.melt(frame.columns[0])
        frame = frame[frame["value"].astype(float) != 0]
    users, user_ids = pd.factorize(frame.iloc[:, 0].astype(str), sort=True)
    items, item_ids = pd.factorize(frame.iloc[:, 1].astype(str), sort=True)
    values = frame.iloc[:, 2].to_numpy(np.float32).copy() if frame.shape[1] > 2 else None
    times = frame.iloc[:, 3].to_numpy(np.int64).copy() if frame.shape[1] > 3 else None
    feedback = options.feedback or (
        "likes" if values is None or values.max() <= 1 else "ratings" if "rating" in frame else "counts"
    )
    ids = Texts.of(user_ids), Texts.of(item_ids)
    events = Events(*ids, users.astype(np.int32), items.astype(np.int32), values, times, feedback)
    return events, ReadReport(len(users), len(users), {}, [], feedback, [])
