"""pylance 1.0.4 to 15."""

from __future__ import annotations

import json
import math
import os
import traceback
from typing import Any

import lance

from ..protocol import Request, only
from . import calls, limits


class Engine:
    def __init__(self) -> None:
        self.name, self.version, self.lance = "pylance", lance.__version__, lance.__version__
        self.ops, self.features = [*calls.CALLS.ops(), "close"], ["column.list"]
        # Handles that only queries have used. A write opens the table afresh, as a new process would.
        self.readers: dict[str, lance.LanceDataset] = {}

    def handle(self, table: str, request: Request) -> Request | None:
        if request["op"] == "query":
            return self.query(table, request)
        self.readers.pop(table, None)
        if request["op"] == "close":
            only(request, "op")
        else:
            limits.check(request)
            calls.CALLS.carry_out(request, uri=lambda: table, dataset=lambda: lance.dataset(table))
        return None

    def query(self, table: str, request: Request) -> Request:
        select, asked = request.get("select", ["id"]), {key: request[key] for key in request if key != "explain"}
        scan = calls.CALLS.carry_out({**asked, "select": [*dict.fromkeys(select)]}, dataset=lambda: self.reader(table))
        found = scan.to_table().to_pydict()
        answer: Request = {"rows": [[*map(to_cell, row)] for row in zip(*(found[name] for name in select))]}
        scores = found.get("_distance", found.get("_score"))
        if scores is not None and all(score is not None and math.isfinite(score) for score in scores):
            answer["scores"] = scores
        if request.get("explain"):
            answer["indexes_used"] = calls.indexes_used(scan, self.reader(table))
        return answer

    def reader(self, table: str) -> lance.LanceDataset:
        if table not in self.readers:
            self.readers[table] = lance.dataset(table)
        return self.readers[table]

    def raised(self, frames: traceback.StackSummary) -> bool:
        home = os.path.dirname(lance.__file__) + os.sep
        return any(frame.filename.startswith(home) or frame.name == calls.call_native.__name__ for frame in frames)


def to_cell(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(to_cell, value)]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value.hex() if isinstance(value, bytes) else value
