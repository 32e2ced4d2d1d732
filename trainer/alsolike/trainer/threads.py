"""Runs compiled kernels, which release the GIL, over chunks of work on plain threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from alsolike.trainer.progress import Progress, silent

Chunk = tuple[int, int]
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """`threads`, or by default the number of cores that this process may use."""
    if threads is not None:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def balanced_chunks(offsets: NDArray[Any], count: int) -> list[Chunk]:
    """At most `count` ranges of rows of about equal work, where row `r` costs `offsets[r + 1] - offsets[r]`."""
    shares = np.linspace(offsets[0], offsets[-1], max(count, 1) + 1)[1:-1].astype(offsets.dtype)
    return list(pairwise(sorted({0, *np.searchsorted(offsets, shares).tolist(), len(offsets) - 1})))


def run_chunks(
    task: Callable[[int, int, int], object],
    chunks: list[Chunk],
    threads: int | None,
    progress: Progress = silent,
    stage: str = "",
) -> None:
    """Call `task(worker, start, stop)` for each chunk, in order of starting.

    `worker` is below `thread_count(threads)` and belongs to one thread, so it can pick that thread's scratch space.
    After Ctrl-C or a failure no further chunk starts, so keep each chunk to a fraction of a second.
    """
    waiting = enumerate(chunks)
    lock = threading.Lock()
    stopped = threading.Event()

    def work(worker: int) -> None:
        try:
            while not stopped.is_set():
                with lock:
                    number, chunk = next(waiting, (0, None))
                    if chunk is None:
                        return
                    progress(stage, number / len(chunks))
                task(worker, *chunk)
        finally:
            stopped.set()

    workers = min(thread_count(threads), len(chunks))
    with ThreadPoolExecutor(max(workers - 1, 1)) as pool:
        others = [pool.submit(work, worker) for worker in range(1, workers)]
        work(0)
        for other in others:
            other.result()
    progress(stage, 1.0)


def in_order(submissions: Iterable[Future[Result]], ahead: int) -> Iterator[Result]:
    """The results of tasks that are submitted as they are iterated over, with only `ahead` waiting in memory."""
    running = deque[Future[Result]]()
    for future in submissions:
        running.append(future)
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
