"""The statements that write rows, build indexes and keep them up."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any

from ..protocol import require
from .sql import Connection, answers, condition, expression, field, run, text

Rows = list[list[Any]]
TYPES = {"bool": "BOOLEAN", "utf8": "VARCHAR", "float32": "FLOAT", "float64": "DOUBLE", "date32": "DATE"}
INTEGERS = {"8": "TINYINT", "16": "SMALLINT", "32": "INTEGER", "64": "BIGINT"}
# DuckDB's own defaults do not stem, and keep tokens of any length.
ANALYZER = {"max_token_length": 40, "lower_case": True, "stem": True, "remove_stop_words": True, "ascii_folding": True}
PAGE_SETTINGS = {"btree": "zone_size", "zonemap": "rows_per_zone", "bloomfilter": "number_of_items"}


@contextlib.contextmanager
def attached(database: Connection, uri: str) -> Iterator[str]:
    """The table's name, for the statements that take no path. A catalog keeps the schemas that it has seen."""
    # A catalog may open any table in its folder, and those of other workers come and go.
    with tempfile.TemporaryDirectory() as folder:
        os.symlink(os.path.abspath(uri), f"{folder}/t.lance")
        run(database, f"ATTACH {text(folder)} AS folder (TYPE LANCE)")
        try:
            yield "folder.t"
        finally:
            run(database, "DETACH folder")


def sql_type(name: str) -> str:
    outer, _, inner = name[:-1].partition("<")
    if outer == "list":
        return sql_type(inner) + "[]"
    if integer := re.fullmatch(r"(u?)int(\d+)", name):
        return integer[1].upper() + INTEGERS[integer[2]]
    known = TYPES | {f"vector<{inner}>": f"FLOAT[{inner}]", f"decimal<{inner}>": f"DECIMAL({inner})"}
    require(name in known, "the adapter writes no column of this type with DuckDB")
    return known[name]


def literal(cell: Any) -> str:
    """Each value is a text that DuckDB casts. As a number, `-0.0` would be a decimal and lose its sign."""
    if isinstance(cell, list):
        return f"[{', '.join(map(literal, cell))}]"
    require(not isinstance(cell, dict) and "\0" not in str(cell), "the adapter writes no such cell with DuckDB")
    return "NULL" if cell is None else text(cell if isinstance(cell, str) else json.dumps(cell))


def selected(types: dict[str, str], rows: Rows) -> str:
    columns = (f"unnest({literal([row[n] for row in rows])}::{kind}[])" for n, kind in enumerate(types.values()))
    return "SELECT " + ", ".join(f"{column} AS {field(name)}" for column, name in zip(columns, types))


def source(connection: Connection, table: str, rows: Rows, columns: list[str] | None) -> str:
    types = {name: kind for name, kind, *_ in run(connection, f"DESCRIBE {table}")}
    is_plain = all(re.fullmatch(r"[A-Z]+(\(\d+,\d+\))?(\[\d*\])*", kind) for kind in types.values())
    require(
        is_plain and not {"BLOB", "JSON"} & {*types.values()}, "the adapter writes no column of this type with DuckDB"
    )
    return selected({name: types[name] for name in columns or types}, rows)


def with_settings(**settings: Any) -> str:
    given = (f"{name} = {text(it) if isinstance(it, str) else json.dumps(it)}" for name, it in settings.items())
    return f" WITH ({', '.join(given)})" if settings else ""


@answers("create")
@answers("overwrite")
@answers("recreate")
def create(
    connection: Connection,
    uri: str,
    op: str,
    columns: list[dict[str, str]],
    rows: Rows = [],
    rows_per_fragment: int = 2**20,
    stable_row_ids: bool = False,
    file_version: str | None = None,
    stamping: str | None = None,
) -> None:
    require(not stable_row_ids, "DuckDB makes no table with stable row ids")
    query = selected({column["name"]: sql_type(column["type"]) for column in columns}, rows)
    settings = f"mode {text('overwrite' if op == 'overwrite' else 'create')}, max_rows_per_file {rows_per_fragment:d}"
    settings += f", data_storage_version {text(file_version)}" if file_version else ""
    if op == "recreate":
        shutil.rmtree(uri)
    run(connection, f"COPY ({query}) TO {text(uri)} (FORMAT lance, write_empty_file true, {settings})")


@answers("append")
def append(connection: Connection, table: str, rows: Rows, columns: list[str] | None = None) -> None:
    run(connection, f"INSERT INTO {table} BY NAME {source(connection, table, rows, columns)}")


@answers("delete")
def delete(connection: Connection, table: str, where: str) -> None:
    run(connection, f"DELETE FROM {table}{condition(where)}")


@answers("update")
def update(connection: Connection, table: str, set: dict[str, str], where: str | None = None) -> None:
    changes = ", ".join(f"{field(name)} = {expression(sql)}" for name, sql in set.items())
    run(connection, f"UPDATE {table} SET {changes}{condition(where)}")


