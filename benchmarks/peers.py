"""Other libraries' top-k item similarities, each called in the fastest way that it offers.

Every function takes a users-by-items matrix. The peers may leave their lists unsorted, and count an item as one of its
own neighbours, both of which spare them work.
"""

from functools import partial

import numpy as np
from scipy import sparse


def implicit_cosine(user_items: sparse.csr_matrix, neighbors: int, threads: int) -> sparse.csr_matrix:
    from implicit.nearest_neighbours import all_pairs_knn

    # CosineRecommender.fit does the same, with slower conversions around it.
    return all_pairs_knn(_unit_columns(user_items, np.float64), neighbors, show_progress=False, num_threads=threads)


def similaripy_cosine(
    user_items: sparse.csr_matrix, neighbors: int, threads: int, block_size: int | None = 0
) -> sparse.coo_array:
    import similaripy

    return similaripy.cosine(user_items.T, k=neighbors, verbose=False, num_threads=threads, block_size=block_size)


def sparse_dot_topn_cosine(user_items: sparse.csr_matrix, neighbors: int, threads: int) -> sparse.csr_matrix:
    from sparse_dot_topn import sp_matmul_topn

    scaled = _unit_columns(user_items, np.float32)
    return sp_matmul_topn(scaled.T.tocsr(), scaled, top_n=neighbors, n_threads=threads)


PEERS = {
    "implicit": implicit_cosine,
    "similaripy": similaripy_cosine,
    "similaripy, unblocked": partial(similaripy_cosine, block_size=None),
    "sparse-dot-topn": sparse_dot_topn_cosine,
}


def surprise_pearson(user_items: sparse.csr_matrix):
    """A call that fits Surprise's item-based Pearson. Loading the ratings is done here, outside the timing."""
    import pandas as pd
    from surprise import Dataset, KNNBasic, Reader

    entries = user_items.tocoo()
    table = pd.DataFrame({"user": entries.row, "item": entries.col, "rating": entries.data})
    ratings = Dataset.load_from_df(table, Reader(rating_scale=(0.5, 5))).build_full_trainset()
    options = {"name": "pearson", "user_based": False, "min_support": 3}
    return lambda: KNNBasic(sim_options=options, verbose=False).fit(ratings)


def _unit_columns(user_items: sparse.csr_matrix, dtype: type) -> sparse.csr_matrix:
    def with_values(values: np.ndarray) -> sparse.csr_matrix:
        return sparse.csr_matrix((values, user_items.indices, user_items.indptr), user_items.shape)

    squares = with_values(user_items.data**2).T @ np.ones(user_items.shape[0], np.float32)
    values = (np.maximum(squares, 1e-30) ** -0.5).astype(dtype)[user_items.indices]
    values *= user_items.data
    return with_values(values)
