"""The calls to LanceDB that write rows, change the schema, or move through a table's history."""

from __future__ import annotations

import os
import shutil
from typing import Any

import lancedb
import pyarrow as pa
from lancedb.table import AsyncTable

from ..cells import Rows, arrow_field, is_json, new_table, retyped, to_arrow, with_key
from ..dispatch import Calls
from ..protocol import require

Table = Any
CALLS = Calls()
answers = CALLS.answers


def ops() -> list[str]:
    return [op for op in CALLS.ops() if op != "branch" or hasattr(AsyncTable, "branches")]


def features() -> list[str]:
    return ["create.mem_wal"] if hasattr(AsyncTable, "enable_rte") else []


async def connect(uri: str, **settings: Any) -> tuple[Any, str]:
    """The database that holds a table's folder, and the table's name there."""
    folder, name = os.path.split(uri if "://" in uri else os.path.abspath(uri))
    require(name.endswith(".lance"), "LanceDB opens only a table whose folder is named NAME.lance")
    return await lancedb.connect_async(folder, **settings), name.removesuffix(".lance")


async def open_table(uri: str, **settings: Any) -> Table:
    database, name = await connect(uri, **settings)
    return await database.open_table(name)


def tuned(builder: Any, options: dict[str, Any]) -> Any:
    """Each option is a method of a builder. Old releases need `nprobes`, its minimum and maximum in that order."""
    for name, value in sorted(options.items(), reverse=True):
        require(name[:1] != "_" and hasattr(builder, name), f"this release of LanceDB has no option `{name}` here")
        builder = getattr(builder, name)(value)
    return builder


async def source(table: Table, rows: Rows, columns: list[str] | None = None) -> pa.Table:
    schema = await table.schema()
    return to_arrow([schema.field(name) for name in columns or schema.names], rows)


@answers("create")
async def create(
    uri: str,
    columns: list[dict[str, str]],
    rows: Rows = [],
    stable_row_ids: bool = False,
    file_version: str | None = None,
    stamping: str | None = None,
    primary_key: list[str] = [],
    mem_wal: bool = False,
) -> None:
    options = {"new_table_enable_stable_row_ids": str(stable_row_ids).lower()}
    options |= {"new_table_data_storage_version": file_version} if file_version else {}
    database, name = await connect(uri, storage_options=options)
    data = with_key(new_table(columns, rows), primary_key)
    table = await database.create_table(name, data if rows else None, schema=data.schema)
    if mem_wal:
        await table.enable_rte(lancedb.RTEWriteSpec.unsharded())


@answers("overwrite")
async def overwrite(
    table: Table,
    columns: list[dict[str, str]],
    rows: Rows = [],
    stable_row_ids: bool = False,
    file_version: str | None = None,
    stamping: str | None = None,
) -> None:
    await table.add(new_table(columns, rows), mode="overwrite")


@answers("recreate")
async def recreate(
    uri: str,
    handles: dict[str, Table],
    columns: list[dict[str, str]],
    rows: Rows = [],
    stable_row_ids: bool = False,
    file_version: str | None = None,
    stamping: str | None = None,
) -> None:
    handles.clear()
    database, name = await connect(uri)
    await database.drop_table(name)
    shutil.rmtree(uri + ".clones", ignore_errors=True)
    await create(uri, columns, rows, stable_row_ids, file_version)


@answers("append")
async def append(table: Table, rows: Rows, columns: list[str] | None = None) -> None:
    await table.add(await source(table, rows, columns))


@answers("delete")
async def delete(table: Table, where: str) -> None:
    await table.delete(where)


@answers("update")
async def update(table: Table, set: dict[str, str], where: str | None = None) -> None:
    schema = await table.schema()
    typed = {
        name: f"jsonb {sql}" if is_json(schema.field(name)) and sql[:1] == "'" else sql for name, sql in set.items()
    }
    await table.update(updates_sql=typed, where=where)


@answers("merge_insert")
async def merge_insert(
    table: Table,
    on: list[str],
    columns: list[str],
    rows: Rows,
    insert: bool = False,
    in_place: bool | None = None,
    delete: str | None = None,
    source_types: dict[str, str] = {},
    options: dict[str, Any] = {},
) -> None:
    """LanceDB chooses between moving and patching by itself. The runner sees whether that was as `in_place` asks."""
    require(delete in (None, "not_in_source"), "LanceDB cannot delete the rows that a merge matches")
    builder = table.merge_insert(on).when_matched_update_all()
    if insert:
        builder = builder.when_not_matched_insert_all()
    if delete:
        builder = builder.when_not_matched_by_source_delete()
    await tuned(builder, options).execute(retyped(await source(table, rows, columns), source_types))
    if hasattr(table, "close_rte_writers"):  # The next step may come from another process.
        await table.close_rte_writers()


@answers("add_column", copy_of=...)
async def copy_column(table: Table, column: str, type: str, copy_of: str) -> None:
    await table.add_columns({column: ".".join(map("`{}`".format, copy_of.split(".")))})


@answers("add_column")
async def add_column(table: Table, column: str, type: str) -> None:
    await table.add_columns(arrow_field(column, type))


@answers("drop_column")
async def drop_column(table: Table, column: str) -> None:
    await table.drop_columns([column])


@answers("rename_column")
async def rename_column(table: Table, column: str, to: str) -> None:
    await table.alter_columns({"path": column, "rename": to})


@answers("cast_column")
async def cast_column(table: Table, column: str, type: str) -> None:
    await table.alter_columns({"path": column, "data_type": arrow_field(column, type).type})


@answers("open")
async def open_handle(
    uri: str,
    handles: dict[str, Table],
    sessions: dict[str, Any],
    handle: str,
    version: int | None = None,
    branch: str | None = None,
    clone: str | None = None,
    session: str | None = None,
    tag: str | None = None,
    prewarm: list[str] = [],
) -> None:
    if handle in handles:
        await handles[handle].checkout_latest()
    else:
        shared = {} if session is None else {"session": sessions.setdefault(session, lancedb.Session())}
        opened = await open_table(f"{uri}.clones/{clone}.lance" if clone else uri, **shared)
        handles[handle] = await opened.branches.checkout(branch) if branch else opened
    if version or tag:
        await handles[handle].checkout(version or tag)
    for index in prewarm:
        await handles[handle].prewarm_index(index)


@answers("restore")
async def restore(table: Table, version: int | None = None) -> None:
    await table.checkout(version or await table.version())
    await table.restore()


def branch_of(table: Table) -> str | None:
    return table.current_branch() if hasattr(table, "current_branch") else None


@answers("branch")
async def create_branch(table: Table, name: str) -> None:
    await table.branches.create(name, branch_of(table), await table.version())


@answers("tag")
async def create_tag(table: Table, name: str) -> None:
    await table.tags.create(name, await table.version())


@answers("clone")
async def create_clone(uri: str, table: Table, name: str) -> None:
    require(hasattr(table, "uri"), "this release does not tell where a table lies")
    require(branch_of(table) is None, "LanceDB cannot clone a branch")
    database, _ = await connect(f"{uri}.clones/{name}.lance")
    await database.clone_table(name, await table.uri(), source_version=await table.version())
    # The runner looks for the clone under its bare name.
    os.symlink(f"{name}.lance", f"{uri}.clones/{name}")
