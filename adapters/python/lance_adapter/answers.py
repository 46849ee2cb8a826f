"""From an Arrow table to the answer of a query."""

from __future__ import annotations

import math
from typing import Any

from .cells import to_cells
from .protocol import Request


def rows_of(found: Any, select: list[str]) -> Request:
    answer: Request = {"rows": [*map(list, zip(*(to_cells(found, name) for name in select)))]}
    for name in {"_distance", "_score"} & {*found.column_names}:
        scores = found[name].to_pylist()
        if all(score is not None and math.isfinite(score) for score in scores):
            answer["scores"] = scores
    return answer
