"""The statements that query. A filter goes to DuckDB as it is, which translates it for Lance."""

from __future__ import annotations

import decimal
import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..embedded import indexes_in
from ..protocol import Request, require
from .sql import CALLS, Connection, answers, condition, field, run, text

# The types whose values Python gets as the protocol spells them.
PLAIN_TYPE = r"(BOOLEAN|U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|VARCHAR|DATE|DECIMAL\(.*\))(\[\d*\])*"


class Source(NamedTuple):
    """What a query selects from."""

    sql: str
    score: str | None = None
    order: str = ""


def answer(
    connection: Connection,
    table: str,
    /,
    select: list[str] = ["id"],
    where: str | None = None,
    limit: int | None = None,
    offset: int | None = None,
    count: bool = False,
    explain: bool = False,
    **search: Any,
) -> Request:
    require(not (search.get("scan") and where), "DuckDB cannot keep a filter from its index")
    source = CALLS.carry_out(search, connection=lambda: connection, table=lambda: table)
    columns = ["count(*)"] if count else [*map(field, select), *([source.score] if source.score else [])]
    sql = f"SELECT {', '.join(columns)} FROM {source.sql}{condition(where)}"
    # SQL leaves the order of ties open, so pages need more to go by.
    sql += f" ORDER BY {', '.join([source.order, *map(field, select)])}" if source.order else ""
    sql += (f" LIMIT {limit:d}" if limit is not None else "") + (f" OFFSET {offset:d}" if offset else "")
    if select != ["id"]:
        for _, kind, *_ in run(connection, f"DESCRIBE {sql}"):
            require(re.fullmatch(PLAIN_TYPE, kind), f"the adapter reads no column of type {kind} from DuckDB")
    rows = run(connection, sql)
    result: Request = {"rows": [to_cell(row[:-1] if source.score else row) for row in rows]}
    if source.score and all(row[-1] is not None and math.isfinite(row[-1]) for row in rows):
        result["scores"] = [row[-1] for row in rows]
    # The plan of `lance_fts` does not show whether an index served it.
    if explain and "match" not in search:
        result["indexes_used"] = indexes_used(connection, sql)
    return result


def to_cell(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [*map(to_cell, value)]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return format(value, "f") if isinstance(value, decimal.Decimal) else value


def operators(nodes: list[Any]) -> Iterator[dict[str, Any]]:
    for node in nodes:
        yield node.get("extra_info", {})
        yield from operators(node.get("children", []))


def indexes_on(connection: Connection, table: str, column: str, kinds: str) -> list[str]:
    listed = run(connection, f"SHOW INDEXES ON {text(table)}")
    return [name for name, kind, fields, *_ in listed if fields.replace("`", "") == column and re.search(kinds, kind)]


def indexes_used(connection: Connection, sql: str) -> list[str]:
    names = []
    for about in operators(json.loads(run(connection, f"EXPLAIN (FORMAT json) {sql}")[0][1])):
        plan = about.get("Lance Plan (Bind)", "")
        names += indexes_in(plan if isinstance(plan, str) else "\n".join(plan))
    return sorted(set(names))


def row_count(connection: Connection, table: str) -> int:
    return int(run(connection, f"SELECT count(*) FROM {text(table)}")[0][0])


@answers("query", nearest=...)
def search_vectors(
    connection: Connection,
    table: str,
    nearest_column: str,
    nearest_vector: list[float],
    nearest_k: int,
    nearest_approximate: bool = False,
    scan: bool = False,
) -> Source:
    described = run(connection, f"DESCRIBE SELECT {field(nearest_column)} FROM {text(table)}")
    require("UTINYINT" not in described[0][1], "DuckDB searches only by floats")
    settings = f"k = {nearest_k:d}, prefilter = true, use_index = {not scan}"
    if not nearest_approximate and not scan:
        require(not indexes_on(connection, table, nearest_column, "HNSW"), "DuckDB has no `ef`, which exact HNSW needs")
        settings += ", nprobs = 1000"
        # To refine a flat index would only hide its stale entries.
        if indexes_on(connection, table, nearest_column, "PQ|SQ|RQ"):
            settings += f", refine_factor = {4 * row_count(connection, table) // nearest_k + 10}"
    vector = f"[{', '.join(text(repr(float(part))) for part in nearest_vector)}]::FLOAT[]"
    sql = f"lance_vector_search({text(table)}, {text(nearest_column)}, {vector}, {settings})"
    return Source(sql, "_distance", "_distance")


@answers("query", match=...)
def search_text(connection: Connection, table: str, match_column: str, match_text: str, scan: bool = False) -> Source:
    # With no `k`, DuckDB returns ten rows. This one leaves room for rows that come several times.
    k = 4 * row_count(connection, table) + 100
    sql = f"lance_fts({text(table)}, {text(match_column)}, {text(match_text)}, k = {k}, prefilter = true)"
    return Source(sql, "_score", "_score DESC")


@answers("query")
def filter_rows(table: str, scan: bool = False) -> Source:
    return Source(text(table))
