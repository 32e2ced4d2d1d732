import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alsolike.server.search import _edits
from alsolike.v1 import recommender_pb2 as pb
from tests.harness import failure, ids, write_rows
from tests.shared_data import shared

ARTISTS = [
    *("Beyoncé", "The Rolling Stones", "Stone Roses", "Røyksopp", "Guns N' Roses", "AC/DC", "!!!", "The The"),
    *(
        "Radiohead",
        "Muse",
        "Museum",
        "Amused",
        "Dark Muse",
        "Кино",
        "宇多田ヒカル",
        "{a}*",
        "<script>",
        "a.c",
        "x" * 1024,
    ),
]


def search(service, query, **fields):
    return service.stub.SearchItems(pb.SearchItemsRequest(query=query, dataset=service.name, **fields), timeout=60)


def test_names_are_found_as_people_type_them(service):
    service.train({"u1": ARTISTS, "u2": ARTISTS})
    wanted = {
        "beyonse": "Beyoncé",
        "BEYONCE": "Beyoncé",
        "rolling stones": "The Rolling Stones",
        "stones, roling": "The Rolling Stones",
        "royksopp": "Røyksopp",
        "guns n roses": "Guns N' Roses",
        "acdc": "AC/DC",
        "!!": "!!!",
        "the the": "The The",
        "radio head": "Radiohead",
        "raidohead": "Radiohead",
        "the radiohead": "Radiohead",
        "кено": "Кино",
        "田": "宇多田ヒカル",
        "x" * 1000: "x" * 1024,
    }
    assert {query: ids(search(service, query))[:1] for query in wanted} == {q: [item] for q, item in wanted.items()}
    assert ids(search(service, "muse")) == ["Muse", "Museum", "Dark Muse", "Amused"]
    for item in ARTISTS:
        assert [(found.item_id, found.score) for found in search(service, item, limit=1).items] == [(item, 1)]
    for query in ("metallica", "zz", " ", ".*", "\u0301", "rolling blackouts", "\0"):
        assert not search(service, query).items, query


def test_popularity_then_ids_order_equal_matches(service):
    summary = service.train({"u1": ["band a", "band b", "band c", "band d"], "u2": ["band c"]})
    response = search(service, "band")
    assert (ids(response), response.model_version) == (["band c", "band a", "band b", "band d"], summary.version)
    assert [ids(search(service, "band", limit=limit)) for limit in (1, 2, 3)] == [ids(response)[:n] for n in (1, 2, 3)]


def test_search_follows_hiding_and_retraining(service, tmp_path):
    service.train({"u1": ["red one", "red two"]})
    service.update("red one", hidden=True)
    assert ids(search(service, "red")) == ["red two"]
    assert not search(service, "red one").items
    titles = write_rows(tmp_path / "items.csv", ("item", "title"), [("7", "Red Seven")])
    service.train({"u1": ["7", "8", "red two"]}, items=str(titles))
    assert [(item.item_id, item.title) for item in search(service, "red").items] == [
        ("red two", ""),
        ("7", "Red Seven"),
    ]


def test_bad_requests_are_refused(service):
    assert failure(search, service, "a")[0] == "FAILED_PRECONDITION"
    for query, limit in (("", 0), ("a" * 1025, 0), ("a", -1), ("a", 1001)):
        assert failure(search, service, query, limit=limit)[0] == "INVALID_ARGUMENT"


@pytest.mark.parametrize("repeats", [1, 8])
@given(st.text("abc", max_size=12), st.text("abc", min_size=1, max_size=8))
def test_edits_are_those_of_the_plain_table(repeats, name, pattern):
    name, pattern = name * repeats, pattern * repeats
    table = [[0] * (len(name) + 1)] + [[i] * (len(name) + 1) for i in range(1, len(pattern) + 1)]
    for i, wanted in enumerate(pattern, 1):
        for j, found in enumerate(name, 1):
            table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (wanted != found))
            if i > 1 and j > 1 and pattern[i - 2 : i] == name[j - 2 : j][::-1]:
                table[i][j] = min(table[i][j], table[i - 2][j - 2] + 1)
    name, pattern = (np.array(list(map(ord, text)), np.uint16) for text in (name, pattern))
    assert _edits((np.array([0, len(name)]), name), np.arange(1), pattern)[0] == min(table[-1])


def test_films_are_found_by_title(service):
    service.train(shared("movielens-small/ratings.csv"), items=str(shared("movielens-small/movies.csv")))
    wanted = {
        "star wars": "Star Wars: Episode IV - A New Hope (1977)",
        "star wars empire": "Star Wars: Episode V - The Empire Strikes Back (1980)",
        "the matrix": "Matrix, The (1999)",
        "amelie": "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
        "shawshenk redemtion": "Shawshank Redemption, The (1994)",
    }
    assert {query: search(service, query).items[0].title for query in wanted} == wanted
