"""From users' histories to a model: weigh the values, apply the support rules, fit."""

import math
from dataclasses import dataclass

import numpy as np

from alsolike.ranking.compiled import Int32s
from alsolike.ranking.weighting import FEEDBACK_CODES, NO_TIME, Weighting, weigh_all
from alsolike.trainer import similarity
from alsolike.trainer.data import Histories, Matrix, Neighbors
from alsolike.trainer.errors import TrainingError
from alsolike.trainer.progress import Progress, silent
from alsolike.trainer.settings import Settings


@dataclass(frozen=True)
class Model:
    settings: Settings  # with the method's defaults filled in
    weighting: Weighting
    similar: Neighbors  # what SimilarItems reads
    recommend: Neighbors | None  # what Recommend merges, where that is not `similar`
    like_counts: Int32s
    support: similarity.SupportReport


def check(settings: Settings) -> Settings:
    """Refuse bad settings before any file is read, and fill in the method's defaults."""
    return similarity.resolve(settings)


def weighting_of(histories: Histories, settings: Settings) -> Weighting:
    """The rule that turns these histories' raw values into weights."""
    values, times = histories.values, histories.times
    min_value, full_value = -math.inf, 1.0
    if histories.feedback == "counts":
        full_value = math.e - 1  # the total whose weight is 1
    elif histories.feedback == "ratings" and values is not None:
        ratings = values[np.isfinite(values)]
        full_value = float(ratings.max(initial=0.0)) or 1.0
        min_value = 0.0 if ratings.min(initial=0.0) < 0 else full_value / 2
    if settings.min_value is not None:
        min_value = float(settings.min_value)
    latest_time = NO_TIME if times is None else int(times.max(initial=NO_TIME))
    if settings.half_life and latest_time == NO_TIME:
        raise TrainingError("--half-life needs times, and the input has none; name their column with --time-column")
    half_life = float(settings.half_life or 0)
    return Weighting(FEEDBACK_CODES[histories.feedback], min_value, max(full_value, min_value), half_life, latest_time)


def keep_entries(matrix: Matrix, kept: np.typing.NDArray[np.bool_]) -> Matrix:
    """The matrix with only the entries marked in `kept`. It is not copied when that is all of them."""
    if kept.all():
        return matrix
    offsets = matrix.offsets - np.searchsorted(np.flatnonzero(~kept), matrix.offsets)
    return Matrix(
        offsets, matrix.columns[kept], None if matrix.values is None else matrix.values[kept], matrix.column_count
    )


def likes_of(histories: Histories, weighting: Weighting) -> Matrix:
    """The weight of each like. Entries that were only seen are left out."""
    values = np.ones(len(histories.items), np.float32) if histories.values is None else histories.values
    weights = weigh_all(weighting, values, np.empty(0, np.int64) if histories.times is None else histories.times)
    likes = keep_entries(Matrix(histories.offsets, histories.items, weights, histories.item_ids.size), weights > 0)
    return likes._replace(values=None) if np.all(likes.values == 1) else likes


def ratings_of(histories: Histories) -> Matrix:
    """Every rating, liked or not."""
    ratings = Matrix(histories.offsets, histories.items, histories.values, histories.item_ids.size)
    return ratings if histories.values is None else keep_entries(ratings, np.isfinite(histories.values))


def build_model(histories: Histories, settings: Settings, progress: Progress = silent) -> Model:
    settings = check(settings)
    rating_method = settings.method in similarity.RATING_METHODS
    if rating_method and histories.feedback != "ratings":
        raise TrainingError(
            f"--method {settings.method} compares ratings, but the input holds {histories.feedback}; "
            "choose another method, or set --feedback ratings"
        )
    weighting = weighting_of(histories, settings)
    likes = likes_of(histories, weighting)
    if not len(likes.columns):
        raise TrainingError("no row of the input is a like; check --value-column, --feedback and --min-value")
    like_counts = np.zeros(likes.column_count, np.int32)
    np.add.at(like_counts, likes.columns, np.int32(1))
    user_items, support = similarity.limit_support(ratings_of(histories) if rating_method else likes, settings)
    similar = similarity.fit_similarity(user_items, settings, progress)
    return Model(settings, weighting, similar, None, like_counts, support)
