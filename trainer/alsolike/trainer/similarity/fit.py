"""Each item's most similar items."""

import numpy as np

from alsolike.ranking.compiled import compiled
from alsolike.ranking.lists import Lists
from alsolike.trainer.data import Matrix, Neighbors
from alsolike.trainer.progress import Progress, silent
from alsolike.trainer.settings import Settings
from alsolike.trainer.similarity.methods import METHODS, UNBOUNDED_METHODS, resolve
from alsolike.trainer.similarity.scores import BOUNDED_SCALE, scale_for
from alsolike.trainer.similarity.support import item_support
from alsolike.trainer.similarity.transposition import transpose
from alsolike.trainer.threads import balanced_chunks, run_chunks


def fit_similarity(user_items: Matrix, settings: Settings, progress: Progress = silent) -> Neighbors:
    settings = resolve(settings)
    method, parameters = settings.method, settings.parameters
    offsets, items, values, count = user_items
    degrees = np.diff(offsets)
    users = np.repeat(np.arange(len(degrees)), degrees)
    x = np.ones(len(items)) if values is None or method == "jaccard" else values.astype(np.float64)
    n = np.bincount(items, minlength=count)
    source = target = np.ones(count)
    if method == "cosine":
        if parameters["scale-users"]:
            x /= np.sqrt(np.bincount(users, x * x))[users]
        source = target = np.maximum(np.bincount(items, x * x, count), 1e-300) ** -0.5
    elif method == "walk":
        x *= degrees[users] ** (-parameters["user-power"] / 2)
        source, target = (np.maximum(n, 1.0) ** -parameters[name] for name in ("source-power", "neighbor-power"))
    elif method == "bm25" and len(x):
        used, k1, b = np.count_nonzero(n), parameters["k1"], parameters["b"]
        lengths = np.bincount(items, x, count) * used / x.sum()
        x = x * (k1 + 1) / (x + k1 * (1 - b + b * lengths[items])) * np.log((used + 1) / (degrees[users] + 0.5))
    elif method == "adjusted-cosine":
        x -= np.bincount(users, x)[users] / degrees[users]
    norms = np.sqrt(np.bincount(items, x * x, count))
    unbounded = method in UNBOUNDED_METHODS
    scale = scale_for((norms * source).max(initial=0) * (norms * target).max(initial=0)) if unbounded else BOUNDED_SCALE
    columns = transpose(Matrix(offsets, items, x, count))
    work = np.bincount(items, degrees[users], count).astype(np.int64)
    room = np.minimum(work, min(settings.neighbors, count))
    size = int(room.sum())
    lists = Lists(np.cumsum(room) - room, np.zeros(count, np.int32), np.zeros(size, np.int32), np.zeros(size, "f4"))
    totals = np.ones(count, np.float32)
    least = 1.0 if settings.min_similarity is None else np.rint(settings.min_similarity * scale)
    rules = (METHODS.index(method), settings.neighbors, float(settings.shrinkage), settings.min_overlap, least, scale)
    rows = (offsets, items, x, source, target, n, item_support(n, settings))
    run_chunks(
        lambda _, start, stop: _fit(start, stop, rows, columns, rules, lists, totals),
        balanced_chunks(np.concatenate(([0], np.cumsum(work))), 1 + int(work.sum()) // 5_000_000),
        settings.threads,
        progress,
        "Fitting",
    )
    return Neighbors(lists, scale, None if unbounded else totals)


@compiled
def _fit(start, stop, rows, columns, rules, lists, totals):
    offsets, items, values, source, target, counts, support = rows
    method, k, shrinkage, min_overlap, least, scale = rules
    sums = np.zeros((len(counts), 6 if method > 3 else 2))
    touched = np.empty(len(counts), np.int64)
    keys = np.empty(len(counts), np.int64)
    for i in range(start, stop):
        found = kept = 0
        for entry in range(columns.offsets[i], columns.offsets[i + 1]):
            user, x = columns.columns[entry], columns.values[entry]
            for other in range(offsets[user], offsets[user + 1]):
                j, y = items[other], values[other]
                if sums[j, 0] == 0:
                    touched[found] = j
                    found += 1
                sums[j, 0] += 1
                sums[j, 1] += x * y
                if method > 3:
                    sums[j, 2] += x * x
                    sums[j, 3] += y * y
                    sums[j, 4] += x
                    sums[j, 5] += y
        total = 1.0
        for j in touched[:found]:
            n, xy = sums[j, 0], sums[j, 1]
            score = xy * source[i] * target[j]
            if method == 1:
                score = n / (counts[i] + counts[j] - n)
            elif method == 6:
                score = 1 / (1 + sums[j, 2] + sums[j, 3] - 2 * xy)
            elif method > 3:
                xx, yy, x, y = sums[j, 2], sums[j, 3], sums[j, 4], sums[j, 5]
                if method == 4:
                    xy, xx, yy = n * xy - x * y, n * xx - x * x, n * yy - y * y
                score = xy / np.sqrt(xx * yy) if min(xx, yy) > 1e-12 else 0.0
            sums[j] = 0
            score *= n / (n + shrinkage)
            if j != i and n >= min_overlap and counts[j] >= support:
                total += max(score, 0)
                steps = max(np.rint(np.float32(score * scale)), 1.0 if method < 4 else -scale)
                if steps >= least:
                    keys[kept] = (-np.int64(steps) << 32) | j
                    kept += 1
        totals[i] = total
        best = np.sort(np.partition(keys[:kept], k)[:k] if kept > k else keys[:kept])
        lists.lengths[i] = len(best)
        for place, key in enumerate(best):
            lists.neighbors[lists.starts[i] + place] = key & 0xFFFFFFFF
            lists.scores[lists.starts[i] + place] = -(key >> 32) / scale
