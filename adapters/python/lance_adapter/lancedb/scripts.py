"""What only a script needs. `export` prints these, and the adapter uses none."""

from __future__ import annotations

import asyncio
import inspect
import types
from typing import Any


def run(work: Any, loop: Any = asyncio.new_event_loop()) -> Any:  # noqa: B008
    return loop.run_until_complete(work) if inspect.isawaitable(work) else work


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise SystemExit(otherwise)


def as_scan(query: Any) -> Any:
    return types.SimpleNamespace(to_table=lambda: run(query.to_arrow()))


def as_count(table: Any, where: str | None) -> Any:
    return types.SimpleNamespace(count_rows=lambda: run(table.count_rows(where)))
