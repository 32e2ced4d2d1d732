"""`alsolike demo`."""

import pytest

from alsolike.cli.sample_log import SCENES
from tests.harness import F, RedisServer, run, write_likes
from tests.shared_data import shared


def tables(result):
    """The items of the SimilarItems table and of the Recommend table."""
    assert result.returncode == 0, result.stderr
    return [[line.split("  ")[0] for line in part.splitlines()[2:]] for part in result.stdout.split("\n\n")[1:3]]


def test_the_sample_demo_makes_sense_and_leaves_real_stores_alone(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with RedisServer(tmp_path) as redis:
        run("train", write_likes(tmp_path / "f.csv", F), "--redis", redis.url)
        before = {key: redis.client.dump(key) for key in redis.client.scan_iter()}
        result = run("demo", ALSOLIKE_REDIS=redis.url, ALSOLIKE_DATA_DIR=str(tmp_path / "real"), TMPDIR=str(scratch))
        assert before and before == {key: redis.client.dump(key) for key in redis.client.scan_iter()}
    assert not (tmp_path / "real").exists() and not list(scratch.iterdir())
    similar, recommended = tables(result)
    jazz, indie = (set(scene) for scene in SCENES if scene[0] in ("Miles Davis", "Radiohead"))
    assert "generated" in result.stdout
    assert len(similar) == 5 and set(similar) < jazz
    assert set(recommended) < jazz | indie and set(recommended) & jazz and set(recommended) & indie


def test_the_demo_asks_about_the_most_liked_items_of_a_file(tmp_path):
    assert tables(run("demo", write_likes(tmp_path / "my likes.csv", F))) == [["B", "C", "D"], ["C", "D"]]


def test_the_demo_runs_on_lastfm():
    assert list(map(len, tables(run("demo", shared("lastfm-germany/lastfm-matrix-germany.csv"))))) == [5, 5]


@pytest.mark.parametrize("exists", [False, True])
def test_a_missing_or_empty_file_is_named(tmp_path, exists):
    if exists:
        (tmp_path / "likes.csv").touch()
    result = run("demo", tmp_path / "likes.csv")
    assert result.returncode == 1 and "likes.csv" in result.stderr.splitlines()[-1]
