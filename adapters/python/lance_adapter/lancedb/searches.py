"""The calls to LanceDB that query."""

from __future__ import annotations

import re
from typing import Any

import lancedb
import pydantic

from ..answers import rows_of
from ..cells import has_bytes, has_lists
from ..embedded import indexes_in, searched_columns
from ..protocol import Request, UnsupportedError, require
from ..text import text_query
from .calls import CALLS, Table, answers, tuned

Query = Any


async def answer(table: Table, request: Request) -> Request:
    select, asked = request.get("select", ["id"]), {key: request[key] for key in request if key != "explain"}
    require(not (asked.get("scan") and asked.get("where")), "LanceDB cannot keep a filter from its index")
    try:
        query = await CALLS.carry_out({**asked, "select": [*dict.fromkeys(select)]}, table=lambda: table)
    except pydantic.ValidationError as error:
        raise UnsupportedError("the types of this release allow no such query") from error
    if request.get("count"):
        result: Request = {"rows": [[await table.count_rows(request.get("where"))]]}
    else:
        result = rows_of(await query.to_arrow(), select)
    if request.get("explain"):
        result["indexes_used"] = await indexes_used(table, query)
    return result


async def indexes_used(table: Table, query: Query) -> list[str]:
    plan = await query.explain_plan(verbose=True)
    names = indexes_in(plan)
    for column in searched_columns(plan):
        names += [it.name for it in await table.list_indices() if it.index_type == "FTS" and is_on(it, column)]
    # The plan of a search of several vectors names nothing, which is enough if the table has one vector index.
    vector_indexes = [it.name for it in await table.list_indices() if "Ivf" in it.index_type] if "Warp:" in plan else []
    return sorted({*names, *(vector_indexes if len(vector_indexes) == 1 else [])})


def narrowed(query: Query, select: list[str], where: str | None, limit: int | None, offset: int | None) -> Query:
    query = query.select(select)
    query = query if where is None else query.where(where)
    query = query if limit is None else query.limit(limit)
    return query if offset is None else query.offset(offset)


def scoped(query: Query, postfilter: bool, fast_search: bool) -> Query:
    query = query.postfilter() if postfilter else query
    require(not fast_search or hasattr(query, "fast_search"), "this release of LanceDB has no `fast_search` here")
    return query.fast_search() if fast_search else query


def is_on(index: Any, column: str) -> bool:
    """LanceDB quotes a name that needs it."""
    return [it.replace("`", "") for it in index.columns] == [column.replace("`", "")]


def exhaustive(indexes: list[Any], schema: Any, rows: int, column: str, k: int) -> dict[str, int]:
    """The settings under which a search is exact. To refine a flat index would only hide its stale entries."""
    kinds, factor = " ".join(it.index_type for it in indexes if is_on(it, column)), 4 * rows // k + 10
    settings = {"nprobes": 1000} | ({"ef": k * factor} if re.search("Hnsw|Pq|Sq|Rq", kinds) else {})
    return settings | ({"refine_factor": factor} if re.search("Pq|Sq|Rq", kinds) or has_lists(schema, column) else {})


def target_of(nearest: dict[str, Any]) -> Any:
    vectors = [[*map(float, vector)] for vector in nearest.get("vectors") or [nearest["vector"]]]
    return vectors if len(vectors) > 1 else vectors[0]


def measured(query: Query, nearest: dict[str, Any], scan: bool, schema: Any, indexes: list[Any], rows: int) -> Query:
    """Both clients have these methods, for a vector search and for a hybrid one."""
    metric = "hamming" if has_bytes(schema, nearest["column"]) else nearest.get("metric")
    query = query if metric is None else query.distance_type(metric)
    query = query.distance_range(*nearest["range"]) if "range" in nearest else query
    settings = (
        {} if scan or nearest.get("approximate") else exhaustive(indexes, schema, rows, nearest["column"], nearest["k"])
    )
    return tuned(query.bypass_vector_index() if scan else query, settings | nearest.get("options", {}))


def page_of(k: int, limit: int | None, offset: int | None, is_fixed: bool) -> int:
    """LanceDB has no `k`. It takes the end of the page for that, which changes the rows if `k` `is_fixed`."""
    most = k - (offset or 0) if limit is None else min(limit, k - (offset or 0))
    require(most > 0, "LanceDB has no empty page of a vector search")
    require(not is_fixed or most + (offset or 0) == k, "in LanceDB the page of this search ends at `k`")
    return most


def hybrid_page(k: int, limit: int | None, offset: int | None) -> int | None:
    require(limit == k - (offset or 0), "LanceDB's hybrid search needs a `limit`, which with `offset` adds up to `k`")
    return limit


async def near(table: Table, nearest: dict[str, Any], scan: bool) -> Query:
    query = table.query().nearest_to(target_of(nearest)).column(nearest["column"])
    return measured(query, nearest, scan, await table.schema(), await table.list_indices(), await table.count_rows())


@answers("query", nearest=...)
async def search_vectors(
    table: Table,
    select: list[str],
    nearest: dict[str, Any],
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
    postfilter: bool = False,
    fast_search: bool = False,
) -> Query:
    query = scoped(await near(table, nearest, scan), postfilter, fast_search)
    return narrowed(query, [*select, "_distance"], where, page_of(nearest["k"], limit, offset, postfilter), offset)


@answers("query", hybrid=...)
async def search_both(
    table: Table,
    select: list[str],
    hybrid_match: dict[str, Any],
    hybrid_nearest: dict[str, Any],
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
) -> Query:
    query = (await near(table, hybrid_nearest, scan)).nearest_to_text(
        text_query(lancedb.query, {"match": hybrid_match})
    )
    query = query.with_row_id() if "_rowid" in select else query
    return narrowed(query, select, where, hybrid_page(hybrid_nearest["k"], limit, offset), offset)


@answers("query", match=...)
@answers("query", phrase=...)
@answers("query", boolean=...)
@answers("query", boost=...)
@answers("query", multi_match=...)
async def search_text(
    table: Table,
    select: list[str],
    match: Any = None,
    phrase: Any = None,
    boolean: Any = None,
    boost: Any = None,
    multi_match: Any = None,
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
    postfilter: bool = False,
    fast_search: bool = False,
) -> Query:
    kinds = {"match": match, "phrase": phrase, "boolean": boolean, "boost": boost, "multi_match": multi_match}
    query = scoped(table.query().nearest_to_text(text_query(lancedb.query, kinds)), postfilter, fast_search)
    # With no limit, LanceDB returns ten rows. This one leaves room for rows that come several times.
    most = 4 * await table.count_rows() + 100 if limit is None else limit
    return narrowed(query, [*select, "_score"], where, most, offset)


@answers("query", count=True)
async def rows_to_count(table: Table, select: list[str], where: str | None = None, scan: bool = False) -> Query:
    """Only for its plan: `count_rows` shows none."""
    return narrowed(table.query(), (await table.schema()).names[:1], where, None, None)


@answers("query")
async def filter_rows(
    table: Table,
    select: list[str],
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
    options: dict[str, Any] = {},
) -> Query:
    if "order_by" in options and hasattr(lancedb.query, "ColumnOrdering"):
        options = options | {"order_by": [lancedb.query.ColumnOrdering(column_name=it) for it in options["order_by"]]}
    return narrowed(tuned(table.query(), options), select, where, limit, offset)
