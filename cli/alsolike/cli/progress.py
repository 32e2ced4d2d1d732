"""Shows a long stage's progress on standard error: a bar on a terminal, and otherwise a line now and then."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from alsolike.cli.output import printable

_BAR_WIDTH = 24


def _line(stage: str, fraction: float | None, seconds: float, terminal: bool) -> str:
    done = "" if fraction is None else f" {fraction:.0%}"
    if not terminal:
        return f"{stage}{done} ({seconds:.0f} s)\n"
    bar = "" if fraction is None else f" [{'#' * round(fraction * _BAR_WIDTH):<{_BAR_WIDTH}}]"
    return f"\r{stage}{bar}{done} ({seconds:.0f} s)\x1b[K"


@contextmanager
def show_progress() -> Iterator[Callable[[str, float | None], None]]:
    """Reporting only notes the stage, and a thread draws it. So a quick run prints nothing, and any stage ticks."""
    terminal, started, finished = sys.stderr.isatty(), time.monotonic(), threading.Event()
    current: tuple[str, float | None] = ("starting", None)

    def report(stage: str, fraction: float | None) -> None:
        nonlocal current
        current = printable(stage), fraction

    def draw() -> None:
        shown, shown_at = "", started
        while not finished.wait(0.2 if terminal else 1.0):
            (stage, fraction), now = current, time.monotonic()
            if terminal or stage != shown or now - shown_at > 10:
                print(_line(stage, fraction, now - started, terminal), end="", file=sys.stderr, flush=True)
                shown, shown_at = stage, now
        if terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    drawer = threading.Thread(target=draw, daemon=True)
    drawer.start()
    try:
        yield report
    finally:
        finished.set()
        drawer.join()
