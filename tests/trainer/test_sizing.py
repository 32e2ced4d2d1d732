"""The dry run's estimate against what Redis really uses."""

from contextlib import closing

import pytest

from alsolike.store.connection import Connection
from alsolike.store.keys import Dataset
from alsolike.trainer import training
from tests.harness import F, RedisServer, job_of, write_likes
from tests.shared_data import shared


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("lastfm-germany/lastfm-matrix-germany.csv", {}),
        ("lastfm-germany/lastfm-matrix-germany.csv", {"neighbors": 284}),
        ("lastfm-2k/user_artists.dat", {"neighbors": 10}),
        ("movielens-small/ratings.csv", {"method": "pearson"}),
        ("online-retail/online_retail.csv.gz", {}),
        ("groceries/groceries.csv", {"layout": "baskets"}),
    ],
)
def test_the_estimate_is_within_a_quarter(tmp_path, file, options):
    job = job_of(shared(file), **options)
    with RedisServer(tmp_path, "--latency-tracking", "no") as redis:

        def used_after(job, name):
            with closing(Connection(redis.url)) as connection:
                training.train(Dataset(connection, name), job)
            redis.client.ping()
            return redis.client.info("memory")["used_memory"]

        before = used_after(job_of(write_likes(tmp_path / "f.csv", F)), "first")
        assert training.dry_run(job).estimated_redis_bytes == pytest.approx(
            used_after(job, "default") - before, rel=0.25
        )
