"""Exact top-k item similarities. docs/methods.md gives the formulas.

`fit_similarity` is the one-block case of these steps, which give the same bits for any split of the items into parts:

1. `user_extents` of each part, joined by `Extents.join`; then `user_sums` of each part, added up.
2. `describe_population` from those and the parts' `column_counts`.
3. `prepare_block` for each part, and `score_scale` from the blocks' `reach`.
4. For each source block: `multiply` by itself (as None) and by each other block, `merge`, and `as_neighbors`.
"""

from alsolike.trainer.similarity.blocks import Block, prepare_block, score_scale
from alsolike.trainer.similarity.fit import (
    Product,
    as_neighbors,
    fit_block,
    fit_similarity,
    merge,
    multiply,
    only_block,
)
from alsolike.trainer.similarity.methods import METHODS, RATING_METHODS, resolve
from alsolike.trainer.similarity.scores import scale_for, snap
from alsolike.trainer.similarity.support import SupportReport, item_support, limit_support
from alsolike.trainer.similarity.transposition import column_counts, transpose
from alsolike.trainer.similarity.weights import Extents, Population, describe_population, user_extents, user_sums

__all__ = [
    "METHODS",
    "RATING_METHODS",
    "Block",
    "Extents",
    "Population",
    "Product",
    "SupportReport",
    "as_neighbors",
    "column_counts",
    "describe_population",
    "fit_block",
    "fit_similarity",
    "item_support",
    "limit_support",
    "merge",
    "multiply",
    "only_block",
    "prepare_block",
    "resolve",
    "scale_for",
    "score_scale",
    "snap",
    "transpose",
    "user_extents",
    "user_sums",
]
