"""From an Arrow table to the answer of a query."""

from __future__ import annotations

import math
from typing import Any

from .cells import to_cells
from .protocol import Request

# A hybrid search may have all three.
SCORES = ("_relevance_score", "_distance", "_score")


def rows_of(found: Any, select: list[str]) -> Request:
    answer: Request = {"rows": [*map(list, zip(*(to_cells(found, name) for name in select)))]}
    for name in [name for name in SCORES if name in found.column_names][:1]:
        scores = found[name].to_pylist()
        if all(score is not None and math.isfinite(score) for score in scores):
            answer["scores"] = scores
    return answer
