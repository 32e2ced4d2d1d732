"""Turns rows into columns."""

import numpy as np

from alsolike.ranking.compiled import Int64s
from alsolike.trainer.data import Matrix


def column_counts(matrix: Matrix) -> Int64s:
    return np.bincount(matrix.columns, minlength=matrix.column_count)


def transpose(matrix: Matrix) -> Matrix:
    order = np.argsort(matrix.columns, kind="stable")
    rows = np.repeat(np.arange(len(matrix.offsets) - 1, dtype=np.int32), np.diff(matrix.offsets))
    offsets = np.concatenate(([0], np.cumsum(column_counts(matrix))))
    values = None if matrix.values is None else matrix.values[order]
    return Matrix(offsets, rows[order], values, len(matrix.offsets) - 1)
