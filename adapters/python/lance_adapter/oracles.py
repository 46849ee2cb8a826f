"""The assertions of exported scripts that hold an engine to its own answers. The adapter uses none."""

from __future__ import annotations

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


def expect_same(
    scan: Any, names: list[str], label: str, limit: int | None, with_scores: bool, first: dict[str, Any] = {}
) -> None:
    got = sorted(scored(scan, names))
    want = first.setdefault(label, got)
    rows, known = [row for row, _ in got], [row for row, _ in want]
    is_part = all(rows.count(row) <= known.count(row) for row in rows)
    assert len(got) == len(want[:limit]) and is_part, f"first {known}, now {rows}"
    ranks = [dict(want)[row] for row in rows]
    assert not with_scores or are_close(ranks, [rank for _, rank in got]), f"first {want}, now {got}"


def expect_best_first(scan: Any, names: list[str]) -> None:
    ranks = [rank for _, rank in scored(scan, names)]
    assert are_close(ranks, sorted(ranks)), f"not best first: {scored(scan, names)}"


def expect_part(scan: Any, whole: Any, names: list[str], offset: int, limit: int | None) -> None:
    got, everything = scored(scan, names), sorted(scored(whole, names), key=lambda it: it[1])
    ranks, there = [rank for _, rank in got], [dict(everything).get(row, math.nan) for row, _ in got]
    is_right = are_close(ranks, [rank for _, rank in everything[offset:][:limit]]) and are_close(ranks, there)
    assert is_right, f"the limit keeps {got} of {everything}"


def expect_filtered(filtered: Any, unfiltered: Any, passing: Any, names: list[str]) -> None:
    got, everything, kept = ([row for row, _ in scored(scan, names)] for scan in (filtered, unfiltered, passing))
    want = [row for row in everything if row in kept]
    assert sorted(got) == sorted(want), f"filtered afterwards {sorted(want)}, got {sorted(got)}"
