"""Requests that must not reach pylance, because it would do something else without a word."""

import inspect
import re

import lance
from lance.dataset import DatasetOptimizer

from ..protocol import Request, UnsupportedError, only

RELEASE = int(lance.__version__.split(".")[0])
COLUMN_TYPES = r"(list<)*(int64|float64|utf8|bool|json|vector<\d+>)>*"
INDEX_TYPES = "btree|bitmap|label_list|ngram|zonemap|bloomfilter|fm|inverted|ivf_flat|json"


def check(request: Request) -> None:
    if request["op"] == "create":
        for column in request["columns"]:
            only(column, "name", "type")
            require(re.fullmatch(COLUMN_TYPES, column["type"]), f"the adapter knows no column type {column['type']}")
    elif request["op"] == "create_index":
        check_build(request)
    elif request.get("defer_remap"):
        parameters = inspect.signature(DatasetOptimizer.compact_files).parameters
        require("defer_index_remap" in parameters, "this release cannot defer a remap")


def check_build(request: Request) -> None:
    kind, target = request["type"], request.get("target")
    for name in (kind, target or kind):
        require(re.fullmatch(INDEX_TYPES, name), f"the adapter knows no index type {name}")
    only(request.get("analyzer") or {}, "max_token_length", "lower_case", "stem", "remove_stop_words", "ascii_folding")
    if "fragments" in request:
        is_native = getattr(lance.LanceDataset, "_is_segment_native_scalar_index_type", None)
        if is_native is None:
            raise UnsupportedError("this release cannot commit separately built segments")
        # A bitmap that is built under a wrapper is only a part, which needs a merge that no JSON index has.
        is_public = kind == "ivf_flat" or (is_native(kind.upper()) and "page_rows" not in request)
        can_split = target != "bitmap" if kind == "json" else is_public
        require(can_split, "this release builds no separate segments of this index")
    if "data_type" in request:
        is_taken = RELEASE >= 11 and request["data_type"] in ("boolean", "int64", "float64", "utf8")
        require(is_taken, "this release takes no such type for a JSON index")


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)
