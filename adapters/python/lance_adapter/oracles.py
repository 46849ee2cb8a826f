"""The assertions of exported scripts that hold an engine to its own answers. The adapter uses none."""

from __future__ import annotations

import collections
import json
import math
from typing import Any


def scored(scan: Any, names: list[str]) -> list[tuple[str, float]]:
    """Each row with its rank, which is lower for a better row."""
    rows = scan.to_table().to_pylist()
    ranks = [-it.get("_relevance_score", it.get("_score", -it.get("_distance", 0))) for it in rows]
    return [*zip((json.dumps([row[name] for name in names], default=str) for row in rows), ranks)]


def are_close(some: list[float], others: list[float]) -> bool:
    return len(some) == len(others) and all(math.isclose(*it, rel_tol=1e-4, abs_tol=1e-4) for it in zip(some, others))


def ranks_in(other: list[tuple[str, float]], own: list[tuple[str, float]]) -> list[float]:
    """For each row, the rank of the one that looks like it and is nearest in rank."""
    twins = [([it for name, it in other if name == row], rank) for row, rank in own]
    return [min((abs(it - rank), it) for it in ranks)[1] if ranks else math.nan for ranks, rank in twins]


def expect_same(
    scan: Any, names: list[str], label: str, limit: int | None, with_scores: bool, first: dict[str, Any] = {}
) -> None:
    got = sorted(scored(scan, names))
    want = first.setdefault(label, got)
    rows, known = [row for row, _ in got], [row for row, _ in want]
    is_part = all(rows.count(row) <= known.count(row) for row in rows)
    assert len(got) == len(want[:limit]) and is_part, f"first {known}, now {rows}"
    assert not with_scores or are_close(ranks_in(want, got), [rank for _, rank in got]), f"first {want}, now {got}"


def expect_best_first(scan: Any, names: list[str]) -> None:
    ranks = [rank for _, rank in scored(scan, names)]
    assert are_close(ranks, sorted(ranks)), f"not best first: {scored(scan, names)}"


def expect_part(scan: Any, whole: Any, names: list[str], offset: int, limit: int | None) -> None:
    got, everything = scored(scan, names), sorted(scored(whole, names), key=lambda it: it[1])
    ranks, there = [rank for _, rank in got], ranks_in(everything, got)
    is_right = are_close(ranks, [rank for _, rank in everything[offset:][:limit]]) and are_close(ranks, there)
    assert is_right, f"the limit keeps {got} of {everything}"


def expect_filtered(filtered: Any, unfiltered: Any, passing: Any, whole: Any, names: list[str], most: int) -> None:
    """Rows that look alike tell nothing if only some of them pass, and nor does a search that `most` has cut."""
    got, found, kept, rows = ([row for row, _ in scored(it, names)] for it in (filtered, unfiltered, passing, whole))
    failing = collections.Counter(rows) - collections.Counter(kept)
    got = [row for row in got if not (failing[row] and row in kept)]
    want = [row for row in found if not failing[row]] if len(found) < most else got
    assert sorted(got) == sorted(want), f"filtered afterwards {sorted(want)}, got {sorted(got)}"
