"""Every call that the suite makes to pylance. The adapter runs these functions, and `export` prints them.

So each is a paragraph that uses only its parameters, imports and other functions. Where it can, it is one expression,
which a script shows in place.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

import lance
import pyarrow as pa
from lance.indices import IndexConfig
from lance.query import MatchQuery

from ..dispatch import Calls

Dataset = Any
Rows = list[list[Any]]
CALLS = Calls()
answers = CALLS.answers


def arrow_type(name: str) -> pa.DataType:
    outer, _, inner = name[:-1].partition("<")
    if inner:
        return pa.list_(pa.float32(), int(inner)) if outer == "vector" else pa.list_(arrow_type(inner))
    return pa.json_() if name == "json" else pa.type_for_alias(name)


def is_json(field: pa.Field) -> bool:
    return "json" in str(field.type) or b"json" in (field.metadata or {}).get(b"ARROW:extension:name", b"")


def to_arrow(fields: list[pa.Field], rows: Rows) -> pa.Table:
    def floats(cell: Any) -> Any:  # JSON spells NaN as text.
        return [*map(floats, cell)] if isinstance(cell, list) else None if cell is None else float(cell)

    cells = [[floats(row[n]) if "double" in str(f.type) else row[n] for row in rows] for n, f in enumerate(fields)]
    return pa.table({f.name: pa.array(c, pa.json_() if is_json(f) else f.type) for f, c in zip(fields, cells)})


def new_table(columns: list[dict[str, str]], rows: Rows) -> pa.Table:
    return to_arrow([pa.field(column["name"], arrow_type(column["type"])) for column in columns], rows)


def source(dataset: Dataset, rows: Rows, columns: list[str] | None = None) -> pa.Table:
    return to_arrow([dataset.schema.field(name) for name in columns or dataset.schema.names], rows)


@answers("create")
def create(
    uri: str,
    columns: list[dict[str, str]],
    rows: Rows = [],
    rows_per_fragment: int = 2**20,
    stable_row_ids: bool = False,
    file_version: str | None = None,
    stamping: str | None = None,
) -> None:
    lance.write_dataset(
        new_table(columns, rows),
        uri,
        max_rows_per_file=rows_per_fragment,
        enable_stable_row_ids=stable_row_ids,
        data_storage_version=file_version,
    )


@answers("append")
def append(dataset: Dataset, rows: Rows) -> None:
    dataset.insert(source(dataset, rows))


@answers("delete")
def delete(dataset: Dataset, where: str) -> None:
    dataset.delete(where)


def typed(dataset: Dataset, literals: dict[str, str]) -> dict[str, str]:
    return {c: f"jsonb {v}" if is_json(dataset.schema.field(c)) and v[:1] == "'" else v for c, v in literals.items()}


@answers("update")
def update(dataset: Dataset, set: dict[str, str], where: str | None = None) -> None:
    dataset.update(typed(dataset, set), where)


@answers("merge_insert")
def merge_insert(
    dataset: Dataset, on: list[str], columns: list[str], rows: Rows, insert: bool = False, in_place: bool | None = None
) -> None:
    builder = dataset.merge_insert(on).when_matched_update_all()
    if insert:
        builder = builder.when_not_matched_insert_all()
    if in_place is not None and hasattr(builder, "write_mode"):  # An older release chooses by itself.
        builder = builder.write_mode("rewrite_columns" if in_place else "rewrite_rows")
    builder.execute(source(dataset, rows, columns))


@answers("rewrite_columns")
def rewrite_columns(uri: str, dataset: Dataset, columns: list[str], rows: Rows) -> None:
    key, patch, fragments, fields = columns[0], source(dataset, rows, columns), [], []
    for fragment in dataset.get_fragments():
        if ({*patch[key].to_pylist()} - {None}) & {*fragment.to_table(columns=[key])[key].to_pylist()}:
            rewritten, fields = fragment.update_columns(patch, left_on=key, right_on=key)
            fragments.append(rewritten)
    if fragments:
        settings = {"updated_fragments": fragments, "fields_modified": fields, "update_mode": "rewrite_columns"}
        lance.LanceDataset.commit(uri, lance.LanceOperation.Update(**settings), read_version=dataset.version)


def scalar_config(kind: str, page_rows: int | None) -> IndexConfig:
    setting = {"btree": "zone_size", "zonemap": "rows_per_zone", "bloomfilter": "number_of_items"}.get(kind)
    return IndexConfig(kind.replace("_", ""), {setting: page_rows} if setting and page_rows is not None else {})


def json_config(path: str, target: str, data_type: str | None, page_rows: int | None) -> IndexConfig:
    inner = scalar_config(target, page_rows)
    settings = {"target_index_type": inner.index_type, "path": path}
    if inner.parameters:
        settings["target_index_parameters"] = json.dumps(inner.parameters)
    if data_type:
        settings["target_data_type"] = data_type.title().replace("_", "")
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


@answers("create_index", fragments=...)
def split_build(
    dataset: Dataset, name: str, column: str, type: str, fragments: list[list[int]], analyzer: dict[str, Any] = {}
) -> None:
    kind, settings = type.upper(), {"num_partitions": 1} if type == "ivf_flat" else analyzer
    built = [dataset.create_index_uncommitted(column, kind, name, fragment_ids=ids, **settings) for ids in fragments]
    dataset.commit_existing_index_segments(name, column, built)


# One partition makes the search exhaustive.
@answers("create_index", type="ivf_flat")
def create_vector_index(dataset: Dataset, name: str, column: str, train: bool = True) -> None:
    dataset.create_index(column, "IVF_FLAT", num_partitions=1, name=name, replace=True, train=train)


@answers("create_index", type="inverted")
def create_inverted_index(
    dataset: Dataset, name: str, column: str, train: bool = True, analyzer: dict[str, Any] = {}
) -> None:
    dataset.create_scalar_index(column, "INVERTED", name=name, replace=True, train=train, **analyzer)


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


@answers("drop_index")
def drop_index(dataset: Dataset, name: str) -> None:
    dataset.drop_index(name)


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


@answers("compact", defer_remap=True)
def compact_and_defer(dataset: Dataset) -> None:
    dataset.optimize.compact_files(defer_index_remap=True)


@answers("compact")
@answers("compact", defer_remap=False)
def compact(dataset: Dataset) -> None:
    dataset.optimize.compact_files()


@answers("query", nearest=...)
def search_vectors(
    dataset: Dataset,
    select: list[str],
    nearest_column: str,
    nearest_vector: list[float],
    nearest_k: int,
    where: str | None = None,
    limit: int | None = None,
    scan: bool = False,
) -> Any:
    return dataset.scanner(
        columns=[*select, "_distance"],
        nearest={"column": nearest_column, "q": nearest_vector, "k": nearest_k, "use_index": not scan},
        filter=where,
        prefilter=True,
        limit=limit,
        use_scalar_index=not scan,
    )


@answers("query", match=...)
def search_text(
    dataset: Dataset,
    select: list[str],
    match_column: str,
    match_text: str,
    where: str | None = None,
    limit: int | None = None,
    scan: bool = False,
) -> Any:
    return dataset.scanner(
        columns=[*select, "_score"],
        full_text_query=MatchQuery(match_text, match_column),
        filter=where,
        prefilter=True,
        limit=limit,
        use_scalar_index=not scan,
    )


@answers("query")
def filter_rows(
    dataset: Dataset, select: list[str], where: str | None = None, limit: int | None = None, scan: bool = False
) -> Any:
    return dataset.scanner(columns=select, filter=where, limit=limit, use_scalar_index=not scan)


def indexes_used(scan: Any, dataset: Dataset) -> list[str]:
    plan = scan.explain_plan()
    lookups = "\n".join(line for line in plan.splitlines() if re.search("ScalarIndexQuery|MaterializeIndex", line))
    names = re.findall(r"\]@([^\s(),]+)", lookups) + re.findall(r"ANNSubIndex: name=([^,]+)", plan)
    # The plan names only the column of a full-text search.
    for column in re.findall(r"\bMatchQuery: column=([^,]+)", plan):
        listed = dataset.describe_indices()
        names += [
            index.name for index in listed if "inverted" in index.type_url.lower() and index.field_names == [column]
        ]
    return sorted(set(names))
