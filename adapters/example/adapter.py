"""A complete adapter, for an engine that is not Lance at all: SQLite, with its own B-tree indexes."""

import json
import re
import sqlite3
import sys
from typing import Any

TYPES = {"int64": "INTEGER", "utf8": "TEXT"}
OPS = ["create", "append", "create_index", "query", "close"]

tables: dict[str, sqlite3.Connection] = {}


class UnsupportedError(Exception):
    """The engine cannot do this. Never do it some other way, and never work the answer out here."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def only(request: dict[str, Any], *fields: str) -> None:
    """Ignoring a field could pass a case that was never carried out."""
    if others := set(request) - {"seq", "op", "table", *fields}:
        raise UnsupportedError(f"no {', '.join(sorted(others))}")


def insert(engine: sqlite3.Connection, rows: list[list[Any]]) -> None:
    for row in rows:
        engine.execute(f"INSERT INTO t VALUES ({', '.join('?' * len(row))})", row)


def handle(request: dict[str, Any]) -> Any:
    op = request["op"]
    if op == "hello":
        return {"protocol": 1, "name": "sqlite", "version": sqlite3.sqlite_version, "storage": "private", "ops": OPS}
    if op in ("close", "append"):
        only(request, "rows")
    if op == "close":
        tables.pop(request["table"], None)
        return None
    if op == "create":
        only(request, "columns", "rows", "rows_per_fragment")  # Without `describe`, no case depends on fragments.
        if any(column["type"] not in TYPES or set(column) != {"name", "type"} for column in request["columns"]):
            raise UnsupportedError("only plain int64 and utf8 columns")
        columns = ", ".join(f"{quoted(column['name'])} {TYPES[column['type']]}" for column in request["columns"])
        tables[request["table"]] = sqlite3.connect(":memory:")
        tables[request["table"]].execute(f"CREATE TABLE t ({columns})")
    engine = tables[request["table"]]
    if op in ("create", "append"):
        insert(engine, request["rows"])
    elif op == "create_index":
        only(request, "name", "column", "type")
        if request["type"] != "btree":
            raise UnsupportedError("only btree indexes")
        engine.execute(f"DROP INDEX IF EXISTS {quoted(request['name'])}")
        engine.execute(f"CREATE INDEX {quoted(request['name'])} ON t ({quoted(request['column'])})")
    elif op == "query":
        only(request, "where", "select", "limit", "explain")
        where, select = request.get("where", "true"), ", ".join(map(quoted, request["select"]))
        if re.search(r"contains\(|starts_with\(| LIKE ", where):
            raise UnsupportedError("no text search")
        sql, limit = f"SELECT {select} FROM t WHERE {where} LIMIT ?", [request.get("limit", -1)]
        plan = " ".join(step[-1] for step in engine.execute(f"EXPLAIN QUERY PLAN {sql}", limit))
        return {"rows": engine.execute(sql, limit).fetchall(), "indexes_used": re.findall(r"INDEX (\S+)", plan)}
    return None


for line in sys.stdin.buffer:
    request = json.loads(line)
    try:
        reply = {"status": "ok", "result": handle(request)}
    except UnsupportedError as error:
        reply = {"status": "unsupported", "message": str(error)}
    except sqlite3.Error as error:
        reply = {"status": "refused", "message": str(error)}
    except Exception as error:
        reply = {"status": "error", "message": repr(error)}
    print(json.dumps({"seq": request["seq"], **reply}), flush=True)
