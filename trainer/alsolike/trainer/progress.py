"""How long stages report their progress, without knowing who listens."""

from collections.abc import Callable

# Called with a stage's name and the fraction of it that is done, or None where that is not known. Any thread may call.
Progress = Callable[[str, float | None], None]


def silent(stage: str, fraction: float | None) -> None:
    """Report nothing."""
