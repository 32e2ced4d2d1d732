"""Numba's disk cache, made to notice more changes and to load faster."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

modules_with_kernels: set[str] = set()


def _reachable(name: str, seen: set[str]) -> Iterator[str]:
    """A module, and those with kernels that it has imported, at any depth."""
    if name not in seen and name in modules_with_kernels:
        seen.add(name)
        yield name
        for value in list(vars(sys.modules[name]).values()):
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
            yield from _reachable(home, seen)


@cache
def _fingerprint(name: str) -> bytes:
    """Of a module's source and of the numbers that it imports, which are compiled in as constants."""
    module = sys.modules[name]
    numbers = [item for item in vars(module).items() if isinstance(item[1], int | float)]
    return hashlib.sha256(Path(str(module.__file__)).read_bytes() + repr(numbers).encode()).digest()


class _StandAlone(CompileResult):  # type: ignore[misc]
    def _find_referenced_environments(self) -> list[Any]:
        """Loading would import the module of each function that a kernel calls, for Python objects that none uses."""
        return []


class KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _files(self) -> Any:
        """Numba looks only at a kernel's own file, and so would go on running old code that it calls in another."""
        files, modules = FunctionCache(self._function), sorted(_reachable(self._function.__module__, set()))
        files._cache_file._source_stamp = b"".join(map(_fingerprint, modules))
        return files

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that compiling needs, SciPy included: a third of the time of a small run."""
        rtsys.initialize(context)
        return self._files._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        self._files.save_overload(signature, _StandAlone(*result))
