"""The similarity methods, with the settings that each one takes and their defaults."""

import math
from dataclasses import replace
from numbers import Integral, Real
from typing import NamedTuple

from alsolike.trainer.errors import TrainingError
from alsolike.trainer.settings import Settings


class Range(NamedTuple):
    least: float
    most: float
    whole: bool = False


PARAMETERS: dict[str, dict[str, tuple[float, Range]]] = {
    "cosine": {"scale-users": (1, Range(0, 1, whole=True))},
    "bm25": {"k1": (1.2, Range(0, 1000)), "b": (0.75, Range(0, 1))},
    "walk": {
        "user-power": (0.5, Range(0, 2)),
        "source-power": (0.7, Range(0, 2)),
        "neighbor-power": (0.4, Range(0, 2)),
    },
    "jaccard": {},
    "pearson": {},
    "adjusted-cosine": {},
    "euclidean": {"mean": (1, Range(0, 1, whole=True))},
}
METHODS = tuple(PARAMETERS)
COSINE, BM25, WALK, JACCARD, PEARSON, ADJUSTED_COSINE, EUCLIDEAN = range(len(METHODS))  # as compiled code knows them
RATING_METHODS = ("pearson", "adjusted-cosine", "euclidean")
UNBOUNDED_METHODS = ("bm25", "walk")  # every other method rates an item against itself as 1, and no pair higher

MAX_HISTORY = 25_000
RATING_SHRINKAGE = 100.0
RATING_OVERLAP = 3

COUNT = Range(1, 2**31 - 1, whole=True)
RANGES = {
    "neighbors": Range(1, 10_000, whole=True),
    "min_value": Range(-1e15, 1e15),
    "half_life": Range(1e-3, 1e15),
    "min_item_support": COUNT,
    "min_user_support": COUNT,
    "max_history": COUNT,
    "shrinkage": Range(0, 1e9),
    "min_overlap": COUNT,
    "min_similarity": Range(-1e15, 1e15),
    "threads": Range(1, 1024, whole=True),
}


def resolve(settings: Settings) -> Settings:
    """Check the settings, and fill in each default that does not depend on the data.

    `min_similarity` stays None where only positive similarities are wanted.
    """
    method = settings.method
    if method not in METHODS:
        raise TrainingError(f"There is no similarity method {method!r}; use one of {', '.join(METHODS)}.")
    for name, allowed in RANGES.items():
        if (value := getattr(settings, name)) is not None or name == "neighbors":
            _check(f"--{name.replace('_', '-')}", value, allowed, Integral if allowed.whole else Real)
    rated = method in RATING_METHODS
    if settings.half_life is not None and (rated or method == "jaccard"):
        raise TrainingError(f"--half-life has no effect on {method}; leave it out, or use cosine, bm25 or walk.")
    if method not in UNBOUNDED_METHODS and (settings.min_similarity or 0) > 1:
        raise TrainingError(f"--min-similarity is {settings.min_similarity}, but {method} never exceeds 1; lower it.")
    if method == "euclidean" and settings.shrinkage is not None:
        # The mean is part of the default guard against weak evidence, which the user has replaced.
        settings = replace(settings, parameters={"mean": 0, **settings.parameters})
    resolved = replace(
        settings,
        min_user_support=settings.min_user_support or 1,
        max_history=settings.max_history or MAX_HISTORY,
        shrinkage=(RATING_SHRINKAGE if rated else 0.0) if settings.shrinkage is None else settings.shrinkage,
        min_overlap=settings.min_overlap or (RATING_OVERLAP if rated else 1),
        parameters=resolve_parameters(settings, PARAMETERS[method]),
    )
    if (resolved.min_user_support or 0) > (resolved.max_history or 0):
        raise TrainingError(
            f"--min-user-support {resolved.min_user_support} is above --max-history {resolved.max_history}, "
            "which leaves no users; change one of them."
        )
    return resolved


def resolve_parameters(settings: Settings, known: dict[str, tuple[float, Range]]) -> dict[str, float]:
    """Check `--param` against each known name's range, and fill in the defaults."""
    for name, value in settings.parameters.items():
        if name not in known:
            advice = f"it takes {', '.join(known)}" if known else "it takes no parameters"
            raise TrainingError(f"--param {name!r} has no effect on {settings.method}; {advice}.")
        _check(f"--param {name}", value, known[name][1], Real)
    return {name: float(settings.parameters.get(name, default)) for name, (default, _) in known.items()}


def _check(option: str, value: float, allowed: Range, kind: type) -> None:
    least, most, whole = allowed
    if not (isinstance(value, kind) and least <= value <= most and (not whole or value == math.floor(value))):
        wanted = f"a whole number from {least:,} to {most:,}" if whole else f"a number from {least:g} to {most:g}"
        raise TrainingError(f"{option} is {value!r}; give {wanted}.")
