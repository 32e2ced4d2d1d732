"""The one way that this project compiles a function, and the array types that compiled code passes around."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]

# Casts for compiled code, where an `int` and a `float` are these types.
int64 = cast(Callable[[Any], int], np.int64)
float64 = cast(Callable[[Any], float], np.float64)

Function = TypeVar("Function", bound=Callable[..., Any])


_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile on first call and cache on disk. The GIL is released, so plain threads run kernels in parallel."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """For a function that only compiled code calls. Without an entry from Python it compiles several times faster."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """As `helper`, for a small function in a hot loop: inlining spares the reference counting of its arrays."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))
