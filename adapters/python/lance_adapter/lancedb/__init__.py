"""LanceDB from 0.25, through its public asynchronous API. Its blocking API wraps that, but for the searches."""

from __future__ import annotations

import asyncio
import os
import traceback
from collections import defaultdict
from typing import Any

import lancedb

from ..embedded import lance_inside
from ..protocol import Request, only, remembering_last, require
from ..vocabulary import check_known
from . import auditing, blocking, calls, indexes, searches

FEATURES = """
    handle table.copy append.columns merge_insert.delete
    column.list column.integers column.float32 column.decimal column.large_utf8 column.dictionary column.binary
    column.date32 column.timestamp column.struct column.shapes
    index.positions index.partitions index.metric
    query.offset query.count query.phrase match.operator match.fuzziness
    nearest.metric nearest.range nearest.approximate nearest.vectors
    options column.null column.vector_elements create.primary_key merge_insert.source_types index.tokenizer
    query.boolean query.boost query.multi_match query.hybrid query.postfilter query.fast_search route.blocking
    match.fuzzy_settings match.boost phrase.slop open.prewarm
"""


class Engine:
    def __init__(self) -> None:
        self.run = asyncio.new_event_loop().run_until_complete
        self.name, self.version = "lancedb", lancedb.__version__
        self.lance: str | None = lance_inside(
            lambda uri: self.run(calls.create(uri, [{"name": "id", "type": "int64"}], [[1]]))
        )
        self.ops = [*calls.ops(), "list_indexes", "close", "query_version", "build_index"]
        self.features = [*FEATURES.split(), *calls.features(), *indexes.features()]
        self.version_of = remembering_last(lambda *place: self.run(auditing.version_of(*place)))
        # Tables that only queries have used. A write connects afresh, as a new process would.
        self.readers: dict[str, calls.Table] = {}
        # By table, then by the name that `open` gave.
        self.handles: dict[str, dict[str, calls.Table]] = defaultdict(dict)
        self.sessions: dict[str, dict[str, Any]] = defaultdict(dict)

    def handle(self, table: str, request: Request) -> Request | None:
        try:
            return self.carry_out(table, request)
        except (ValueError, RuntimeError) as error:
            # Up to 0.41 it stores shapes, but is built without the functions for them.
            require("Invalid function 'st_" not in str(error), "this release has no spatial functions")
            raise

    def carry_out(self, table: str, request: Request) -> Request | None:
        require("storage_options" not in request, "the adapter takes no storage options")
        if request["op"] == "query_version" and request.get("route") == "blocking":
            at = request.pop("at")
            require(at["branch"] is None, "the adapter opens no branch through the blocking client")
            return blocking.answer(table, {**request, "op": "query"}, at["version"])
        if request["op"] == "query_version":
            version = self.version_of(table, request.pop("at"))
            return self.run(searches.answer(version, {**request, "op": "query"}))
        if request["op"] == "build_index":
            return self.run(auditing.build_index(table, request["rows"], request["index_type"], request["settings"]))
        name = None if request["op"] == "open" else request.pop("handle", None)
        held = None if name is None else self.handles[table][name]
        check_known(request)
        if request["op"] == "query" and request.get("route") == "blocking":
            require(held is None, "a handle belongs to the asynchronous client")
            return blocking.answer(table, request)
        if request["op"] == "query":
            return self.run(searches.answer(self.reader(table) if held is None else held, request))
        if request["op"] == "list_indexes":
            only(request, "op")
            return {"names": [index.name for index in self.run(self.reader(table).list_indices())]}
        self.readers.pop(table, None)
        if request["op"] == "close":
            only(request, "op")
            self.handles.pop(table, None)
            self.sessions.pop(table, None)
        else:
            call = calls.CALLS.carry_out(
                request,
                uri=lambda: table,
                table=lambda: self.run(calls.open_table(table)) if held is None else held,
                handles=lambda: self.handles[table],
                sessions=lambda: self.sessions[table],
            )
            self.run(call)
        return None

    def reader(self, table: str) -> calls.Table:
        if table not in self.readers:
            self.readers[table] = self.run(calls.open_table(table))
        return self.readers[table]

    def raised(self, frames: traceback.StackSummary) -> bool:
        home = os.path.dirname(lancedb.__file__) + os.sep
        return any(frame.filename.startswith(home) for frame in frames)