@answers("merge_insert")
def merge_insert(
    connection: Connection,
    table: str,
    on: list[str],
    columns: list[str],
    rows: Rows,
    insert: bool = False,
    in_place: bool | None = None,
    delete: str | None = None,
) -> None:
    require(not in_place, "DuckDB moves the rows that it merges")
    keys = " AND ".join(f"old.{field(name)} = new.{field(name)}" for name in on)
    changes = ", ".join(f"{field(name)} = new.{field(name)}" for name in columns)
    sql = f"MERGE INTO {table} AS old USING ({source(connection, table, rows, columns)}) AS new ON {keys}"
    sql += " WHEN MATCHED THEN " + ("DELETE" if delete == "matched" else f"UPDATE SET {changes}")
    sql += " WHEN NOT MATCHED THEN INSERT BY NAME" if insert else ""
    run(connection, sql + (" WHEN NOT MATCHED BY SOURCE THEN DELETE" if delete == "not_in_source" else ""))


@answers("add_column")
def add_column(connection: Connection, table: str, column: str, type: str) -> None:
    run(connection, f"ALTER TABLE {table} ADD COLUMN {field(column)} {sql_type(type)}")


@answers("drop_column")
def drop_column(connection: Connection, table: str, column: str) -> None:
    run(connection, f"ALTER TABLE {table} DROP COLUMN {field(column)}")


@answers("rename_column")
def rename_column(connection: Connection, table: str, column: str, to: str) -> None:
    run(connection, f"ALTER TABLE {table} RENAME COLUMN {field(column)} TO {field(to)}")


@answers("cast_column")
def cast_column(connection: Connection, table: str, column: str, type: str) -> None:
    run(connection, f"ALTER TABLE {table} ALTER COLUMN {field(column)} TYPE {sql_type(type)}")


def plain(name: str) -> str:
    require(re.fullmatch(r"[A-Za-z_][\w.]*", name, re.ASCII), "DuckDB's statements about indexes take no quoted name")
    return name


def build(connection: Connection, uri: str, name: str, column: str, type: str, train: bool, **settings: Any) -> None:
    require(type not in ("json", "fm"), f"DuckDB builds no {type} index")
    settings |= {"replace": True} | ({} if train else {"train": False})
    sql = f"CREATE INDEX {plain(name)} ON {text(uri)} ({plain(column)}) USING {type.upper()}"
    run(connection, sql + with_settings(**settings))


@answers("create_index", type="ivf_flat")
@answers("create_index", type="ivf_pq")
@answers("create_index", type="ivf_sq")
@answers("create_index", type="ivf_rq")
@answers("create_index", type="ivf_hnsw_sq")
def create_vector_index(
    connection: Connection,
    uri: str,
    name: str,
    column: str,
    type: str,
    train: bool = True,
    partitions: int = 1,
    metric: str = "l2",
) -> None:
    codes = {"num_sub_vectors": 1} if type == "ivf_pq" else {}
    build(connection, uri, name, column, type, train, num_partitions=partitions, metric_type=metric, **codes)


@answers("create_index", type="inverted")
def create_inverted_index(
    connection: Connection, uri: str, name: str, column: str, train: bool = True, analyzer: dict[str, Any] = {}
) -> None:
    stages = {"base_tokenizer": "simple", "language": "English", **ANALYZER, **analyzer}
    build(connection, uri, name, column, "inverted", train, **{key: it for key, it in stages.items() if it is not None})


@answers("create_index")
def create_scalar_index(
    connection: Connection,
    uri: str,
    name: str,
    column: str,
    type: str,
    train: bool = True,
    page_rows: int | None = None,
) -> None:
    settings = {PAGE_SETTINGS[type]: page_rows} if type in PAGE_SETTINGS and page_rows is not None else {}
    build(connection, uri, name, column, type, train, **settings)


@answers("drop_index")
def drop_index(connection: Connection, uri: str, name: str) -> None:
    run(connection, f"DROP INDEX {plain(name)} ON {text(uri)}")


@answers("optimize")
def optimize(connection: Connection, uri: str, mode: str = "default", retrain: bool = False) -> None:
    modes: dict[str, dict[str, Any]] = {
        "delta": {"mode": "append"},
        "merge": {"mode": "merge", "num_indices_to_merge": 1000},
    }
    settings = with_settings(**{"mode": "retrain"} if retrain else modes.get(mode, {}))
    names = [plain(name) for name, *_ in run(connection, f"SHOW INDEXES ON {text(uri)}") if not name.startswith("__")]
    for name in dict.fromkeys(names):
        run(connection, f"ALTER INDEX {name} ON {text(uri)} OPTIMIZE{settings}")


@answers("compact")
def compact(connection: Connection, uri: str, defer_remap: bool = False, rows_per_fragment: int | None = None) -> None:
    size = {} if rows_per_fragment is None else {"target_rows_per_fragment": rows_per_fragment}
    run(connection, f"OPTIMIZE {text(uri)}{with_settings(defer_index_remap=defer_remap, **size)}")


@answers("cleanup")
def clean_up(connection: Connection, uri: str) -> None:
    run(connection, f"VACUUM LANCE {text(uri)} WITH (older_than_seconds = 0)")
