"""The `auto` method: picks the method and the settings that rank best on a validation split of the training data."""

from alsolike.trainer.tuning.search import resolve, tune

__all__ = ["resolve", "tune"]
