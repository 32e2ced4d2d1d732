"""The `learned` method: weights that predict each item from its neighbours. docs/quality.md gives the formulas.

Each step reads only the result of the one before and a few parameters, so that tuning can keep the results:

1. `gram_of` counts co-occurrences with the similarity kernel. It is the only step that reads the likes.
2. `regress` solves one small ridge regression for each item.
3. `pair_up` joins the two estimates of each pair, and keeps each item's most promising pairs.
4. `weights_of` scales those pairs and cuts the lists.
"""

from alsolike.trainer.data import Matrix, Neighbors
from alsolike.trainer.learning.gram import Gram, gram_from, gram_of, walk_settings
from alsolike.trainer.learning.pairs import Pairs, pair_up
from alsolike.trainer.learning.parameters import PARAMETERS, resolve, serving_weighting, similar_settings
from alsolike.trainer.learning.regression import regress
from alsolike.trainer.learning.weights import weights_of
from alsolike.trainer.progress import Progress, silent
from alsolike.trainer.settings import Settings

__all__ = [
    "PARAMETERS",
    "Gram",
    "Pairs",
    "fit_learned",
    "gram_from",
    "gram_of",
    "pair_up",
    "regress",
    "resolve",
    "serving_weighting",
    "similar_settings",
    "walk_settings",
    "weights_of",
]


def fit_learned(user_items: Matrix, settings: Settings, progress: Progress = silent) -> Neighbors:
    """The lists that Recommend merges. The calls are nested so that each step's input is freed when it ends."""
    settings = resolve(settings)
    return weights_of(
        pair_up(regress(gram_of(user_items, settings, progress), settings, progress), settings, progress), settings
    )
