"""Lets a saturated worker answer several calls back to back.

gRPC's code and ours do not fit the processor's caches together. Taking turns call by call, each runs cold, and the
worker answers a fifth fewer calls. A worker with time to spare answers each call at once.
"""

import asyncio
from collections.abc import Awaitable, Callable
from time import perf_counter

# A method answers at once if it can, and otherwise returns what to wait for.
Outcome = bytes | Awaitable[bytes]
Method = Callable[[bytes], Outcome]

_SIZE = 16
_PAUSE_SECONDS = 0.0003  # a gap between calls that a saturated worker does not see
_STREAK = 24  # calls without such a gap, after which it counts as saturated


async def settled(outcome: Outcome) -> bytes:
    return outcome if isinstance(outcome, bytes) else await outcome


class Group:
    def __init__(self) -> None:
        self._waiting: list[tuple[Method, bytes, asyncio.Future[Outcome]]] = []
        self._streak, self._pause_at, self._watching = 0, 0.0, False

    def wanted(self) -> bool:
        """Note a call's arrival, and say whether it should join."""
        now = perf_counter()
        self._streak = self._streak + 1 if now < self._pause_at else 0
        self._pause_at = now + _PAUSE_SECONDS
        return self._streak > _STREAK or bool(self._waiting)

    def join(self, method: Method, message: bytes) -> asyncio.Future[Outcome]:
        loop = asyncio.get_running_loop()
        self._waiting.append((method, message, turn := loop.create_future()))
        if len(self._waiting) == _SIZE:
            self._run()
            self._streak, self._pause_at = _STREAK, perf_counter() + _SIZE * _PAUSE_SECONDS  # sending comes first
        elif not self._watching:
            self._watch(loop)
        return turn

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        """Looks at each turn of the loop, since its timers count whole milliseconds."""
        self._watching = bool(self._waiting) and perf_counter() < self._pause_at
        if self._watching:
            loop.call_soon(self._watch, loop)
        else:
            self._run()

    def _run(self) -> None:
        waiting, self._waiting = self._waiting, []
        for method, message, turn in waiting:
            if not turn.cancelled():
                try:
                    turn.set_result(method(message))
                except Exception as error:
                    turn.set_exception(error)
