import json

import pytest

from alsolike.trainer import TrainingError
from alsolike.trainer.comparing import settings_for
from alsolike.trainer.settings import Settings
from tests.harness import F, run, write_likes


def test_methods_are_compared_beside_popularity(tmp_path):
    likes, test = write_likes(tmp_path / "f.csv", F), write_likes(tmp_path / "test.csv", {"u1": "C", "u5": "B"})
    arguments = ("evaluate", likes, "--test", test, "--method", "cosine,jaccard", "--at", 1)
    results = json.loads(run(*arguments, "--json").stdout)["results"]
    assert [(result["name"], result["recall"]["value"]) for result in results] == [
        ("cosine", 0.5),
        ("jaccard", 0.5),
        ("popularity", 0.5),
    ]
    assert "Recall@1" in run(*arguments, "--report", tmp_path / "report.html").stdout
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_an_option_goes_to_the_methods_that_take_it():
    options = Settings(neighbors=7, time_budget=5, parameters={"k1": 3})
    assert settings_for(["bm25", "auto"], options) == [
        Settings("bm25", 7, parameters={"k1": 3}),
        Settings("auto", 7, time_budget=5),
    ]
    with pytest.raises(TrainingError, match="k1"):
        settings_for(["cosine", "auto"], options)
