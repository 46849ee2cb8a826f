"""The calls to pylance that query. Each returns a scanner. `calls.py` says what form they must have."""

from __future__ import annotations

import re
import types
from typing import Any

import lance
import pyarrow as pa
import pyarrow.compute as pc
from lance.query import FullTextOperator, MatchQuery, PhraseQuery

from ..cells import has_bytes, has_lists
from ..embedded import indexes_in, searched_columns
from ..text import text_query
from .calls import Dataset, answers
from .expressions import as_expression
from .indexes import call_native


def exhaustive(dataset: Dataset, column: str, k: int) -> dict[str, int]:
    """The settings under which a search is exact. To refine a flat index would only hide its stale entries."""
    plan = dataset.list_indices() if dataset.has_index else []
    kinds = " ".join(index["type"] for index in plan if index["fields"] == [column])
    if not re.search("PQ|SQ|RQ", kinds) and not has_lists(dataset.schema, column):
        return {"nprobes": 1000} | ({"ef": 4 * dataset.count_rows() + 10 * k} if "HNSW" in kinds else {})
    factor = 4 * dataset.count_rows() // k + 10
    return {"nprobes": 1000, "refine_factor": factor, "ef": k * factor}


def scope(dataset: Dataset, fragments: list[int] | None, fast_search: bool) -> dict[str, Any]:
    chosen = [it for it in dataset.get_fragments() if it.fragment_id in fragments] if fragments is not None else None
    return {"fragments": chosen, "fast_search": fast_search}


@answers("query", duplicates=...)
def find_duplicates(dataset: Dataset, select: list[str], duplicates_column: str, duplicates_within: float) -> Any:
    # `lance.vector` has the public call, but imports tqdm, which pylance does not install.
    pairs = call_native(dataset._ds.find_duplicate_pairs, duplicates_column, duplicates_within).read_all()
    ids, rows = (
        pairs["row_id_a"].to_pylist() + pairs["row_id_b"].to_pylist(),
        dataset.to_table(select, with_row_id=True),
    )
    # A row that is gone comes out as NULL.
    found = rows.take(pc.index_in(pa.array(ids, pa.uint64()), rows["_rowid"]))
    names = [it["name"] for it in dataset.list_indices() if it["fields"] == [duplicates_column]]
    return types.SimpleNamespace(to_table=lambda: found, explain_plan=lambda: f"ANNSubIndex: name={names[0]},")


@answers("query", route="sql")
def run_sql(dataset: Dataset, select: list[str], where: str, count: bool = False) -> Any:
    names = [".".join(f"`{part}`" for part in name.split(".")) + f" AS `{name}`" for name in select]
    statement = f"SELECT {'count(*)' if count else ', '.join(names)} FROM dataset WHERE {where}"

    def run(text: str) -> pa.Table:
        batches = dataset.sql(text).build().to_batch_records()
        return pa.Table.from_batches(batches) if batches else dataset.to_table(columns=select, limit=0)

    return types.SimpleNamespace(
        to_table=lambda: run(statement),
        count_rows=lambda: run(statement)[0][0].as_py(),
        explain_plan=lambda: "\n".join(run(f"EXPLAIN {statement}")["plan"].to_pylist()),
    )


@answers("query", route="expression", nearest=...)
def search_by_arrow_array(
    dataset: Dataset, select: list[str], nearest_column: str, nearest_k: int, nearest_vectors: list[list[float]]
) -> Any:
    element = dataset.schema.field(nearest_column).type.value_type
    element = getattr(element, "value_type", element)
    nearest = {"column": nearest_column, "q": pa.array(nearest_vectors[0]).cast(element), "k": nearest_k}
    return dataset.scanner(
        columns=[*select, "_distance"], nearest=nearest | exhaustive(dataset, nearest_column, nearest_k)
    )


@answers("query", route="expression")
def filter_by_expression(dataset: Dataset, select: list[str], where: str, count: bool = False) -> Any:
    return dataset.scanner(columns=[] if count else select, with_row_id=count, filter=as_expression(where))


