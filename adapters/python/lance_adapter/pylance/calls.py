"""The calls to pylance that write rows, change the schema, or move through a table's history.

The adapter runs the functions of this file, `indexes.py` and `searches.py`, and `export` prints them. So each is a
paragraph that uses only its parameters, imports and other functions. Where it can, it is one expression, which a script
shows in place.
"""

from __future__ import annotations

import datetime
import inspect
import os
import shutil
import tempfile
import uuid
from typing import Any

import lance
import pyarrow as pa
from lance.file import LanceFileReader, LanceFileWriter

from ..cells import Rows, arrow_field, is_json, new_table, retyped, to_arrow, with_key
from ..dispatch import Calls
from .expressions import as_expression

Dataset = Any
CALLS = Calls()
answers = CALLS.answers


def source(dataset: Dataset, rows: Rows, columns: list[str] | None = None) -> pa.Table:
    return to_arrow([dataset.schema.field(name) for name in columns or dataset.schema.names], rows)


@answers("create")
def create(
    uri: str,
    columns: list[dict[str, str]],
    rows: Rows = [],
    rows_per_fragment: int = 2**20,
    stable_row_ids: bool = False,
    file_version: str | None = None,
    stamping: str | None = None,
    storage_options: dict[str, str] | None = None,
) -> None:
    lance.write_dataset(
        new_table(columns, rows),
        uri,
        storage_options=storage_options,
        max_rows_per_file=rows_per_fragment,
        enable_stable_row_ids=stable_row_ids,
        data_storage_version=file_version,
    )


@answers("create")
def create_with_key(
    uri: str,
    columns: list[dict[str, str]],
    primary_key: list[str],
    rows: Rows = [],
    rows_per_fragment: int = 2**20,
    stable_row_ids: bool = False,
    file_version: str | None = None,
) -> None:
    lance.write_dataset(
        with_key(new_table(columns, rows), primary_key),
        uri,
        max_rows_per_file=rows_per_fragment,
        enable_stable_row_ids=stable_row_ids,
        data_storage_version=file_version,
    )


@answers("overwrite")
def overwrite(
    dataset: Dataset,
    columns: list[dict[str, str]],
    rows: Rows = [],
    rows_per_fragment: int = 2**20,
    stable_row_ids: bool = False,
    file_version: str | None = None,
    stamping: str | None = None,
) -> None:
    settings = {"enable_stable_row_ids": stable_row_ids, "data_storage_version": file_version}
    lance.write_dataset(
        new_table(columns, rows), dataset, None, "overwrite", max_rows_per_file=rows_per_fragment, **settings
    )
    dataset.checkout_latest()


@answers("recreate")
def recreate(
    uri: str,
    handles: dict[str, Dataset],
    columns: list[dict[str, str]],
    rows: Rows = [],
    rows_per_fragment: int = 2**20,
    stable_row_ids: bool = False,
    file_version: str | None = None,
    stamping: str | None = None,
    keep_handles: bool = False,
) -> None:
    if not keep_handles:
        handles.clear()
    shutil.rmtree(uri)
    shutil.rmtree(uri + ".clones", ignore_errors=True)
    create(uri, columns, rows, rows_per_fragment, stable_row_ids, file_version)


@answers("append")
def append(dataset: Dataset, rows: Rows, columns: list[str] | None = None) -> None:
    dataset.insert(source(dataset, rows, columns))


@answers("delete", route="expression")
def delete_by_expression(dataset: Dataset, where: str) -> None:
    dataset.delete(as_expression(where))


@answers("delete")
def delete(dataset: Dataset, where: str) -> None:
    dataset.delete(where)


def typed(dataset: Dataset, literals: dict[str, str]) -> dict[str, str]:
    return {c: f"jsonb {v}" if is_json(dataset.schema.field(c)) and v[:1] == "'" else v for c, v in literals.items()}


@answers("update")
def update(dataset: Dataset, set: dict[str, str], where: str | None = None) -> None:
    dataset.update(typed(dataset, set), where)


