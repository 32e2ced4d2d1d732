"""Refuses a new model that looks like an accident beside the live one. docs/training.md derives the thresholds."""

from dataclasses import dataclass

import numpy as np

from alsolike.ranking.texts import UNKNOWN, Texts, Vocabulary, find_all
from alsolike.store.errors import DataLossError
from alsolike.store.item_table import read_item_table
from alsolike.store.keys import Dataset
from alsolike.store.lists import read_lists
from alsolike.store.manifest import Manifest, read_manifest
from alsolike.trainer.candidate import Candidate
from alsolike.trainer.errors import TrainingError

MIN_GUARDED_ROWS = 1000
MIN_SHARE = 0.5
MIN_RESEMBLANCE = 0.05
_SAMPLE_ITEMS = 200
_SAMPLE_NEIGHBORS = 20


@dataclass(frozen=True)
class Check:
    name: str
    live: float
    new: float
    least: float

    def __str__(self) -> str:
        if self.name == "resemblance":
            return (
                f"popular items keep {self.new:.1%} of their nearest neighbours (the least allowed is {self.least:.0%})"
            )
        spelling = ".0%" if self.name == "coverage" else ","
        return f"{self.name} fell from {self.live:{spelling}} to {self.new:{spelling}}"


def resemblance(dataset: Dataset, live: Manifest, candidate: Candidate) -> float:
    """The share of their nearest neighbours that the live model's most liked items keep, beyond what chance would."""
    table = read_item_table(dataset, live)
    ids, lengths = Texts(table.id_offsets, table.id_bytes), table.similar_lengths
    by_likes = np.argsort(-table.like_counts, kind="stable")
    sample = by_likes[lengths[by_likes] > 0][:_SAMPLE_ITEMS]
    if not len(sample):
        return 1.0
    old = read_lists(
        dataset, live.version, "similar", ids.take(sample).encoded(), lengths[sample], live.scales["similar"]
    )
    vocabulary = Vocabulary.of(candidate.item_ids)
    old_lists = np.split(find_all(vocabulary, old.data, old.starts, old.ends), np.cumsum(lengths[sample])[:-1])
    rows = vocabulary.rows(ids.take(sample))
    new_lists = candidate.similar_to(rows[rows != UNKNOWN])
    # In a small catalogue any two lists overlap, so fewer neighbours are compared there.
    top = int(np.clip(candidate.item_ids.size // 10, 1, _SAMPLE_NEIGHBORS))
    kept = sum(
        np.isin(old_lists[n][:top], new[:top]).mean() - top / candidate.item_ids.size
        for n, new in zip(np.flatnonzero(rows != UNKNOWN), new_lists, strict=True)
    )
    return max(float(kept) / len(sample), 0.0)


def _alike(live: Manifest, new: Manifest) -> bool:
    return live.settings == new.settings or (live.tuned and new.tuned)


def compare(dataset: Dataset, live_version: str, new: Manifest, candidate: Candidate) -> list[Check]:
    """The checks that apply. A live model that has lost keys is not defended with them: a retrain is its cure."""
    checks: list[Check] = []
    try:
        live = read_manifest(dataset, live_version)
        if live.counts.rows < MIN_GUARDED_ROWS:
            return checks
        for name in ("rows", "users", "items"):
            before = getattr(live.counts, name)
            checks.append(Check(name, before, getattr(new.counts, name), before * MIN_SHARE))
        # Live events pile up, and could hide the loss of the files' rows.
        before, after = live.counts.file_rows, new.counts.file_rows
        if before >= MIN_GUARDED_ROWS and (before, after) != (live.counts.rows, new.counts.rows):
            checks.append(Check("rows in files", before, after, before * MIN_SHARE))
        if _alike(live, new):
            coverage, new_coverage = (model.counts.covered_items / model.counts.items for model in (live, new))
            checks.append(Check("coverage", coverage, new_coverage, coverage * MIN_SHARE))
            checks.append(Check("resemblance", 1.0, resemblance(dataset, live, candidate), MIN_RESEMBLANCE))
    except DataLossError:
        pass
    return checks


def enforce(checks: list[Check], live_version: str, new: Manifest) -> None:
    if not new.counts.covered_items and (live_version or new.counts.rows >= MIN_GUARDED_ROWS):
        raise TrainingError(
            f"the new model was refused, as none of its {new.counts.items:,} items has a neighbour. See with --dry-run "
            "how the files are read, check --min-value and --min-overlap, or pass --force"
        )
    if failed := [str(check) for check in checks if check.new < check.least]:
        raise TrainingError(
            f"the new model was refused, and {live_version} stays live: {'; '.join(failed)}. "
            "Look for a truncated export or swapped columns, or pass --force"
        )
