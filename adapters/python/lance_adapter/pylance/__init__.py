"""pylance 1.0.4 to 15, or another library with its API."""

from __future__ import annotations

import contextlib
import os
import traceback
from collections import defaultdict
from typing import Any

import lance

from ..answers import rows_of
from ..generated import AUDIT_OPS
from ..protocol import Options, Parts, Request, only, remembering_last, require
from . import auditing, calls, files, indexes, limits, searches

NEED_A_FOLDER = ("recreate", "clone", "replace_data", "build_index")


class Engine:
    def __init__(self) -> None:
        self.name, self.version = limits.LIBRARY, lance.__version__
        self.lance = self.version if self.name == "pylance" else None
        self.ops = limits.ops([*calls.CALLS.ops(), "list_indexes", "close", *AUDIT_OPS])
        self.features = limits.features()
        self.version_of = remembering_last(auditing.version_of)
        # Datasets that only queries have used. A write opens the table afresh, as a new process would.
        self.readers: dict[str, lance.LanceDataset] = {}
        # By table, then by the name that `open` gave.
        self.handles: dict[str, dict[str, lance.LanceDataset]] = defaultdict(dict)
        self.sessions: dict[str, dict[str, Any]] = defaultdict(dict)
        # Another process may have written the overlay.
        calls.allow_overlays()

    def handle(self, table: str, request: Request) -> Request | Parts | None:
        options = request.pop("storage_options", None)
        if request["op"] == "read_files":
            only(request, "op", "files")
            return files.read(request["files"], options)
        if request["op"] == "query_version":
            return self.query(self.version_of(table, options, request.pop("at")), {**request, "op": "query"})
        require(not options or request["op"] not in NEED_A_FOLDER, "this step takes no storage options")
        if request["op"] == "build_index":
            auditing.build_index(table, request["rows"], request["index_type"], request["settings"])
            return None
        name = None if request["op"] == "open" else request.pop("handle", None)
        held = None if name is None else self.handles[table][name]
        if request["op"] == "query":
            return self.query(self.reader(table, options) if held is None else held, request)
        if request["op"] == "list_indexes":
            only(request, "op")
            return {"names": searches.index_names(self.reader(table, options))}
        self.readers.pop(table, None)
        if request["op"] == "close":
            only(request, "op")
            self.handles.pop(table, None)
            self.sessions.pop(table, None)
        else:
            limits.check(request)
            calls.CALLS.carry_out(
                request,
                uri=lambda: table,
                dataset=lambda: lance.dataset(table, storage_options=options) if held is None else held,
                storage_options=lambda: options,
                handles=lambda: self.handles[table],
                sessions=lambda: self.sessions[table],
            )
        return None

    def query(self, dataset: lance.LanceDataset, request: Request) -> Request:
        limits.check(request)
        select, asked = request.get("select", ["id"]), {key: request[key] for key in request if key != "explain"}
        scan = calls.CALLS.carry_out({**asked, "select": [*dict.fromkeys(select)]}, dataset=lambda: dataset)
        answer: Request = {"rows": [[scan.count_rows()]]} if request.get("count") else rows_of(scan.to_table(), select)
        if request.get("explain"):
            # Wrong rows count, even from a library that shows no plan.
            with contextlib.suppress(NotImplementedError):
                answer["indexes_used"] = searches.indexes_used(scan, dataset)
        return answer

    def reader(self, table: str, options: Options) -> lance.LanceDataset:
        if table not in self.readers:
            self.readers[table] = lance.dataset(table, storage_options=options)
        return self.readers[table]

    def raised(self, frames: traceback.StackSummary) -> bool:
        home = os.path.dirname(lance.__file__) + os.sep
        return any(frame.filename.startswith(home) or frame.name == indexes.call_native.__name__ for frame in frames)
