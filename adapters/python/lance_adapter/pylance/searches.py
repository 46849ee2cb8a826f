"""The calls to pylance that query. Each returns a scanner. `calls.py` says what form they must have."""

from __future__ import annotations

import re
from typing import Any

from lance.query import FullTextOperator, MatchQuery, PhraseQuery

from .calls import Dataset, answers


def exhaustive(dataset: Dataset, column: str, k: int) -> dict[str, int]:
    """The settings under which a search is exact. To refine a flat index would only hide its stale entries."""
    plan = dataset.list_indices() if dataset.has_index else []
    if not any(index["fields"] == [column] and re.search("PQ|SQ|RQ", index["type"]) for index in plan):
        return {"nprobes": 1000}
    factor = 4 * dataset.count_rows() // k + 10
    return {"nprobes": 1000, "refine_factor": factor, "ef": k * factor}


@answers("query", nearest=...)
def search_vectors(
    dataset: Dataset,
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
) -> Any:
    nearest = {"column": nearest_column, "q": nearest_vector, "k": nearest_k, "use_index": not scan}
    nearest |= {"metric": nearest_metric} | ({"distance_range": tuple(nearest_range)} if nearest_range else {})
    nearest |= {} if nearest_approximate or scan else exhaustive(dataset, nearest_column, nearest_k)
    return dataset.scanner(
        columns=[*select, "_distance"],
        nearest=nearest,
        filter=where,
        prefilter=True,
        limit=limit,
        offset=offset,
        use_scalar_index=not scan,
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


def indexes_used(scan: Any, dataset: Dataset) -> list[str]:
    plan = scan.explain_plan()
    lookups = "\n".join(line for line in plan.splitlines() if re.search("ScalarIndexQuery|MaterializeIndex", line))
    names = re.findall(r"\]@([^\s(),]+)", lookups) + re.findall(r"ANNSubIndex: name=([^,]+)", plan)
    # The plan names only the column of a full-text search.
    for column in re.findall(r"\b(?:Match|Phrase)Query: column=([^,]+)", plan):
        listed = dataset.describe_indices()
        names += [
            index.name for index in listed if "inverted" in index.type_url.lower() and index.field_names == [column]
        ]
    return sorted(set(names))


def index_names(dataset: Dataset) -> list[str]:
    return [index.name for index in dataset.describe_indices()]
