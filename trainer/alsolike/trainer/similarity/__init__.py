"""Exact top-k item similarities. docs/methods.md gives the formulas."""

from alsolike.trainer.similarity.fit import fit_similarity
from alsolike.trainer.similarity.methods import METHODS, RATING_METHODS, resolve
from alsolike.trainer.similarity.scores import scale_for, snap
from alsolike.trainer.similarity.support import SupportReport, item_support, limit_support
from alsolike.trainer.similarity.transposition import transpose

__all__ = [
    "METHODS",
    "RATING_METHODS",
    "SupportReport",
    "fit_similarity",
    "item_support",
    "limit_support",
    "resolve",
    "scale_for",
    "snap",
    "transpose",
]
