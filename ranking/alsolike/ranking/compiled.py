"""Moved: import these from `alsolike.jit`."""

from alsolike.jit import (
    Bytes,
    Flags,
    Float32s,
    Float64s,
    Function,
    Int32s,
    Int64s,
    borrowed,
    compiled,
    float64,
    helper,
    inlined,
    int64,
)

__all__ = [
    "Bytes",
    "Flags",
    "Float32s",
    "Float64s",
    "Function",
    "Int32s",
    "Int64s",
    "borrowed",
    "compiled",
    "float64",
    "helper",
    "inlined",
    "int64",
]
