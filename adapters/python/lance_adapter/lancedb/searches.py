"""The calls to LanceDB that query."""

from __future__ import annotations

import re
from typing import Any

from lancedb.query import FullTextOperator, MatchQuery, PhraseQuery

from ..answers import rows_of
from ..embedded import indexes_in, searched_columns
from ..protocol import Request, require
from .calls import CALLS, Table, answers

Query = Any


async def answer(table: Table, request: Request) -> Request:
    select, asked = request.get("select", ["id"]), {key: request[key] for key in request if key != "explain"}
    require(not (asked.get("scan") and asked.get("where")), "LanceDB cannot keep a filter from its index")
    query = await CALLS.carry_out({**asked, "select": [*dict.fromkeys(select)]}, table=lambda: table)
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
        names += [it.name for it in await table.list_indices() if it.index_type == "FTS" and it.columns == [column]]
    return sorted(set(names))


def narrowed(query: Query, select: list[str], where: str | None, limit: int | None, offset: int | None) -> Query:
    query = query.select(select)
    query = query if where is None else query.where(where)
    query = query if limit is None else query.limit(limit)
    return query if offset is None else query.offset(offset)


async def exhaustive(table: Table, query: Query, column: str, k: int) -> Query:
    """The settings under which a search is exact. To refine a flat index would only hide its stale entries."""
    query = query.nprobes(1000)
    if not any(it.columns == [column] and re.search("Pq|Sq|Rq", it.index_type) for it in await table.list_indices()):
        return query
    factor = 4 * await table.count_rows() // k + 10
    return query.refine_factor(factor).ef(k * factor)


@answers("query", nearest=...)
async def search_vectors(
    table: Table,
    select: list[str],
    nearest_column: str,
    nearest_vector: list[float],
    nearest_k: int,
    nearest_metric: str | None = None,
    nearest_range: list[float | None] | None = None,
    nearest_approximate: bool = False,
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
) -> Query:
    query = table.query().nearest_to([*map(float, nearest_vector)]).column(nearest_column)
    query = query if nearest_metric is None else query.distance_type(nearest_metric)
    query = query if nearest_range is None else query.distance_range(*nearest_range)
    if scan:
        query = query.bypass_vector_index()
    elif not nearest_approximate:
        query = await exhaustive(table, query, nearest_column, nearest_k)
    # LanceDB has no `k`. It takes the end of the page for that.
    most = nearest_k - (offset or 0) if limit is None else min(limit, nearest_k - (offset or 0))
    require(most > 0, "LanceDB has no empty page of a vector search")
    return narrowed(query, [*select, "_distance"], where, most, offset)


async def search(
    table: Table, words: Any, select: list[str], where: str | None, limit: int | None, offset: int | None
) -> Query:
    # With no limit, LanceDB returns ten rows. This one leaves room for rows that come several times.
    most = 4 * await table.count_rows() + 100 if limit is None else limit
    return narrowed(table.query().nearest_to_text(words), [*select, "_score"], where, most, offset)


@answers("query", match=...)
async def search_text(
    table: Table,
    select: list[str],
    match_column: str,
    match_text: str,
    match_operator: str = "or",
    match_fuzziness: int = 0,
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
) -> Query:
    operator = FullTextOperator(match_operator.upper())
    words = MatchQuery(match_text, match_column, fuzziness=match_fuzziness, operator=operator)
    return await search(table, words, select, where, limit, offset)


@answers("query", phrase=...)
async def search_phrase(
    table: Table,
    select: list[str],
    phrase_column: str,
    phrase_text: str,
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    scan: bool = False,
) -> Query:
    return await search(table, PhraseQuery(phrase_text, phrase_column), select, where, limit, offset)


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
) -> Query:
    return narrowed(table.query(), select, where, limit, offset)
