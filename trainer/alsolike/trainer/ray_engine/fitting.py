"""From shards to a model, by the rules of `model.build_model`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import ray

from alsolike.jit import Float64s, Int32s, Int64s
from alsolike.ranking.lists import Lists
from alsolike.ranking.texts import Texts
from alsolike.ranking.weighting import Weighting
from alsolike.trainer import learning, model, similarity
from alsolike.trainer.candidate import ListShape
from alsolike.trainer.data import Histories, Matrix
from alsolike.trainer.learning.gram import diagonal_sums, diagonal_terms
from alsolike.trainer.progress import Progress
from alsolike.trainer.ray_engine.cluster import node_cores
from alsolike.trainer.ray_engine.products import Sharded, Spread, fit_similarity
from alsolike.trainer.ray_engine.shards import gather
from alsolike.trainer.ray_engine.tasks import Ref, fetch, fetch_each, submit, submit_split
from alsolike.trainer.settings import Settings
from alsolike.trainer.similarity import SupportReport
from alsolike.trainer.similarity.transposition import column_counts


class Users(NamedTuple):
    shards: Sequence[Ref]
    item_ids: Ref
    size: int
    extremes: Histories  # stands in for them all where only the range of the values and times matters


@dataclass(frozen=True)
class Fitted:
    settings: Settings
    weighting: Weighting
    lists: dict[str, Spread]  # by kind
    like_counts: Int32s
    support: SupportReport
    heavy_users: list[str]
    trials: tuple[model.Trial, ...] = ()


def build_model(users: Users, settings: Settings, progress: Progress) -> Fitted:
    settings = model.check(settings)
    model.check_feedback(settings, users.extremes.feedback)
    weighting = model.weighting_of(users.extremes, settings)
    if settings.method == "auto":
        progress("tuning", None)
        cores = max(node_cores().values())
        tuning = submit(_tune, gather(users.shards), users.item_ids, replace(settings, threads=cores), num_cpus=cores)
        winner, trials = fetch(tuning)
        return replace(build_model(users, replace(winner, threads=settings.threads), progress), trials=trials)
    if settings.method == "learned":
        serving = learning.serving_weighting(weighting, settings)
        fitted = build_model(users, learning.similar_settings(settings), progress)
        lists = fitted.lists | {"recommend": _fit_learned(users, weighting, settings, progress)}
        return replace(fitted, settings=settings, weighting=serving, lists=lists)
    matrix, like_counts, support, heavy_users = _weigh_all(users, weighting, settings, progress)
    model.check_likes(int(like_counts.sum()))
    lists = {"similar": fit_similarity(matrix, settings, progress)}
    return Fitted(settings, weighting, lists, like_counts, support, heavy_users)


def _tune(histories: Histories, item_ids: Texts, settings: Settings) -> object:
    from alsolike.trainer.tuning import tune

    return tune(replace(histories, item_ids=item_ids), settings)


def _weigh_all(
    users: Users, weighting: Weighting, settings: Settings, progress: Progress
) -> tuple[Sharded, Int32s, SupportReport, list[str]]:
    """The matrix to fit, each item's likes, what the support rules left out, and the ids of the heavy users."""
    for_users = replace(settings, min_item_support=1, threads=1)  # no shard can tell which items are rare
    weighed = [submit_split(_weigh, 2, shard, users.item_ids, weighting, for_users) for shard in users.shards]
    totals, reports, heavy_users = np.zeros((3, 1), np.int64), list[SupportReport](), list[str]()
    for by_item, report, heavy in fetch_each([summary for _, summary in weighed], progress, "weighing"):
        totals, reports, heavy_users = totals + by_item, [*reports, report], heavy_users + heavy
    like_counts, counts, work = totals
    least = similarity.item_support(counts, settings)
    rare = counts[(counts > 0) & (counts < least)]
    support = replace(
        reports[0],
        light_users=sum(report.light_users for report in reports),
        light_user_entries=sum(report.light_user_entries for report in reports),
        heavy_users=tuple(row for report in reports for row in report.heavy_users),  # each within its shard
        heavy_user_entries=sum(report.heavy_user_entries for report in reports),
        min_item_support=least,
        rare_items=len(rare),
        rare_item_entries=int(rare.sum()),
    )
    matrix = Sharded([matrix for matrix, _ in weighed], counts, work)
    return matrix, like_counts.astype(np.int32), support, sorted(heavy_users)


def _weigh(shard: Histories, item_ids: Texts, weighting: Weighting, settings: Settings) -> tuple[Matrix, object]:
    shard = replace(shard, item_ids=item_ids)
    likes = model.likes_of(shard, weighting)
    rated = settings.method in similarity.RATING_METHODS
    matrix, report = similarity.limit_support(model.ratings_of(shard) if rated else likes, settings)
    degrees = np.diff(matrix.offsets)
    work = np.bincount(matrix.columns, np.repeat(degrees, degrees), item_ids.size).astype(np.int64)
    by_item = np.stack([column_counts(likes, 1), column_counts(matrix, 1), work])
    return matrix, (by_item, report, [shard.user_ids.at(row) for row in report.heavy_users])


def _fit_learned(users: Users, weighting: Weighting, settings: Settings, progress: Progress) -> Spread:
    """The co-occurrences are counted in blocks. What follows grows only with the items, and runs on one node."""
    weighting = weighting._replace(value_power=settings.parameters["training-value-power"])
    matrix = _weigh_all(users, weighting, learning.similar_settings(settings), progress)[0]
    power, counts = settings.parameters["user-power"], matrix.item_counts
    bound = max(map(fetch, [submit(_largest_term, shard, power) for shard in matrix.matrices])) * users.size
    diagonal = sum(map(fetch, [submit(_diagonal, shard, power, bound) for shard in matrix.matrices]))
    walk = fit_similarity(
        matrix, learning.walk_settings(settings, counts), lambda _, fraction: progress("counting pairs", fraction)
    )
    progress("learning weights", None)
    cores = max(node_cores().values())
    arguments = ray.put(walk), counts, diagonal, replace(settings, threads=cores)
    lists, shape = submit(_learn, *arguments, num_cpus=cores, num_returns=2)
    return Spread([np.arange(len(counts), dtype=np.int32)], [lists], fetch(shape), None)


def _largest_term(shard: Matrix, user_power: float) -> float:
    return float(diagonal_terms(shard, user_power).max(initial=0.0))


def _diagonal(shard: Matrix, user_power: float, bound: float) -> Float64s:
    return diagonal_sums(shard, diagonal_terms(shard, user_power), bound)


def _joined(spread: Spread) -> Lists:
    """Fetches one block at a time, so that the lists are not in memory twice."""
    starts, neighbors, scores = np.empty(len(spread.shape.lengths), np.int64), bytearray(), bytearray()
    for items, ref in zip(spread.items, spread.lists, strict=True):
        lists = fetch(ref)
        starts[items] = lists.starts + len(neighbors) // 4
        neighbors += lists.neighbors.data
        scores += lists.scores.data
    return Lists(starts, spread.shape.lengths, np.frombuffer(neighbors, np.int32), np.frombuffer(scores, np.float32))


def _learn(walk: Spread, counts: Int64s, diagonal: Float64s, settings: Settings) -> tuple[Lists, ListShape]:
    regressions = learning.regress(learning.gram_from(_joined(walk), counts, diagonal, settings), settings)
    weights = learning.weights_of(learning.pair_up(regressions, settings), settings)
    return weights.lists, ListShape(weights.lists.lengths, weights.scale)
