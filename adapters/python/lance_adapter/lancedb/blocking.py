"""Queries through LanceDB's blocking client, which builds them with code of its own."""

from __future__ import annotations

import os
from typing import Any

import lancedb

from ..answers import rows_of
from ..dispatch import Calls
from ..protocol import Request, require
from ..text import text_query
from .calls import tuned
from .searches import hybrid_page, measured, page_of, scoped, target_of

CALLS = Calls()
answers = CALLS.answers


def answer(uri: str, request: Request, version: int | None = None) -> Request:
    """It names no index, so a case about one should take the usual route too."""
    select, asked = request.get("select", ["id"]), {key: request[key] for key in request if key != "explain"}
    query = CALLS.carry_out({**asked, "select": [*dict.fromkeys(select)]}, uri=lambda: uri, version=lambda: version)
    return rows_of(query.to_arrow(), select)


@answers("query", route="blocking")
def search_blocking(
    uri: str,
    select: list[str],
    nearest: Any = None,
    hybrid: Any = None,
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
    options: dict[str, Any] = {},
    version: int | None = None,
) -> Any:
    require(not (scan and where), "LanceDB cannot keep a filter from its index")
    table = lancedb.connect(os.path.dirname(uri)).open_table(os.path.basename(uri).removesuffix(".lance"))
    if version is not None:
        table.checkout(version)
    kinds = {"match": match, "phrase": phrase, "boolean": boolean, "boost": boost, "multi_match": multi_match}
    if hybrid:
        nearest, words = hybrid["nearest"], text_query(lancedb.query, {"match": hybrid["match"]})
        query = table.search(None, nearest["column"], "hybrid").vector(target_of(nearest)).text(words)
        query = query.with_row_id(True) if "_rowid" in select else query
        limit = hybrid_page(nearest["k"], limit, offset)
    elif nearest:
        query, select = table.search(target_of(nearest), nearest["column"]), [*select, "_distance"]
        limit = page_of(nearest["k"], limit, offset, postfilter)
    elif any(kinds.values()):
        query, select = table.search(text_query(lancedb.query, kinds)), [*select, "_score"]
    else:
        query = table.search()
    if nearest:
        query = measured(query, nearest, scan, table.schema, table.list_indices(), table.count_rows())
    query = tuned(scoped(query, False, fast_search), options).select(select)
    query = query if where is None else query.where(where, prefilter=not postfilter)
    query = query.limit(4 * table.count_rows() + 100 if limit is None else limit)
    return query if offset is None else query.offset(offset)
