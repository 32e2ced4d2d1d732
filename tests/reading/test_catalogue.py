from itertools import pairwise

import pandas as pd
import pytest

from alsolike.trainer.errors import TrainingError
from alsolike.trainer.reading import read_catalogue

FRAME = pd.DataFrame({"id": [2, 10], "title": ["Up, Up", "Léon"], "genres": [["Kids", "Drama"], []]})
EXPECTED = [("10", "Léon", []), ("2", "Up, Up", ["Drama", "Kids"])]


def entries(catalogue):
    names = [catalogue.category_names.at(number) for number in catalogue.categories]
    categories = [names[start:end] for start, end in pairwise(catalogue.category_offsets)]
    return list(zip(catalogue.item_ids.strings(), catalogue.titles.strings(), categories, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        'movieId,title,genres\n2,"Up, Up",Kids|Drama\n10,Léon,(no genres listed)\n',
        "2::Up, Up::Kids|Drama\n10::Léon::\n",
        "Films\n\nCategory;Name;SKU\nKids | Drama|Kids;Up, Up;2.0\n;Léon;10.0\n",
        FRAME.to_parquet(),
        FRAME.to_json(orient="records", lines=True),
        FRAME.to_json(orient="records"),
    ],
    ids=["CSV", "double colons", "messy", "Parquet", "JSON Lines", "JSON"],
)
def test_formats(write, content):
    catalogue, left_out = read_catalogue(write(content))
    assert (entries(catalogue), left_out) == (EXPECTED, {})


def test_chosen_columns_and_rows_left_out(write):
    path = write("x,y\nCafé,1\nNobody,\nAgain,1\n,2\n".encode("cp1252"))
    catalogue, left_out = read_catalogue(path, "cp1252", id_column="y", title_column="x")
    assert (entries(catalogue), left_out) == ([("1", "Café", []), ("2", "", [])], {"no id": 1, "repeated id": 1})


def test_a_file_without_titles_or_categories(write):
    with pytest.raises(TrainingError, match="'price'"):
        read_catalogue(write("id,price\n1,2\n"))
