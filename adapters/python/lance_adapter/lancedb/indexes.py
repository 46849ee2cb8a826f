"""The calls to LanceDB that build indexes and keep them up."""

from __future__ import annotations

import datetime
import json
from typing import Any

from lancedb import index

from ..cells import has_bytes
from ..protocol import require
from ..vocabulary import takes
from .calls import Table, answers

# The class that configures each type. An older release lacks some.
CLASSES = {
    "btree": "BTree",
    "bitmap": "Bitmap",
    "label_list": "LabelList",
    "ngram": "NGram",
    "zonemap": "ZoneMap",
    "fm": "Fm",
    "rtree": "RTree",
    "inverted": "FTS",
    "ivf_flat": "IvfFlat",
    "ivf_pq": "IvfPq",
    "ivf_sq": "IvfSq",
    "ivf_rq": "IvfRq",
    "ivf_hnsw_flat": "HnswFlat",
    "ivf_hnsw_pq": "HnswPq",
    "ivf_hnsw_sq": "HnswSq",
}
PAGE_SETTINGS = {
    "btree": "zone_size",
    "zonemap": "rows_per_zone",
    "bloomfilter": "number_of_items",
    "rtree": "page_size",
}


def features() -> list[str]:
    later_types = ["rtree", "ivf_pq", "ivf_sq", "ivf_rq", "ivf_hnsw_flat", "ivf_hnsw_pq", "ivf_hnsw_sq"]
    return [f"index.{kind}" for kind in later_types if hasattr(index, CLASSES[kind])]


def config(kind: str, **settings: Any) -> Any:
    require(hasattr(index, CLASSES.get(kind, "")), f"this release of LanceDB builds no {kind} index")
    for name in settings:
        require(takes(getattr(index, CLASSES[kind]), name), f"this release of LanceDB has no option `{name}` here")
    return getattr(index, CLASSES[kind])(**settings)


def plugin(kind: str, settings: dict[str, Any]) -> Any:
    require(hasattr(index, "ScalarPlugin"), f"this release of LanceDB builds no such {kind} index")
    return index.ScalarPlugin(kind.replace("_", ""), settings)


def page_settings(kind: str, page_rows: int | None) -> dict[str, int]:
    return {PAGE_SETTINGS[kind]: page_rows} if kind in PAGE_SETTINGS and page_rows is not None else {}


async def build(table: Table, name: str, column: str, train: bool, config: Any) -> None:
    require(takes(table.create_index, "name"), "this release of LanceDB cannot name an index")
    await table.create_index(column, name=name, replace=True, config=config, **({} if train else {"train": False}))


@answers("create_index", type="ivf_flat")
@answers("create_index", type="ivf_pq")
@answers("create_index", type="ivf_sq")
@answers("create_index", type="ivf_rq")
@answers("create_index", type="ivf_hnsw_flat")
@answers("create_index", type="ivf_hnsw_pq")
@answers("create_index", type="ivf_hnsw_sq")
async def create_vector_index(
    table: Table,
    name: str,
    column: str,
    type: str,
    train: bool = True,
    partitions: int = 1,
    metric: str = "l2",
    options: dict[str, Any] = {},
) -> None:
    settings: dict[str, Any] = {"distance_type": "hamming" if has_bytes(await table.schema(), column) else metric}
    settings |= {} if "target_partition_size" in options else {"num_partitions": partitions}
    settings |= {"num_sub_vectors": 1} if type.endswith("pq") else {}
    await build(table, name, column, train, config(type, **settings | options))


@answers("create_index", type="inverted")
async def create_inverted_index(
    table: Table,
    name: str,
    column: str,
    train: bool = True,
    analyzer: dict[str, Any] = {},
    positions: bool = False,
    tokenizer: dict[str, Any] = {},
    options: dict[str, Any] = {},
) -> None:
    names = {"min_ngram_length": "ngram_min_length", "max_ngram_length": "ngram_max_length"}
    settings = analyzer | {names.get(key, key): value for key, value in tokenizer.items()} | options
    await build(table, name, column, train, config("inverted", with_position=positions, **settings))


@answers("create_index", type="json")
async def create_json_index(
    table: Table,
    name: str,
    column: str,
    path: str,
    target: str,
    train: bool = True,
    data_type: str | None = None,
    page_rows: int | None = None,
) -> None:
    settings = {"target_index_type": target.replace("_", ""), "path": path}
    if inner := page_settings(target, page_rows):
        settings["target_index_parameters"] = json.dumps(inner)
    if data_type:
        require(data_type in ("boolean", "int64", "float64", "utf8"), "Lance takes no such type for a JSON index")
        settings["target_data_type"] = data_type.title()
    await build(table, name, column, train, plugin("json", settings))


@answers("create_index")
async def create_scalar_index(
    table: Table, name: str, column: str, type: str, train: bool = True, page_rows: int | None = None
) -> None:
    settings = page_settings(type, page_rows)
    await build(table, name, column, train, plugin(type, settings) if settings or type not in CLASSES else config(type))


@answers("drop_index")
async def drop_index(table: Table, name: str) -> None:
    await table.drop_index(name)


@answers("maintain")
async def maintain(table: Table) -> None:
    await table.optimize(cleanup_older_than=datetime.timedelta(0))