@answers("merge_insert")
def merge_insert(
    dataset: Dataset,
    on: list[str],
    columns: list[str],
    rows: Rows,
    insert: bool = False,
    in_place: bool | None = None,
    delete: str | None = None,
    source_types: dict[str, str] = {},
    options: dict[str, Any] = {},
) -> None:
    builder = dataset.merge_insert(on)
    builder = builder.when_matched_delete() if delete == "matched" else builder.when_matched_update_all()
    if insert:
        builder = builder.when_not_matched_insert_all()
    if delete == "not_in_source":
        builder = builder.when_not_matched_by_source_delete()
    if in_place is not None and hasattr(builder, "write_mode"):  # An older release chooses by itself.
        builder = builder.write_mode("rewrite_columns" if in_place else "rewrite_rows")
    for name, value in options.items():
        builder = getattr(builder, name)(value)
    builder.execute(retyped(source(dataset, rows, columns), source_types))


def commit(dataset: Dataset, operation: Any) -> None:
    lance.LanceDataset.commit(dataset, operation, read_version=dataset.version)
    dataset.checkout_latest()


def rows_by_key(patch: pa.Table) -> dict[Any, int]:
    """The position of the first row with each key. A NULL key matches nothing."""
    return {key: n for n, key in reversed([*enumerate(patch[0].to_pylist())]) if key is not None}


def fragments_with(dataset: Dataset, patch: pa.Table) -> list[Any]:
    key, wanted = patch.column_names[0], {*rows_by_key(patch)}
    return [it for it in dataset.get_fragments() if wanted & {*it.to_table(columns=[key])[key].to_pylist()}]


@answers("rewrite_columns")
def rewrite_columns(dataset: Dataset, columns: list[str], rows: Rows) -> None:
    key, patch = columns[0], source(dataset, rows, columns)
    settings: dict[str, Any] = {"updated_fragments": [], "update_mode": "rewrite_columns"}
    for fragment in fragments_with(dataset, patch):
        # Without the offsets, the versions of the rows would not advance.
        asks = {"with_offsets": True} if "with_offsets" in inspect.signature(fragment.update_columns).parameters else {}
        rewritten, settings["fields_modified"], *offsets = fragment.update_columns(patch, key, key, **asks)
        settings["updated_fragments"].append(rewritten)
        if offsets:
            settings.setdefault("updated_fragment_offsets", {})[fragment.fragment_id] = offsets[0]
    if settings["updated_fragments"]:
        commit(dataset, lance.LanceOperation.Update(**settings))


def as_stored(rows: pa.Table) -> pa.Table:
    """A file's writer needs JSON in Lance's encoding, which pylance gives out only in a file."""
    if not len(rows) or not any(map(is_json, rows.schema)):
        return rows
    with tempfile.TemporaryDirectory() as folder:
        path = lance.write_dataset(rows, folder).get_fragments()[0].data_files()[0].path
        return LanceFileReader(f"{folder}/data/{path}").read_all().to_table()


@answers("replace_data")
def replace_data(dataset: Dataset, columns: list[str], rows: Rows) -> None:
    patch, groups = source(dataset, rows, columns), []
    ids, keys = {field.name(): field.id() for field in dataset.lance_schema.fields()}, rows_by_key(patch)
    for fragment in fragments_with(dataset, patch):
        old = dataset.scanner(fragments=[fragment], include_deleted_rows=True, with_row_id=True).to_table()
        held = [file.fields for file in fragment.data_files() if any(ids[name] in file.fields for name in columns[1:])]
        new = old.select([name for name in ids if name in columns[1:] or any(ids[name] in fields for fields in held)])
        picks = [len(old) + keys[key] if key in keys else n for n, key in enumerate(old[columns[0]].to_pylist())]
        for name in columns[1:]:
            values = pa.chunked_array([*old[name].chunks, *patch[name].chunks]).take(picks)
            new = new.set_column(new.column_names.index(name), new.field(name), values)
        path = uuid.uuid4().hex + ".lance"
        root = getattr(dataset, "branch_root", dataset.uri)
        with LanceFileWriter(f"{root}/data/{path}", version=dataset.data_storage_version) as writer:
            writer.write_batch(as_stored(new).combine_chunks())
        groups.append(
            lance.LanceOperation.DataReplacementGroup(
                fragment.fragment_id, lance.fragment.DataFile.create(dataset, path)
            )
        )
    if groups:
        commit(dataset, lance.LanceOperation.DataReplacement(groups))