@answers("query", nearest=...)
def search_vectors(
    dataset: Dataset,
    select: list[str],
    nearest_column: str,
    nearest_k: int,
    nearest_vector: list[float] = [],
    nearest_vectors: list[list[float]] = [],
    nearest_metric: str | None = None,
    nearest_range: list[float | None] | None = None,
    nearest_approximate: bool = False,
    nearest_options: dict[str, Any] = {},
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
    postfilter: bool = False,
    fragments: list[int] | None = None,
    fast_search: bool = False,
    options: dict[str, Any] = {},
) -> Any:
    target: Any = nearest_vectors if len(nearest_vectors) > 1 else nearest_vector or nearest_vectors[0]
    nearest = {"column": nearest_column, "q": target, "k": nearest_k, "use_index": not scan}
    nearest |= {"metric": "hamming" if has_bytes(dataset.schema, nearest_column) else nearest_metric}
    nearest |= {"distance_range": tuple(nearest_range)} if nearest_range else {}
    nearest |= {} if nearest_approximate or scan else exhaustive(dataset, nearest_column, nearest_k)
    return dataset.scanner(
        columns=[*select, "_distance"],
        nearest=nearest | nearest_options,
        filter=where,
        prefilter=not postfilter,
        limit=limit,
        offset=offset,
        use_scalar_index=not scan,
        **scope(dataset, fragments, fast_search),
        **options,
    )


@answers("query", match=...)
def search_text(
    dataset: Dataset,
    select: list[str],
    match_column: str,
    match_text: str,
    match_operator: str = "or",
    match_fuzziness: int = 0,
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
) -> Any:
    return dataset.scanner(
        columns=[*select, "_score"],
        full_text_query=MatchQuery(
            match_text, match_column, fuzziness=match_fuzziness, operator=FullTextOperator(match_operator.upper())
        ),
        filter=where,
        prefilter=True,
        limit=limit,
        offset=offset,
        use_scalar_index=not scan,
    )


@answers("query", phrase=...)
def search_phrase(
    dataset: Dataset,
    select: list[str],
    phrase_column: str,
    phrase_text: str,
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
) -> Any:
    return dataset.scanner(
        columns=[*select, "_score"],
        full_text_query=PhraseQuery(phrase_text, phrase_column),
        filter=where,
        prefilter=True,
        limit=limit,
        offset=offset,
        use_scalar_index=not scan,
    )


@answers("query", match=...)
@answers("query", phrase=...)
@answers("query", boolean=...)
@answers("query", boost=...)
@answers("query", multi_match=...)
@answers("query", combined_fields=...)
def search_any_text(
    dataset: Dataset,
    select: list[str],
    match: Any = None,
    phrase: Any = None,
    boolean: Any = None,
    boost: Any = None,
    multi_match: Any = None,
    combined_fields: Any = None,
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
    postfilter: bool = False,
    fragments: list[int] | None = None,
    fast_search: bool = False,
    options: dict[str, Any] = {},
) -> Any:
    kinds = {"match": match, "phrase": phrase, "boolean": boolean, "boost": boost, "multi_match": multi_match}
    return dataset.scanner(
        columns=[*select, "_score"],
        full_text_query=text_query(lance.query, kinds | {"combined_fields": combined_fields}),
        filter=where,
        prefilter=not postfilter,
        limit=limit,
        offset=offset,
        use_scalar_index=not scan,
        **scope(dataset, fragments, fast_search),
        **options,
    )


@answers("query", count=True)
def rows_to_count(dataset: Dataset, select: list[str], where: str | None = None, scan: bool = False) -> Any:
    return dataset.scanner(columns=[], with_row_id=True, filter=where, use_scalar_index=not scan)


@answers("query")
def filter_rows(
    dataset: Dataset,
    select: list[str],
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
) -> Any:
    return dataset.scanner(columns=select, filter=where, limit=limit, offset=offset, use_scalar_index=not scan)


@answers("query", count=True)
@answers("query")
def filter_rows_with(
    dataset: Dataset,
    select: list[str],
    count: bool = False,
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
    fragments: list[int] | None = None,
    options: dict[str, Any] = {},
) -> Any:
    settings = {"filter": where, "limit": limit, "offset": offset, "use_scalar_index": not scan, "with_row_id": count}
    return dataset.scanner(columns=[] if count else select, **settings, **scope(dataset, fragments, False), **options)


def indexes_used(scan: Any, dataset: Dataset) -> list[str]:
    plan = scan.explain_plan()
    names = indexes_in(plan)
    for column in searched_columns(plan):
        listed = dataset.describe_indices()
        names += [
            index.name for index in listed if "inverted" in index.type_url.lower() and index.field_names == [column]
        ]
    # The plan of a search of several vectors names nothing, which is enough if the table has one vector index.
    vector_indexes = (
        [it.name for it in dataset.describe_indices() if "Vector" in it.type_url] if "Warp:" in plan else []
    )
    return sorted({*names, *(vector_indexes if len(vector_indexes) == 1 else [])})


def index_names(dataset: Dataset) -> list[str]:
    return [index.name for index in dataset.describe_indices()]
