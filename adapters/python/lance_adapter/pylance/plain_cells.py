"""Short forms of the functions in `cells.py`, for `export` alone. They know only the basic column types, and
keep the script of a case that has no others short enough for a bug report.
"""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from ..cells import Rows, is_json


def arrow_type(name: str) -> pa.DataType:
    outer, _, inner = name[:-1].partition("<")
    if inner:
        return pa.list_(pa.float32(), int(inner)) if outer == "vector" else pa.list_(arrow_type(inner))
    return pa.json_() if name == "json" else pa.type_for_alias(name)


def arrow_field(name: str, kind: str) -> pa.Field:
    return pa.field(name, arrow_type(kind))


def to_arrow(fields: list[pa.Field], rows: Rows) -> pa.Table:
    cells = [[row[n] and float(row[n]) if f.type == "double" else row[n] for row in rows] for n, f in enumerate(fields)]
    return pa.table({f.name: pa.array(c, pa.json_() if is_json(f) else f.type) for f, c in zip(fields, cells)})


def to_cells(found: pa.Table, name: str) -> list[Any]:
    return [*found[name].to_pylist()]
