"""Runs plain functions as Ray tasks.

Ray runs a task again when its worker or its result is lost, so each must give the same result every time.
"""

import ctypes
import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from alsolike.store.errors import StoreError
from alsolike.trainer.errors import TrainingError
from alsolike.trainer.progress import Progress

Ref = Any  # of a value in Ray's object store; a task that is given one gets the value


def submit(function: Callable[..., Any], *arguments: Any, **options: Any) -> Ref:
    """`options` are Ray's."""
    return _call.options(name=function.__name__.strip("_"), **options).remote(function, *arguments)


def submit_split(function: Callable[..., Sequence[Any]], count: int, *arguments: Any) -> list[Ref]:
    """For a function with `count` results, which go to different tasks."""
    if count == 1:
        return [submit(lambda *given: function(*given)[0], *arguments)]
    return list(submit(function, *arguments, num_returns=count))


def submit_stream(function: Callable[..., Iterator[Any]], *arguments: Any) -> Iterator[Ref]:
    """For a generator. The task starts now, and its results can be collected later."""
    stream: Iterator[Ref] = _stream.options(name=function.__name__.strip("_")).remote(function, *arguments)
    return stream


def fetch(ref: Ref) -> Any:
    with _plain_failures():
        return _owned(ray.get(ref))


def fetch_each(refs: Sequence[Ref], progress: Progress, stage: str) -> Iterator[Any]:
    """In order, and one at a time."""
    for done, ref in enumerate(refs):
        progress(stage, done / len(refs))
        yield fetch(ref)


@ray.remote
def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*map(_owned, arguments))


@ray.remote
def _stream(function: Callable[..., Iterator[Any]], *arguments: Any) -> Iterator[Any]:
    for result in function(*map(_owned, arguments)):
        yield result
        _leave_shared_pages()


def _owned(value: Any) -> Any:
    """A private copy. Ray's arrays are read-only, and Numba would compile each kernel again for those."""
    value = deepcopy(value)
    _leave_shared_pages()
    return value


def _leave_shared_pages() -> None:
    """Unmap the object store's pages, which keep their contents.

    Linux charges a process for every shared page that it has ever touched. Each worker would soon appear to be the
    size of the whole store, to `top` and to the kernel's choice of what to kill.
    """
    with suppress(FileNotFoundError):  # not Linux
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            if b"/plasma" in line and line.split()[1].endswith(b"s"):
                start, end = (int(bound, 16) for bound in line.split()[0].split(b"-"))
                ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


@contextmanager
def _plain_failures() -> Iterator[None]:
    """A task's failure as it would be in this process, and Ray's own as one line."""
    try:
        yield
    except RayError as error:
        cause: BaseException = error
        while isinstance(cause, RayTaskError):
            cause = cause.cause
        if isinstance(cause, TrainingError | StoreError):
            raise cause from None
        if not isinstance(cause, RayError | MemoryError):
            raise
        reason = str(cause).strip().partition("\n")[0].rstrip(".")[:300]
        raise TrainingError(
            f"Ray gave up on a task ({type(cause).__name__}: {reason}); check the nodes' memory and disks"
        ) from None
