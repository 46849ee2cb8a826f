"""A table with an index of each type, most of them with settings that are not the defaults."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from lance.indices import IndexConfig

ROWS, FRAGMENT_ROWS = 1200, 500
WORDS = ["university", "running", "the", "not", "café", "oak", "getUser42", "generously", "x"]
BOX = pa.struct([pa.field(name, pa.float64(), nullable=False) for name in ("xmin", "ymin", "xmax", "ymax")])
GRAPH = {"m": 7, "ef_construction": 41}
ELEMENTS = getattr(getattr(lance.query, "DocumentGranularity", None), "LIST_ELEMENT", "unknown to this release")


def wrapped(target: str, path: str, **settings: Any) -> IndexConfig:
    inner = {"target_index_parameters": json.dumps(settings)} if settings else {}
    return IndexConfig("json", {"target_index_type": target, "path": path, **inner})


# By its name: the column, the type and the settings.
INDEXES: dict[str, tuple[str, Any, dict[str, Any]]] = {
    "btree": ("id", "BTREE", {}),
    "small_pages": ("when", IndexConfig("btree", {"zone_size": 64}), {}),
    "nested": ("point.x", "BTREE", {}),
    "bitmap": ("word", "BITMAP", {}),
    "float_bitmap": ("price", "BITMAP", {}),
    "labels": ("words", "LABEL_LIST", {}),
    "ngram": ("text", "NGRAM", {}),
    "fm": ("text", IndexConfig("fm", {}), {}),
    "zones": ("price", IndexConfig("zonemap", {"rows_per_zone": 50}), {}),
    "bloom": ("word", IndexConfig("bloomfilter", {"number_of_items": 100, "probability": 0.01}), {}),
    "rtree": ("box", IndexConfig("rtree", {"page_size": 32}), {}),
    "json_btree": ("doc", wrapped("btree", "n", zone_size=128), {}),
    "json_zones": ("doc", wrapped("zonemap", "s", rows_per_zone=70), {}),
    "text": ("text", "INVERTED", {}),
    "phrases": ("text2", "INVERTED", {"with_position": True, "custom_stop_words": ["oak"], "max_token_length": None}),
    "grams": ("word", "INVERTED", {"base_tokenizer": "ngram", "min_ngram_length": 2, "max_ngram_length": 4}),
    "code": ("text3", "INVERTED", {"base_tokenizer": "code", "split_identifiers": True, "index_operators": True}),
    "french": ("text4", "INVERTED", {"language": "French", "block_size": 256}),
    "elements": ("words", "INVERTED", {"document_granularity": ELEMENTS}),
    "in_structs": ("notes.body", "INVERTED", {}),
    "flat": ("v0", "IVF_FLAT", {"num_partitions": 3, "metric": "cosine"}),
    "pq": ("v1", "IVF_PQ", {"num_partitions": 2, "num_sub_vectors": 4, "num_bits": 4, "max_iters": 9}),
    "sq": ("v2", "IVF_SQ", {"target_partition_size": 500, "metric": "dot", "sample_rate": 64}),
    "rq": ("v3", "IVF_RQ", {"num_partitions": 2, "num_bits": 1}),
    "graph": ("v4", "IVF_HNSW_SQ", {"num_partitions": 2, **GRAPH}),
    "low_graph": ("v5", "IVF_HNSW_PQ", {"num_partitions": 1, "num_sub_vectors": 2, "max_level": 4, **GRAPH}),
}


def rows(ids: range, seed: int = 0) -> pa.Table:
    random = np.random.default_rng(seed)

    def column(make: Any, kind: Any = None) -> pa.Array:
        return pa.array([None if random.random() < 0.05 else make() for _ in ids], kind)

    def word() -> str:
        return str(random.choice(WORDS))

    def text() -> str:
        return " ".join(word() for _ in range(random.integers(5)))

    def vectors() -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(pa.array(random.random(len(ids) * 16, dtype="f4")), 16)

    def box() -> dict[str, float]:
        return dict(zip(BOX.names, np.sort(random.random(4)), strict=True))

    columns = {
        "id": pa.array(ids, pa.int64()),
        "when": column(lambda: int(random.integers(10**9)), pa.timestamp("ms", "UTC")),
        "point": pa.array([{"x": int(random.integers(99)), "y": word()} for _ in ids]),
        "word": column(word),
        "words": column(lambda: text().split(), pa.list_(pa.string())),
        "notes": column(lambda: [{"body": text(), "stars": 1}]),
        "price": column(lambda: float(random.choice([random.random(), np.nan, -0.0]))),
        "box": pa.array([box() for _ in ids], BOX),
        "doc": column(lambda: json.dumps({"n": int(random.integers(50)), "s": word()}), pa.json_()),
        **{name: column(text) for name in ("text", "text2", "text3", "text4")},
        **{f"v{number}": vectors() for number in range(6)},
    }
    marks = {"box": {"ARROW:extension:name": "geoarrow.box", "ARROW:extension:metadata": "{}"}}
    schema = pa.schema(pa.field(name, cells.type, metadata=marks.get(name)) for name, cells in columns.items())
    return pa.table(columns, schema)


def make(path: Path, stable_ids: bool) -> list[str]:
    """Returns the indexes that this release refused to build."""
    dataset = lance.write_dataset(
        rows(range(ROWS)), path, max_rows_per_file=FRAGMENT_ROWS, enable_stable_row_ids=stable_ids
    )
    refused = []
    for name, (column, kind, settings) in INDEXES.items():
        build = dataset.create_index if str(kind).startswith("IVF") else dataset.create_scalar_index
        try:
            build(column, kind, name=name, **settings)
        except Exception:
            refused.append(name)
    dataset.delete("id % 17 = 3")
    return refused
