"""Tells a file's format from its first bytes."""

import re

from alsolike.trainer.errors import TrainingError
from alsolike.trainer.reading.dialect import NamesColumns, inspect_baskets, inspect_delimited
from alsolike.trainer.reading.documents import inspect_json
from alsolike.trainer.reading.files import File, check_utf8, head, naming_failures
from alsolike.trainer.reading.options import ReadOptions
from alsolike.trainer.reading.tables import Table
from alsolike.trainer.reading.typed import Parquet

_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[\]{])')
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.\w{2,4})?$", re.IGNORECASE)


def open_table(
    file: File, options: ReadOptions, names_columns: NamesColumns, basket_prefix: str = "", lists: bool = False
) -> Table:
    with naming_failures(file.name), file.path.open("rb") as raw:
        if re.match(rb"PAR1[\x00-\x1f]", raw.read(5)):
            return Parquet.inspect(file)
    start = head(file)
    if not start.strip():
        raise TrainingError(f"{file.name} is empty: check the export that made it")
    check_utf8(file, start)
    if start.count(0) > len(start) // 10:
        raise TrainingError(f"{file.name} is not UTF-8 text, JSON or Parquet: if it is UTF-16, set --encoding utf-16")
    if _JSON_START.match(start) or _JSON_NAME.search(file.name):
        return inspect_json(file, start, lists)
    if options.layout == "baskets":
        return inspect_baskets(file, start, options, basket_prefix)
    return inspect_delimited(file, start, options, names_columns)
