"""A version's items, in ascending order of id: which exist, and what the server must know of each without a lookup."""

import io
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from alsolike.store.errors import DataLossError
from alsolike.store.keys import Dataset
from alsolike.store.manifest import Manifest

_PART_BYTES = 1 << 20

# Many strings as (offsets, bytes): string n is bytes[offsets[n]:offsets[n + 1]].
FlatTexts = tuple[NDArray[np.int64], NDArray[np.uint8]]


@dataclass(frozen=True)
class ItemTable:
    id_offsets: NDArray[np.int64]
    id_bytes: NDArray[np.uint8]
    title_offsets: NDArray[np.int64]
    title_bytes: NDArray[np.uint8]
    category_offsets: NDArray[np.int64]
    categories: NDArray[np.int32]
    category_name_offsets: NDArray[np.int64]
    category_name_bytes: NDArray[np.uint8]
    like_counts: NDArray[np.int32]
    totals: NDArray[np.float32]  # empty where the method has none
    similar_lengths: NDArray[np.int32]  # an empty list has no key, so these tell it from a lost one
    recommend_lengths: NDArray[np.int32]  # empty where Recommend reads the similar lists

    def lengths(self, kind: str) -> NDArray[np.int32]:
        return self.similar_lengths if kind == "similar" else self.recommend_lengths


def encode_item_table(table: ItemTable) -> list[bytes]:
    """The table as an .npz archive, cut into parts that Redis can send without a pause."""
    archive = io.BytesIO()
    np.savez(archive, **vars(table))
    data = archive.getvalue()
    return [data[start : start + _PART_BYTES] for start in range(0, len(data), _PART_BYTES)]


def write_item_table(dataset: Dataset, version: str, parts: list[bytes]) -> list[bytes]:
    """Returns the keys written."""
    keys = [dataset.item_table(version, number) for number in range(len(parts))]
    for key, part in zip(keys, parts, strict=True):
        dataset.redis.run([("SET", key, part)])
    return keys


def read_item_table(dataset: Dataset, manifest: Manifest) -> ItemTable:
    archive = io.BytesIO()
    for number in range(manifest.item_table_parts):
        (part,) = dataset.redis.run([("GET", dataset.item_table(manifest.version, number))])
        if part is None:
            raise DataLossError(f"the items of model {manifest.version} are gone from Redis; train again or roll back")
        archive.write(part)
    archive.seek(0)
    with np.load(archive, allow_pickle=False) as arrays:
        return ItemTable(**{field.name: arrays[field.name] for field in fields(ItemTable)})
