"""A connection to DuckDB, and the parts of a statement."""

from __future__ import annotations

import os
import re
from typing import Any

import duckdb

from ..dispatch import Calls
from ..protocol import MissingError, require

Connection = Any
CALLS = Calls()
answers = CALLS.answers
# DuckDB reads the first as a text, and drops the offset of the second.
OTHER_MEANING = r"(?i)\bX'[0-9a-f]*'|\btimestamp\s+'[^']*:\d\d(\.\d+)?[+-]\d\d:\d\d'"


def start() -> Connection:
    """A database with the extension. DuckDB checks the signature of its file, and downloads nothing."""
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    # A timestamp with no zone would otherwise mean another instant on each machine.
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    file = os.environ.get("LANCE_DUCKDB_EXTENSION")
    try:
        database.execute(f"LOAD {text(os.path.abspath(file))}" if file else "LOAD lance")
    except duckdb.Error as error:
        if file:
            raise MissingError(f"LANCE_DUCKDB_EXTENSION: {' '.join(str(error).split())}") from error
        advice = "run `INSTALL lance` in DuckDB, or name its file in LANCE_DUCKDB_EXTENSION"
        raise MissingError(
            f"DuckDB {duckdb.__version__} has no `lance` extension that it can load; {advice}"
        ) from error
    return database


def run(connection: Connection, sql: str) -> list[Any]:
    """Leaves a frame by which an error of DuckDB is known from one of the adapter."""
    return list(connection.execute(sql).fetchall())


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def field(path: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in path.split("."))


def expression(sql: str) -> str:
    """Of a case, in brackets."""
    require(not re.search(OTHER_MEANING, sql), "a literal of the filter means something else in DuckDB's SQL")
    require(len(duckdb.extract_statements(f"SELECT ({sql}\n)")) == 1, "the filter is more than one expression")
    return f"({sql}\n)"


def condition(where: str | None) -> str:
    return f" WHERE {expression(where)}" if where else ""
