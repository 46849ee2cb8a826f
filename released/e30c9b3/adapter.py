"""Puts pylance 1.0.4 to 15 behind the adapter protocol. It calls Lance, and works out no rule by itself."""

from __future__ import annotations

import inspect
import json
import math
import os
import re
import sys
import traceback
from collections.abc import Callable
from typing import Any

import lance
import pyarrow as pa
from lance.indices import IndexConfig
from lance.query import MatchQuery

Request = dict[str, Any]

# Errors by which Lance says that it does not do something, each with the requests that it excuses. Their classes
# vary, so the text decides.
DOCUMENTED_REFUSALS = [
    ("compact", r"Cannot eagerly compact while the fragment reuse index has pending remaps"),
    ("compact", r"defer_index_remap.*stable row IDs|defer_index_remap requires row_addrs"),
    ("optimize", r"JSON index updates for path .* require target index"),
    ("create_index", r"JSON-wrapped BTREE index is not yet supported"),
    ("create_index", r"Bloom filter index does not support data type"),
    ("create_index", r"No scalar index plugin found for name '?fm"),
    ("create_index", r"KMeans cannot train .* centroids with 0 vectors"),
    ("create_index|optimize", r"JSON path .* expected .*, but .* has JSON type"),
    ("update", r"Unsupported data type: JSONB"),
    (".*", r"This dataset cannot be (read|written) by this version"),
]

# A panic in one of Lance's tasks reaches Python as an ordinary error with one of these texts.
PANIC_IN_A_TASK = r"panicked|Task was aborted|reader producer terminated"

PAGE_ROWS = {"btree": "zone_size", "zonemap": "rows_per_zone", "bloomfilter": "number_of_items"}
DATA_TYPES = {"boolean": "Boolean", "int64": "Int64", "float64": "Float64", "utf8": "Utf8"}

# Handles that only queries have used. A write opens the table afresh, as a new process would.
readers: dict[str, lance.LanceDataset] = {}


class UnsupportedError(Exception):
    """This release has no such call."""


def arrow_type(name: str) -> pa.DataType:
    if name.startswith("vector<"):
        return pa.list_(pa.float32(), int(name[len("vector<") : -1]))
    types = {"int64": pa.int64(), "float64": pa.float64(), "utf8": pa.string(), "bool": pa.bool_()}
    return {**types, "json": pa.json_(), "list<utf8>": pa.list_(pa.string())}[name]


def is_json(field: pa.Field) -> bool:
    return "json" in str(field.type) or b"json" in (field.metadata or {}).get(b"ARROW:extension:name", b"")


def to_arrow(fields: list[pa.Field], rows: list[list[Any]]) -> pa.Table:
    columns = {}
    for position, field in enumerate(fields):
        cells = [row[position] for row in rows]
        if field.type == pa.float64():
            cells = [None if cell is None else float(cell) for cell in cells]
        columns[field.name] = pa.array(cells, pa.json_() if is_json(field) else field.type)
    return pa.table(columns)


def source_of(dataset: lance.LanceDataset, request: Request) -> pa.Table:
    schema = dataset.schema
    return to_arrow([schema.field(name) for name in request.get("columns", schema.names)], request["rows"])


