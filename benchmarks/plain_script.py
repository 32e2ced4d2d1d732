"""What a team would write without alsolike: `python -m benchmarks.plain_script FILE REDIS_URL PEER`.

It reads with pandas, fits cosine with a peer, and writes each list best first through a redis-py pipeline. It stores no
histories, checks nothing and switches nothing.
"""

import os
import sys

import numpy as np
import pandas as pd
import redis
from scipy import sparse

from benchmarks.peers import PEERS

NEIGHBORS = 100


def read(path: str) -> tuple[sparse.csr_matrix, list[str]]:
    if path.endswith(".csv"):  # the wide Last.fm table
        table = pd.read_csv(path, index_col=0)
        return sparse.csr_matrix(table.to_numpy(np.float32)), list(table.columns)
    table = pd.read_csv(path, sep="\t", keep_default_na=False)
    users, _ = pd.factorize(table["user"])
    items, names = pd.factorize(table["artist"])
    return sparse.csr_matrix((np.log1p(table["plays"].to_numpy(np.float32)), (users, items))), list(names)


def main(path: str, url: str, peer: str) -> None:
    user_items, names = read(path)
    similar = PEERS[peer](user_items, NEIGHBORS + 1, len(os.sched_getaffinity(0))).tocsr()
    pipeline = redis.Redis.from_url(url).pipeline(transaction=False)
    for item, name in enumerate(names):
        entries = slice(similar.indptr[item], similar.indptr[item + 1])
        order = np.argsort(-similar.data[entries])
        pairs = zip(similar.indices[entries][order].tolist(), similar.data[entries][order].tolist(), strict=True)
        if members := {names[other]: score for other, score in pairs if other != item}:
            pipeline.zadd(f"similar:{name}", members)
        if len(pipeline) == 1000:
            pipeline.execute()
    pipeline.execute()


if __name__ == "__main__":
    main(*sys.argv[1:])
