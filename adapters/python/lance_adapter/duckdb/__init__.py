"""DuckDB with its `lance` extension."""

from __future__ import annotations

import contextlib
import traceback

import duckdb

from ..embedded import lance_inside
from ..protocol import Request, UnsupportedError, only, require
from ..vocabulary import check_known
from . import searches, writes
from .sql import CALLS, Connection, run, start, text

FEATURES = """
    table.copy append.columns merge_insert.delete optimize.retrain compact.rows_per_fragment
    column.list column.integers column.float32 column.decimal column.date32
    index.partitions index.metric index.ivf_pq index.ivf_sq index.ivf_rq index.ivf_hnsw_sq
    query.offset query.count nearest.approximate
"""
# DuckDB has not the function, the syntax or the statement, or cannot take the literal for its column.
DIALECT = (duckdb.CatalogException, duckdb.ParserException, duckdb.BinderException, duckdb.NotImplementedException)


class Engine:
    def __init__(self) -> None:
        self.database = start()
        self.name, self.version = "duckdb", duckdb.__version__
        self.lance: str | None = lance_inside(
            lambda uri: run(self.database, f"COPY (SELECT 1) TO {text(uri)} (FORMAT lance)")
        )
        self.ops, self.features = [*CALLS.ops(), "close"], FEATURES.split()
        # A connection keeps the version of a table that it first saw.
        self.readers: dict[str, Connection] = {}

    def handle(self, table: str, request: Request) -> Request | None:
        if request["op"] == "close":
            only(request, "op")
            self.readers.pop(table, None)
            return None
        require(table.endswith(".lance"), "DuckDB opens only a table whose folder is named NAME.lance")
        try:
            return self.carry_out(table, request)
        except DIALECT as error:
            what = "query" if request["op"] == "query" else "statement"
            raise UnsupportedError(f"DuckDB's SQL has no such {what}: {str(error).splitlines()[0]}") from error
        except (duckdb.InternalException, duckdb.FatalException):
            # DuckDB would refuse every later query.
            self.database, self.readers = start(), {}
            raise

    def carry_out(self, table: str, request: Request) -> Request | None:
        if request["op"] == "query":
            if table not in self.readers:
                self.readers[table] = self.database.cursor()
            return searches.answer(self.readers[table], table, **request)
        self.readers.pop(table, None)
        check_known(request)
        with contextlib.ExitStack() as stack:
            connection = stack.enter_context(self.database.cursor())
            CALLS.carry_out(
                request,
                connection=lambda: connection,
                uri=lambda: table,
                table=lambda: stack.enter_context(writes.attached(self.database, table)),
            )
        return None

    def raised(self, frames: traceback.StackSummary) -> bool:
        return frames[-1].name == run.__name__
