"""Daft with daft-lance, on its local runner."""

from __future__ import annotations

import os
from itertools import chain
from typing import Any

# Daft reports each import to its makers, and DAFT_RUNNER or RAY_ADDRESS could send the work to a real cluster.
os.environ |= {"DO_NOT_TRACK": "1", "DAFT_RUNNER": "native", "DAFT_PROGRESS_BAR": "0"}

import daft_lance
import lance

from .protocol import require
from .split import SplitEngine, calls_with


def build(uri: str, name: str, column: str, type: str, groups: list[list[int]], settings: dict[str, Any]) -> None:
    split = {"fragment_ids": [*chain(*groups)], "fragment_group_size": max(map(len, groups))}
    daft_lance.create_scalar_index(uri, column=column, index_type=type, name=name, **split, **settings)


CALLS = calls_with(build)


@CALLS.answers("add_column", copy_of=...)
def copy_column(uri: str, column: str, type: str, copy_of: str) -> None:
    require(copy_of in lance.dataset(uri).schema.names, "the adapter copies only a whole column")
    daft_lance.merge_columns(uri, transform={column: f"`{copy_of}`"}, read_columns=[copy_of])


def Engine() -> SplitEngine:
    return SplitEngine("daft", "daft-lance", CALLS)
