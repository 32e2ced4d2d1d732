"""Which users and items have enough data, and not too much, to take part in a fit."""

from dataclasses import dataclass

import numpy as np

from alsolike.jit import Flags, Int64s
from alsolike.trainer.data import Matrix
from alsolike.trainer.settings import Settings
from alsolike.trainer.similarity.methods import MAX_HISTORY, RATING_METHODS, resolve
from alsolike.trainer.similarity.transposition import column_counts, offsets_of

# A catalogue has a long tail when at least this many of its items, and this share of them, have a single user.
LONG_TAIL_ITEMS = 200
LONG_TAIL_SHARE = 0.05
LONG_TAIL_SUPPORT = 2


@dataclass(frozen=True)
class SupportReport:
    """The limits that were applied, and what each one left out."""

    min_user_support: int
    light_users: int  # with some entries, but too few
    light_user_entries: int
    max_history: int
    heavy_users: tuple[int, ...]  # row numbers
    heavy_user_entries: int
    min_item_support: int
    rare_items: int  # in no other item's list; their entries stay, so each has a list of its own
    rare_item_entries: int


def limit_support(user_items: Matrix, settings: Settings) -> tuple[Matrix, SupportReport]:
    """Empty the rows of users with too few or too many entries. The shape and the numbering stay.

    Rare items are only counted here: `fit_similarity` keeps them out of the lists, by the same `item_support`.
    """
    settings = resolve(settings)
    least, most = settings.min_user_support or 1, settings.max_history or MAX_HISTORY
    degrees = np.diff(user_items.offsets)
    light, heavy = (degrees > 0) & (degrees < least), degrees > most
    if light.any() or heavy.any():
        user_items = keep_rows(user_items, ~(light | heavy))
    support, rare = 1, np.empty(0, np.int64)
    if settings.min_item_support != 1:
        counts = column_counts(user_items, settings.threads)
        support = item_support(counts, settings)
        rare = counts[(counts > 0) & (counts < support)]
    return user_items, SupportReport(
        min_user_support=least,
        light_users=int(light.sum()),
        light_user_entries=int(degrees[light].sum()),
        max_history=most,
        heavy_users=tuple(np.flatnonzero(heavy).tolist()),
        heavy_user_entries=int(degrees[heavy].sum()),
        min_item_support=support,
        rare_items=len(rare),
        rare_item_entries=int(rare.sum()),
    )


def item_support(item_counts: Int64s, settings: Settings) -> int:
    """How many users an item needs to be a neighbour, given every item's number of users."""
    if settings.min_item_support is not None:
        return settings.min_item_support
    if settings.method in RATING_METHODS:  # their minimum overlap does this job
        return 1
    single, used = np.count_nonzero(item_counts == 1), np.count_nonzero(item_counts)
    long_tail = single >= max(LONG_TAIL_ITEMS, LONG_TAIL_SHARE * used)
    # Where next to nothing has a second user, the rule would leave nothing to recommend.
    return LONG_TAIL_SUPPORT if long_tail and used - single >= LONG_TAIL_ITEMS else 1


def keep_rows(matrix: Matrix, kept: Flags) -> Matrix:
    """A copy in which the rows that are not `kept` are empty."""
    lengths = np.diff(matrix.offsets)
    entries = np.repeat(kept, lengths)
    offsets = offsets_of(lengths * kept)
    values = None if matrix.values is None else matrix.values[entries]
    return Matrix(offsets, matrix.columns[entries], values, matrix.column_count)
