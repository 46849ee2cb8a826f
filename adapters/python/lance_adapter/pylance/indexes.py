"""The calls to pylance that build indexes and keep them up. `calls.py` says what form they must have."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import lance
import pyarrow as pa
from lance.indices import IndexConfig

from ..cells import has_bytes
from .calls import Dataset, answers, clean_up


def scalar_config(kind: str, page_rows: int | None) -> IndexConfig:
    names = {"btree": "zone_size", "zonemap": "rows_per_zone", "bloomfilter": "number_of_items", "rtree": "page_size"}
    setting = names.get(kind)
    return IndexConfig(kind.replace("_", ""), {setting: page_rows} if setting and page_rows is not None else {})


def json_config(path: str, target: str, data_type: str | None, page_rows: int | None) -> IndexConfig:
    inner = scalar_config(target, page_rows)
    settings = {"target_index_type": inner.index_type, "path": path}
    if inner.parameters:
        settings["target_index_parameters"] = json.dumps(inner.parameters)
    if data_type:
        settings["target_data_type"] = data_type.title().replace("_", "").replace("Uint", "UInt")
    return IndexConfig("json", settings)


def call_native(function: Callable[..., Any], *arguments: Any) -> Any:
    """Leaves a frame by which an error of Lance's native code is known from one of the caller."""
    return function(*arguments)


@answers("create_index", type="json", fragments=...)
def split_json_build(
    dataset: Dataset,
    name: str,
    column: str,
    path: str,
    target: str,
    fragments: list[list[int]],
    data_type: str | None = None,
    page_rows: int | None = None,
) -> None:
    built = []
    for options in ({"fragment_ids": ids} for ids in fragments):  # No public call does it for a JSON index.
        config = json_config(path, target, data_type, page_rows)
        _, kind, _ = dataset._prepare_scalar_index_request(column, config, options)
        built.append(call_native(dataset._ds.create_index, [column], kind, name, True, True, None, options))
    dataset.commit_existing_index_segments(name, column, built)


def vector_settings(
    dataset: Dataset, column: str, kind: str, partitions: int, metric: str, options: dict[str, Any]
) -> dict[str, Any]:
    settings = {"metric": "hamming" if has_bytes(dataset.schema, column) else metric, **options}
    if centroids := options.get("ivf_centroids"):
        settings["ivf_centroids"] = pa.array(centroids, pa.list_(pa.float32(), len(centroids[0])))
    if codebook := options.get("pq_codebook"):
        points = [point for part in codebook for point in part]
        settings["pq_codebook"] = pa.array(points, pa.list_(pa.float32(), len(points[0])))
    counts = {} if "target_partition_size" in options else {"num_partitions": partitions}
    return counts | ({"num_sub_vectors": 1} if kind.endswith("pq") else {}) | settings


@answers("create_index", fragments=...)
def split_build(
    dataset: Dataset,
    name: str,
    column: str,
    type: str,
    fragments: list[list[int]],
    analyzer: dict[str, Any] = {},
    positions: bool = False,
    partitions: int = 1,
    metric: str = "l2",
    tokenizer: dict[str, Any] = {},
    merged: bool = False,
    options: dict[str, Any] = {},
) -> None:
    kind, settings = type.upper(), analyzer | tokenizer | options | ({"with_position": True} if positions else {})
    settings = vector_settings(dataset, column, type, partitions, metric, options) if "IVF" in kind else settings
    settings = {**settings, "replace": True}
    if merged and type == "ivf_rq":  # Segments can be merged only if they rotate alike.
        width = dataset.schema.field(column).type.list_size
        settings["rabitq_model"] = lance.lance.indices.build_rq_model(width, settings.setdefault("num_bits", 1))
    built = [dataset.create_index_uncommitted(column, kind, name, fragment_ids=ids, **settings) for ids in fragments]
    built = [dataset.merge_existing_index_segments(built)] if merged else built
    dataset.commit_existing_index_segments(name, column, built)


@answers("create_index", type="ivf_flat")
@answers("create_index", type="ivf_pq")
@answers("create_index", type="ivf_sq")
@answers("create_index", type="ivf_rq")
@answers("create_index", type="ivf_hnsw_flat")
@answers("create_index", type="ivf_hnsw_pq")
@answers("create_index", type="ivf_hnsw_sq")
def create_vector_index(
    dataset: Dataset,
    name: str,
    column: str,
    type: str,
    train: bool = True,
    partitions: int = 1,
    metric: str = "l2",
    options: dict[str, Any] = {},
) -> None:
    settings = vector_settings(dataset, column, type, partitions, metric, options)
    dataset.create_index(column, type, name=name, replace=True, train=train, **settings)


@answers("create_index", type="inverted")
def create_inverted_index(
    dataset: Dataset,
    name: str,
    column: str,
    train: bool = True,
    positions: bool = False,
    analyzer: dict[str, Any] = {},
    tokenizer: dict[str, Any] = {},
) -> None:
    dataset.create_scalar_index(
        column, "INVERTED", name=name, replace=True, train=train, with_position=positions, **analyzer, **tokenizer
    )


