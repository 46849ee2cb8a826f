"""The types and settings that this package knows. A later runner may send others, which must not be half done."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from .generated import ANALYZER, INDEX_TYPES
from .protocol import Request, only, require

TYPE_NAMES = (
    r"u?int(8|16|32|64)|float(16|32|64)|(large_)?utf8(_view)?|null|bool|json|dictionary|binary|date32|point|box"
)
COLUMN_TYPES = rf"(list<|struct<|\w+:|[,>]|{TYPE_NAMES}|vector<\d+|decimal<\d+,\d+|timestamp<[\w,/+:-]+)+"
NEAREST_FIELDS = "column vector vectors k metric range approximate options"
TEXT_FIELDS = {
    "match": "column text operator fuzziness auto_fuzziness prefix_length max_expansions boost",
    "phrase": "column text slop",
    "boolean": "must should must_not",
    "boost": "positive negative negative_boost",
    "multi_match": "columns text boosts operator",
    "combined_fields": "columns text boosts operator",
}


def check_known(request: Request) -> None:
    if request["op"] in ("create", "overwrite", "recreate"):
        for column in request["columns"]:
            only(column, "name", "type")
            check_type(column["type"])
    elif request["op"] in ("add_column", "cast_column"):
        check_type(request["type"])
    elif request["op"] == "create_index":
        for name in (request["type"], request.get("target") or request["type"]):
            require(name in INDEX_TYPES, f"the adapter knows no index type {name}")
        only(request.get("analyzer") or {}, *ANALYZER)
    elif request["op"] == "query":
        check_text({kind: request[kind] for kind in TEXT_FIELDS if kind in request})
        hybrid = request.get("hybrid", {})
        only(hybrid, "match", "nearest")
        check_text({"match": hybrid.get("match", {})})
        only(request.get("nearest") or hybrid.get("nearest", {}), *NEAREST_FIELDS.split())
    for name in request.get("source_types", {}).values():
        check_type(name)


def check_text(query: Request) -> None:
    only(query, *TEXT_FIELDS)
    for kind, fields in query.items():
        only(fields, *TEXT_FIELDS[kind].split())
        inner = [fields[side] for side in ("positive", "negative") if side in fields]
        for clause in [*inner, *(it for occur in ("must", "should", "must_not") for it in fields.get(occur, []))]:
            check_text(clause)


def check_type(name: str) -> None:
    require(re.fullmatch(COLUMN_TYPES, name), f"the adapter knows no column type {name}")


def takes(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in inspect.signature(function).parameters
