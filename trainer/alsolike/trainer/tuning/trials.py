"""Scores settings on the validation split, and repeats no step whose inputs a kept trial shares."""

import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from alsolike.jit import Float64s
from alsolike.trainer import learning, model, similarity
from alsolike.trainer.evaluation.metrics import accuracy_of, standard_error
from alsolike.trainer.evaluation.rankings import rank_by_lists
from alsolike.trainer.evaluation.splitting import Split
from alsolike.trainer.model import Trial
from alsolike.trainer.settings import Settings

AT = 20
GRAM_PARAMETERS = ("user-power", "training-value-power")
REGRESSION_PARAMETERS = (*GRAM_PARAMETERS, "candidates", "ridge", "popularity-ridge")


class Outcome(NamedTuple):
    """A trial, with the steps of `learned` that later trials can start from."""

    settings: Settings
    scores: Float64s  # each user's recall plus NDCG
    gram: learning.Gram | None = None
    pairs: learning.Pairs | None = None

    def beats(self, other: "Outcome", enough: float = math.inf) -> bool:
        """Whether it is ahead on the same users by over a standard error, or by `enough` of the other's score."""
        gains = self.scores - other.scores
        return bool(gains.mean() > standard_error(gains) or gains.mean() / enough > other.scores.mean())


@dataclass
class Validation:
    split: Split
    trials: list[Trial] = field(default_factory=list)
    regressions: int = 0  # how often that step has run

    def run(self, settings: Settings, near: Outcome | None = None) -> Outcome:
        started = time.perf_counter()
        weighting = model.weighting_of(self.split.training, settings)
        gram = pairs = None
        if settings.method == "learned":
            weighting = learning.serving_weighting(weighting, settings)
            gram, pairs = self._steps(settings, near)
            neighbors = learning.weights_of(pairs, settings)
        else:
            likes = model.likes_of(self.split.training, weighting)
            neighbors = similarity.fit_similarity(similarity.limit_support(likes, settings)[0], settings)
        rankings = rank_by_lists(neighbors, weighting, self.split, AT, settings.threads)
        _, recall, ndcg = accuracy_of(rankings.items, self.split)
        seconds = time.perf_counter() - started
        self.trials.append(
            Trial(settings.method, dict(settings.parameters), float(recall.mean()), float(ndcg.mean()), seconds)
        )
        return Outcome(settings, recall + ndcg, gram, pairs)

    def _steps(self, settings: Settings, near: Outcome | None) -> tuple[learning.Gram, learning.Pairs]:
        def shares(names: tuple[str, ...]) -> bool:
            return near is not None and all(near.settings.parameters[n] == settings.parameters[n] for n in names)

        gram = near.gram if near and shares(GRAM_PARAMETERS) else None
        pairs = near.pairs if near and shares(REGRESSION_PARAMETERS) else None
        if gram is None:
            gram = learning.gram_of(model.learning_input(self.split.training, settings), settings)
        if pairs is None:
            pairs = learning.pair_up(learning.regress(gram, settings), settings)
            self.regressions += 1
        return gram, pairs
