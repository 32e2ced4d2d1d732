"""Reads files, fits, evaluates and publishes models."""
