"""Typed clients."""