@answers("create_index", type="inverted")
def create_inverted_index_with(
    dataset: Dataset,
    name: str,
    column: str,
    train: bool = True,
    positions: bool = False,
    analyzer: dict[str, Any] = {},
    tokenizer: dict[str, Any] = {},
    options: dict[str, Any] = {},
) -> None:
    settings = {"with_position": positions, **analyzer, **tokenizer, **options}
    if "document_granularity" in settings:
        settings["document_granularity"] = lance.query.DocumentGranularity(settings["document_granularity"])
    dataset.create_scalar_index(column, "INVERTED", name=name, replace=True, train=train, **settings)


@answers("create_index", type="json", proposed=...)
def create_proposed_json_index(
    dataset: Dataset,
    name: str,
    column: str,
    path: str,
    target: str,
    proposed: dict[str, Any],
    data_type: str | None = None,
) -> None:
    settings = {**json_config(path, target, data_type, None).parameters, **proposed}
    dataset.create_scalar_index(column, IndexConfig("json", settings), name=name, replace=True)


@answers("create_index", proposed=...)
def create_proposed_index(dataset: Dataset, name: str, column: str, type: str, proposed: dict[str, Any]) -> None:
    dataset.create_scalar_index(column, IndexConfig(type.replace("_", ""), proposed), name=name, replace=True)


@answers("create_index", type="json")
def create_json_index(
    dataset: Dataset,
    name: str,
    column: str,
    path: str,
    target: str,
    train: bool = True,
    data_type: str | None = None,
    page_rows: int | None = None,
) -> None:
    dataset.create_scalar_index(
        column, json_config(path, target, data_type, page_rows), name=name, replace=True, train=train
    )


@answers("create_index")
def create_scalar_index(
    dataset: Dataset, name: str, column: str, type: str, train: bool = True, page_rows: int | None = None
) -> None:
    dataset.create_scalar_index(column, scalar_config(type, page_rows), name=name, replace=True, train=train)


@answers("create_index")
def create_scalar_index_with(
    dataset: Dataset, name: str, column: str, type: str, options: dict[str, Any], train: bool = True
) -> None:
    dataset.create_scalar_index(column, type.upper(), name=name, replace=True, train=train, **options)


@answers("drop_index")
def drop_index(dataset: Dataset, name: str) -> None:
    dataset.drop_index(name)


@answers("optimize", max_rows_per_segment=...)
@answers("optimize", max_rows_per_task=...)
@answers("optimize", retrain=True)
@answers("optimize", options=...)
def optimize_with(
    dataset: Dataset,
    mode: str = "default",
    max_rows_per_segment: int | None = None,
    max_rows_per_task: int | None = None,
    retrain: bool = False,
    options: dict[str, Any] = {},
) -> None:
    settings = {"max_rows_per_segment": max_rows_per_segment, "max_rows_per_task": max_rows_per_task}
    settings |= {"num_indices_to_merge": {"delta": 0, "merge": 1000}.get(mode), "retrain": retrain or None} | options
    dataset.optimize.optimize_indices(**{name: value for name, value in settings.items() if value is not None})


@answers("optimize", mode="delta")
def add_delta(dataset: Dataset) -> None:
    dataset.optimize.optimize_indices(num_indices_to_merge=0)


@answers("optimize", mode="merge")
def merge_segments(dataset: Dataset) -> None:
    dataset.optimize.optimize_indices(num_indices_to_merge=1000)


@answers("optimize")
@answers("optimize", mode="default")
def optimize(dataset: Dataset) -> None:
    dataset.optimize.optimize_indices()


@answers("compact", repack=True)
@answers("compact", rows_per_fragment=...)
@answers("compact", exclude=...)
@answers("compact", binary_copy=True)
@answers("compact", options=...)
def compact_with(
    dataset: Dataset,
    defer_remap: bool = False,
    repack: bool = False,
    rows_per_fragment: int | None = None,
    exclude: list[int] = [],
    binary_copy: bool = False,
    options: dict[str, Any] = {},
) -> None:
    settings: dict[str, Any] = {"scope": "repack_columns", "max_data_files_per_fragment": 1} if repack else {}
    settings |= {"defer_index_remap": defer_remap, "target_rows_per_fragment": rows_per_fragment}
    settings |= {"excluded_fragment_ids": exclude, "compaction_mode": binary_copy and "try_binary_copy"}
    dataset.optimize.compact_files(**{name: value for name, value in settings.items() if value} | options)


@answers("compact", defer_remap=True)
def compact_and_defer(dataset: Dataset) -> None:
    dataset.optimize.compact_files(defer_index_remap=True)


@answers("compact")
@answers("compact", defer_remap=False)
def compact(dataset: Dataset) -> None:
    dataset.optimize.compact_files()


@answers("maintain")
def maintain(dataset: Dataset) -> None:
    dataset.optimize.compact_files()
    dataset.optimize.optimize_indices()
    clean_up(dataset)