def allow_overlays() -> None:
    os.environ["LANCE_ENABLE_UNSTABLE_DATA_OVERLAY_FILES"] = "1"


@answers("overlay")
def overlay(dataset: Dataset, columns: list[str], rows: Rows) -> None:
    allow_overlays()
    patch, groups = as_stored(source(dataset, rows, columns)), []
    keys = rows_by_key(patch)
    for fragment in fragments_with(dataset, patch):
        old = fragment.to_table(columns=columns[:1], with_row_address=True).to_pydict()
        hits = {at: keys[key] for at, key in zip(old["_rowaddr"], old[columns[0]]) if key in keys}
        cells = patch.select(columns[1:]).take([*hits.values()])
        with fragment.write_overlay(columns[1:]) as writer:
            writer.write_batch(cells.add_column(0, "_rowaddr", pa.array([*hits], pa.uint64())))
            groups.append(writer.finish())
    if groups:
        commit(dataset, lance.LanceOperation.DataOverlay(groups))


@answers("add_column", copy_of=...)
def copy_column(dataset: Dataset, column: str, type: str, copy_of: str) -> None:
    dataset.add_columns({column: ".".join(map("`{}`".format, copy_of.split(".")))})


@answers("add_column")
def add_column(dataset: Dataset, column: str, type: str) -> None:
    dataset.add_columns(arrow_field(column, type))


@answers("drop_column")
def drop_column(dataset: Dataset, column: str) -> None:
    dataset.drop_columns([column])


@answers("rename_column")
def rename_column(dataset: Dataset, column: str, to: str) -> None:
    dataset.alter_columns({"path": column, "name": to})


@answers("cast_column")
def cast_column(dataset: Dataset, column: str, type: str) -> None:
    dataset.alter_columns({"path": column, "data_type": arrow_field(column, type).type})


@answers("open")
def open_handle(
    uri: str,
    handles: dict[str, Dataset],
    sessions: dict[str, Any],
    handle: str,
    version: int | None = None,
    branch: str | None = None,
    clone: str | None = None,
    session: str | None = None,
    tag: str | None = None,
    prewarm: list[str] = [],
    storage_options: dict[str, str] | None = None,
) -> None:
    if handle in handles:
        handles[handle].checkout_latest()
    else:
        shared = {} if session is None else {"session": sessions.setdefault(session, lance.Session())}
        opened = lance.dataset(f"{uri}.clones/{clone}" if clone else uri, storage_options=storage_options, **shared)
        handles[handle] = opened.checkout_version((branch, None)) if branch else opened
    if version or tag:
        handles[handle] = handles[handle].checkout_version((branch, version) if branch else version or tag)
    for index in prewarm:
        handles[handle].prewarm_index(index)
    if branch:  # Its `uri` is that of the table.
        handles[handle].branch_root = f"{uri}/tree/{branch}"


@answers("restore", version=...)
def restore_version(dataset: Dataset, version: int) -> None:
    dataset.checkout_version(version).restore()
    dataset.checkout_latest()


@answers("restore")
def restore(dataset: Dataset) -> None:
    dataset.restore()


@answers("cleanup")
def clean_up(dataset: Dataset) -> None:
    dataset.cleanup_old_versions(older_than=datetime.timedelta(0), error_if_tagged_old_versions=False)


@answers("branch")
def create_branch(dataset: Dataset, name: str) -> None:
    dataset.create_branch(name)


@answers("tag")
def create_tag(dataset: Dataset, name: str) -> None:
    dataset.tags.create(name, dataset.version)


@answers("clone")
def create_clone(uri: str, dataset: Dataset, name: str) -> None:
    dataset.shallow_clone(uri + ".clones/" + name, dataset.version)
