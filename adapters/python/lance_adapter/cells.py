"""Between the protocol's cells and Arrow. `export` prints these functions too, so each stands alone."""

from __future__ import annotations

import datetime
import decimal
import json
import math
import re
from typing import Any

import pyarrow as pa

Rows = list[list[Any]]


def arrow_type(name: str) -> pa.DataType:
    outer, _, inner = name[:-1].partition("<")
    if inner:
        return nested_type(outer, inner)
    return pa.json_() if name == "json" else pa.type_for_alias(name.replace("utf8_view", "string_view"))


def nested_type(outer: str, inner: str) -> pa.DataType:
    parts = [""]
    for piece in inner.split(","):  # Only a comma outside all brackets separates.
        is_inside = parts[-1].count("<") > parts[-1].count(">")
        parts[-1:] = [f"{parts[-1]},{piece}"] if is_inside else [parts[-1], piece]
    makers = {
        "vector": lambda size, element="float32": pa.list_(arrow_type(element), int(size)),
        "list": lambda item: pa.list_(arrow_field("item", item)),
        "decimal": lambda precision, scale: pa.decimal128(int(precision), int(scale)),
        "timestamp": pa.timestamp,
        "struct": lambda *fields: pa.struct([arrow_field(*field.split(":", 1)) for field in fields]),
    }
    return makers[outer](*parts[1:])


def arrow_field(name: str, kind: str) -> pa.Field:
    if axes := {"point": ["x", "y"], "box": ["xmin", "ymin", "xmax", "ymax"]}.get(kind):
        shape = pa.struct([pa.field(axis, pa.float64(), nullable=False) for axis in axes])
        return pa.field(name, shape, metadata={"ARROW:extension:name": f"geoarrow.{kind}"})
    return pa.field(name, pa.dictionary(pa.int32(), pa.utf8()) if kind == "dictionary" else arrow_type(kind))


def is_json(field: pa.Field) -> bool:
    return "json" in getattr(field.type, "extension_name", str((field.metadata or {}).get(b"ARROW:extension:name")))


def from_cell(cell: Any, kind: pa.DataType) -> Any:
    if isinstance(cell, (list, dict)) and pa.types.is_struct(kind):
        members = cell if isinstance(cell, dict) else dict(zip(kind.names, cell))
        return {field.name: from_cell(members[field.name], field.type) for field in kind}
    if isinstance(cell, list):
        return [from_cell(item, kind.value_type) for item in cell]
    if cell is not None and pa.types.is_timestamp(kind):
        zone = "UTC" if re.search(r"(Z|[+-]\d\d:\d\d)$", cell) else None
        return pa.scalar(re.sub(r"\.0*(?!\d)|(\.\d*?)0+(?!\d)", r"\1", cell)).cast(pa.timestamp(kind.unit, zone)).value
    readers = {
        "doub": float,
        "floa": float,
        "half": float,
        "deci": decimal.Decimal,
        "date": datetime.date.fromisoformat,
    }
    read: Any = bytes.fromhex if pa.types.is_binary(kind) else readers.get(str(kind)[:4])
    return read(cell) if read and cell is not None else cell


def to_arrow(fields: list[pa.Field], rows: Rows) -> pa.Table:
    fields = [pa.field(field.name, pa.json_()) if is_json(field) else field for field in fields]
    arrays = [pa.array([from_cell(row[n], f.type) for row in rows], f.type) for n, f in enumerate(fields)]
    return pa.table(arrays, schema=pa.schema(fields))


def new_table(columns: list[dict[str, str]], rows: Rows) -> pa.Table:
    return to_arrow([arrow_field(column["name"], column["type"]) for column in columns], rows)


def with_key(rows: pa.Table, primary_key: list[str]) -> pa.Table:
    mark = {"lance-schema:unenforced-primary-key": "true"}
    fields = [it.with_nullable(False).with_metadata(mark) if it.name in primary_key else it for it in rows.schema]
    return pa.table(rows.columns, schema=pa.schema(fields))


def retyped(rows: pa.Table, types: dict[str, str]) -> pa.Table:
    fields = [it.with_type(arrow_field(it.name, types[it.name]).type) if it.name in types else it for it in rows.schema]
    return to_arrow(fields, [*map(list, zip(*(to_cells(rows, it.name) for it in fields)))]) if types else rows


def has_bytes(schema: pa.Schema, column: str) -> bool:
    """Whether the column's vectors are compared by Hamming distance."""
    return column in schema.names and "uint8" in str(schema.field(column).type)


def has_lists(schema: pa.Schema, column: str) -> bool:
    """Whether a cell has several vectors. An index estimates the sums over those, unless the search is refined."""
    return column in schema.names and pa.types.is_list(schema.field(column).type)


def to_cells(found: pa.Table, name: str) -> list[Any]:
    if b"geoarrow" in (found.field(name).metadata or {}).get(b"ARROW:extension:name", b""):
        return [shape and [*shape.values()] for shape in found[name].to_pylist()]
    return [*map(to_cell, found[name] if "timestamp" in str(found[name].type) else found[name].to_pylist())]


def to_cell(value: Any) -> Any:
    if isinstance(value, pa.Scalar):  # Python's own timestamps have no nanoseconds.
        if value.is_valid and pa.types.is_timestamp(value.type):
            return pa.scalar(value.value, pa.timestamp(value.type.unit)).cast(pa.utf8()).as_py()
        if not value.is_valid or not pa.types.is_nested(value.type):
            return to_cell(value.as_py())
        return to_cell(dict(value) if pa.types.is_struct(value.type) else list(value))
    if isinstance(value, list):
        return [*map(to_cell, value)]
    if isinstance(value, dict):
        return {name: to_cell(member) for name, member in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    return value.hex() if isinstance(value, bytes) else value
