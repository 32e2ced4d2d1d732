"""Keeps one stage's leftovers out of the next stage's peak."""

import ctypes


def release_freed_memory() -> None:
    """glibc holds on to what threads have freed. Other C libraries have no such call, and less need of it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
