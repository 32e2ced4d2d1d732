"""The settings of `learned`, with their defaults."""

from dataclasses import replace

from alsolike.ranking.weighting import NO_TIME, Weighting
from alsolike.trainer import similarity
from alsolike.trainer.errors import TrainingError
from alsolike.trainer.settings import Settings
from alsolike.trainer.similarity.methods import Range, resolve_parameters

MOST_CANDIDATES = 600
DAY = 86_400

PARAMETERS: dict[str, tuple[float, Range]] = {
    # The co-occurrences
    "user-power": (0.5, Range(0, 2)),
    "training-value-power": (0.0, Range(0, 1)),
    # The regressions
    "candidates": (160, Range(1, MOST_CANDIDATES, whole=True)),
    "ridge": (4.0, Range(0.01, 1e6)),
    "popularity-ridge": (2.0, Range(0, 1e6)),
    # The stored weights
    "agreement-power": (0.5, Range(0, 3)),
    "weight-power": (1.0, Range(0.1, 3)),
    "source-power": (0.1, Range(-1, 1)),
    "neighbor-power": (0.0, Range(-1, 1)),
    # A user's history, when it is served
    "value-power": (1.0, Range(0, 2)),
    "history-half-life-days": (0.0, Range(0, 1e6)),
}


def similar_settings(settings: Settings) -> Settings:
    """Learned weights say what else to recommend, not what is alike, so SimilarItems keeps cosine lists."""
    return replace(settings, method="cosine", parameters={})


def resolve(settings: Settings) -> Settings:
    """Check the settings, and fill in the defaults."""
    parameters = resolve_parameters(settings, PARAMETERS)
    return replace(similarity.resolve(similar_settings(settings)), method="learned", parameters=parameters)


def serving_weighting(weighting: Weighting, settings: Settings) -> Weighting:
    """How Recommend weighs each like of a user's history."""
    half_life = settings.parameters["history-half-life-days"] * DAY
    if half_life and weighting.latest_time == NO_TIME:
        raise TrainingError(
            "--param history-half-life-days needs times, and the input has none; name their column with --time-column"
        )
    power = settings.parameters["value-power"]
    return weighting._replace(value_power=power, half_life=half_life or weighting.half_life)
