"""The types and settings that this package knows. A later runner may send others, which must not be half done."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from .generated import ANALYZER, INDEX_TYPES
from .protocol import Request, only, require

TYPE_NAMES = r"u?int(8|16|32|64)|float(32|64)|(large_)?utf8|bool|json|dictionary|binary|date32|point|box"
COLUMN_TYPES = rf"(list<|struct<|\w+:|[,>]|{TYPE_NAMES}|vector<\d+|decimal<\d+,\d+|timestamp<[\w,/+:-]+)+"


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


def check_type(name: str) -> None:
    require(re.fullmatch(COLUMN_TYPES, name), f"the adapter knows no column type {name}")


def takes(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in inspect.signature(function).parameters
