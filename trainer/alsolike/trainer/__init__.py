"""Reads files, fits, evaluates and publishes models."""

from alsolike.trainer.api import SimilarItems, fit
from alsolike.trainer.errors import TrainingError

__all__ = ["SimilarItems", "TrainingError", "fit"]
