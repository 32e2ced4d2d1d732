"""Turns the failures that a user can put right into one line and a non-zero exit."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from alsolike.cli.output import warn

# By name, since importing them would load NumPy and gRPC for every command.
_EXPECTED = {"AlsolikeError", "ServerError", "StoreError", "TrainingError"}


@contextmanager
def plain_failures() -> Iterator[None]:
    """Also lets SIGTERM unwind as Ctrl-C does, so that a half-written version and the embedded Redis are cleaned up."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError:
        warn("Error: this machine ran out of memory")
        sys.exit(1)
    except Exception as error:
        if _EXPECTED.isdisjoint(kind.__name__ for kind in type(error).__mro__):
            raise
        warn(f"Error: {error}")
        sys.exit(1)
