"""What an evaluation found, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

METRIC_TITLES = {
    "recall": "Recall",
    "ndcg": "NDCG",
    "precision": "Precision",
    "hit_rate": "Hit rate",
    "coverage": "Coverage",
    "popularity_bias": "Popularity bias",
    "rmse": "RMSE",
}


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def describe(self) -> str:
        digits = 4 if self.value <= 1 else 3 if self.value < 10 else 1
        return f"{self.value:.{digits}f} ±{max(self.high - self.value, self.value - self.low):.{digits}f}"


@dataclass(frozen=True)
class Group:
    """The scored users with `least` to `most` training likes."""

    least: int
    most: int
    users: int


@dataclass(frozen=True)
class Result:
    """One row of the comparison."""

    name: str  # the method asked for, `popularity` or `user-based METHOD`
    settings: dict[str, Any]  # for `auto`, the winner's
    recall: Estimate
    ndcg: Estimate
    precision: Estimate
    hit_rate: Estimate
    coverage: Estimate
    popularity_bias: Estimate | None  # None when fewer than two users got a ranking
    rmse: Estimate | None  # for ratings
    predicted_share: float | None  # of the test ratings, those that the method itself could predict
    ndcg_by_group: tuple[Estimate, ...]
    fit_seconds: float
    query_seconds: float  # for one user on one thread; for user-based methods, with the search for similar users


@dataclass(frozen=True)
class Item:
    id: str
    title: str
    hit: bool = False


@dataclass(frozen=True)
class Sample:
    """The start of one user's lists."""

    user_id: str
    like_count: int
    likes: tuple[Item, ...]
    test_like_count: int
    test_likes: tuple[Item, ...]
    rankings: tuple[tuple[Item, ...], ...]  # in the order of the results


@dataclass(frozen=True)
class Evaluation:
    at: int
    scoring: str
    split: Literal["time", "random", "file"]
    test_share: float | None  # None with a test file
    seed: int
    feedback: str
    items: int  # with a training like
    training_likes: int
    test_likes: int
    users: int  # with a test like
    cold_users: int  # of those, the ones without a training like, for whom only popularity finds anything
    repeated_pairs: int  # left out of the test file because the training data has them
    results: tuple[Result, ...]
    groups: tuple[Group, ...]
    samples: tuple[Sample, ...]

    def to_json(self) -> dict[str, Any]:
        """Everything but the samples, in the types that `json.dumps` takes."""
        return {name: value for name, value in asdict(self).items() if name != "samples"}

    def metrics(self) -> dict[str, str]:
        """The title of each field of `Result` that holds an estimate here."""
        return {
            name: title if name in ("rmse", "coverage", "popularity_bias") else f"{title}@{self.at}"
            for name, title in METRIC_TITLES.items()
            if any(getattr(result, name) for result in self.results)
        }

    def table(self) -> list[list[str]]:
        """The comparison as text: a header, then a row for each result."""
        metrics = self.metrics()
        rows = [["Method", *metrics.values(), "Fit", "Per query"]]
        for result in self.results:
            estimates = (getattr(result, name) for name in metrics)
            figures = [estimate.describe() if estimate else "-" for estimate in estimates]
            rows.append([result.name, *figures, f"{result.fit_seconds:.1f} s", f"{result.query_seconds * 1e6:,.0f} µs"])
        return rows

    def describe(self) -> list[str]:
        """How the figures came about, a sentence a line."""
        if self.test_share is None:
            source = "Tested on the test file"
        elif self.split == "time":
            source = f"Tested on the latest {self.test_share * 100:g}% of each user's items"
        else:
            source = f"Tested on a random {self.test_share * 100:g}% of each user's items, with seed {self.seed}"
        lines = [
            f"{source}: {self.test_likes:,} likes by {self.users:,} users.",
            f"Trained on {self.training_likes:,} likes of {self.items:,} items; ranked with {self.scoring} scoring.",
            "± gives the 95% confidence interval.",
        ]
        if self.cold_users:
            lines.append(f"Users with no training like, for whom only popularity ranks anything: {self.cold_users:,}.")
        if self.repeated_pairs:
            lines.append(f"Test pairs left out because the training data has them: {self.repeated_pairs:,}.")
        return lines
