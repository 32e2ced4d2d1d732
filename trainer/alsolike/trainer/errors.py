"""Failures that the user can put right."""


class TrainingError(ValueError):
    """Bad input or settings. The message is one line: what was wrong, with which value, and what to do."""