def to_cell(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value.hex() if isinstance(value, bytes) else value


def accepts(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in inspect.signature(function).parameters


def create(request: Request) -> None:
    fields = [pa.field(column["name"], arrow_type(column["type"])) for column in request["columns"]]
    lance.write_dataset(
        to_arrow(fields, request["rows"]),
        request["table"],
        max_rows_per_file=request.get("rows_per_fragment", 1 << 20),
        enable_stable_row_ids=request.get("stable_row_ids", False),
        data_storage_version=request.get("file_version"),
    )


def append(dataset: lance.LanceDataset, request: Request) -> None:
    dataset.insert(source_of(dataset, request))


def delete(dataset: lance.LanceDataset, request: Request) -> None:
    dataset.delete(request["where"])


def update(dataset: lance.LanceDataset, request: Request) -> None:
    def typed(name: str, literal: str) -> str:
        return f"jsonb {literal}" if is_json(dataset.schema.field(name)) and literal.startswith("'") else literal

    dataset.update({name: typed(name, literal) for name, literal in request["set"].items()}, request.get("where"))


def merge_insert(dataset: lance.LanceDataset, request: Request) -> None:
    builder = dataset.merge_insert(request["on"]).when_matched_update_all()
    if request.get("insert"):
        builder = builder.when_not_matched_insert_all()
    # A release with no such switch chooses by itself. The runner sees from the manifest which way it went.
    if "in_place" in request and hasattr(builder, "write_mode"):
        builder = builder.write_mode("rewrite_columns" if request["in_place"] else "rewrite_rows")
    builder.execute(source_of(dataset, request))


def rewrite_columns(dataset: lance.LanceDataset, request: Request) -> None:
    key, source = request["columns"][0], source_of(dataset, request)
    keys = set(source[key].to_pylist()) - {None}
    fragments, fields = [], []
    for fragment in dataset.get_fragments():
        if keys.intersection(fragment.to_table(columns=[key])[key].to_pylist()):
            rewritten, fields = fragment.update_columns(source, left_on=key, right_on=key)
            fragments.append(rewritten)
    if fragments:
        change = lance.LanceOperation.Update(
            updated_fragments=fragments, fields_modified=fields, update_mode="rewrite_columns"
        )
        lance.LanceDataset.commit(request["table"], change, read_version=dataset.version)


def index_config(request: Request) -> IndexConfig:
    storage: str = request.get("target") or request["type"]
    settings = {PAGE_ROWS[storage]: request["page_rows"]} if "page_rows" in request and storage in PAGE_ROWS else {}
    name = storage.replace("_", "")
    if request["type"] != "json":
        return IndexConfig(name, settings)
    wrapper = {"target_index_type": name, "path": request["path"]}
    if settings:
        wrapper["target_index_parameters"] = json.dumps(settings)
    if "data_type" in request:
        # Older releases ignore the parameter without a word.
        if int(lance.__version__.split(".")[0]) < 11 or request["data_type"] not in DATA_TYPES:
            raise UnsupportedError("this release takes no such type for a JSON index")
        wrapper["target_data_type"] = DATA_TYPES[request["data_type"]]
    return IndexConfig("json", wrapper)


def create_index(dataset: lance.LanceDataset, request: Request) -> None:
    column, common = request["column"], {"name": request["name"], "replace": True, "train": request.get("train", True)}
    if "fragments" in request:
        split_build(dataset, request)
    elif request["type"] == "ivf_flat":
        # One partition makes the search exhaustive.
        dataset.create_index(column, "IVF_FLAT", num_partitions=1, **common)
    elif request["type"] == "inverted":
        dataset.create_scalar_index(column, "INVERTED", **common, **request.get("analyzer", {}))
    else:
        dataset.create_scalar_index(column, index_config(request), **common)


def split_build(dataset: lance.LanceDataset, request: Request) -> None:
    if not hasattr(dataset, "_is_segment_native_scalar_index_type"):
        raise UnsupportedError("this release cannot commit separately built segments")
    segments = [build_segment(dataset, request, fragments) for fragments in request["fragments"]]
    dataset.commit_existing_index_segments(request["name"], request["column"], segments)


def build_segment(dataset: lance.LanceDataset, request: Request, fragments: list[int]) -> Any:
    column, name, kind = request["column"], request["name"], request["type"].upper()
    options = {"fragment_ids": fragments, **request.get("analyzer", {})}
    if kind == "IVF_FLAT":
        return dataset.create_index_uncommitted(column, kind, name, num_partitions=1, **options)
    if dataset._is_segment_native_scalar_index_type(kind) and "page_rows" not in request:
        return dataset.create_index_uncommitted(column, kind, name, **options)
    # A bitmap that is built this way is only a part, which needs a merge that no JSON index has.
    if kind != "JSON" or request["target"] == "bitmap":
        raise UnsupportedError("this release builds no separate segments of this index")
    # No public call does it for a JSON index.
    _, native_kind, _ = dataset._prepare_scalar_index_request(column, index_config(request), options)
    return call_native(dataset._ds.create_index, [column], native_kind, name, True, True, None, options)


def call_native(function: Callable[..., Any], *arguments: Any) -> Any:
    """Leaves a frame by which `failure` knows an error of Lance's native code from one of the adapter."""
    return function(*arguments)


def drop_index(dataset: lance.LanceDataset, request: Request) -> None:
    dataset.drop_index(request["name"])


def optimize(dataset: lance.LanceDataset, request: Request) -> None:
    modes: dict[str, Request] = {"delta": {"num_indices_to_merge": 0}, "merge": {"num_indices_to_merge": 1000}}
    dataset.optimize.optimize_indices(**modes.get(request["mode"], {}))


def compact(dataset: lance.LanceDataset, request: Request) -> None:
    if not request.get("defer_remap"):
        dataset.optimize.compact_files()
    elif accepts(dataset.optimize.compact_files, "defer_index_remap"):
        dataset.optimize.compact_files(defer_index_remap=True)
    else:
        raise UnsupportedError("this release cannot defer a remap")


def query(request: Request) -> Request:
    if request["table"] not in readers:
        readers[request["table"]] = lance.dataset(request["table"])
    dataset, indexed = readers[request["table"]], not request.get("scan")
    options: Request = {"filter": request.get("where"), "limit": request.get("limit"), "use_scalar_index": indexed}
    scores = []
    if "match" in request:
        scores = ["_score"]
        options.update(prefilter=True, full_text_query=MatchQuery(request["match"]["text"], request["match"]["column"]))
    if "nearest" in request:
        scores, nearest = ["_distance"], request["nearest"]
        search = {"column": nearest["column"], "q": nearest["vector"], "k": nearest["k"], "use_index": indexed}
        options.update(prefilter=True, nearest=search)
    scanner = dataset.scanner(columns=[*dict.fromkeys(request["select"]), *scores], **options)
    found = scanner.to_table().to_pydict()
    answer: Request = {"rows": [[*map(to_cell, row)] for row in zip(*(found[name] for name in request["select"]))]}
    if scores and all(score is not None and math.isfinite(score) for score in found[scores[0]]):
        answer["scores"] = found[scores[0]]
    if request.get("explain"):
        answer["indexes_used"] = indexes_in(scanner.explain_plan(), dataset)
    return answer


def indexes_in(plan: str, dataset: lance.LanceDataset) -> list[str]:
    lookups = "\n".join(line for line in plan.splitlines() if re.search("ScalarIndexQuery|MaterializeIndex", line))
    names = re.findall(r"\]@([^\s(),]+)", lookups) + re.findall(r"ANNSubIndex: name=([^,]+)", plan)
    # The plan names only the column of a full-text search.
    for column in re.findall(r"\bMatchQuery: column=([^,]+)", plan):
        listed = dataset.describe_indices()
        names += [
            index.name for index in listed if "inverted" in index.type_url.lower() and index.field_names == [column]
        ]
    return sorted(set(names))


WRITES = {
    write.__name__: write
    for write in (append, delete, update, merge_insert, rewrite_columns, create_index, drop_index, optimize, compact)
}


def handle(request: Request) -> Request | None:
    op = request["op"]
    if op == "hello":
        ops = ["create", *WRITES, "query", "close"]
        return {"protocol": 1, "name": "pylance", "version": lance.__version__, "storage": "lance", "ops": ops}
    if op == "query":
        return query(request)
    readers.pop(request["table"], None)
    if op == "create":
        create(request)
    elif op in WRITES:
        WRITES[op](lance.dataset(request["table"]), request)
    elif op != "close":
        raise UnsupportedError(f"pylance has no `{op}`")
    return None


def failure(op: str, error: BaseException) -> Request:
    message = str(error) or type(error).__name__
    home = os.path.dirname(lance.__file__) + os.sep
    frames = traceback.extract_tb(error.__traceback__)
    is_documented = any(re.fullmatch(ops, op) and re.search(text, message) for ops, text in DOCUMENTED_REFUSALS)
    if type(error).__name__ == "PanicException" or re.search(PANIC_IN_A_TASK, message):
        status = "panicked"
    elif isinstance(error, UnsupportedError) or is_documented:
        status = "unsupported"
    elif any(frame.filename.startswith(home) or frame.name == call_native.__name__ for frame in frames):
        status = "refused"
    else:
        status, message = "error", "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return {"status": status, "message": message}


def main() -> None:
    # Whatever Lance prints must not get between the replies.
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply: Request = {"status": "ok", "result": handle(request)}
        except BaseException as error:  # A Rust panic is no Exception.
            reply = failure(request["op"], error)
        # `audit --deep` reads users' tables, whose timestamps and decimals JSON has no form for.
        print(json.dumps({"seq": request["seq"], **reply}, default=str), file=replies, flush=True)


if __name__ == "__main__":
    main()
