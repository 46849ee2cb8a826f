"""Requests that must not reach pylance, because it would do something else without a word."""

import importlib.metadata
import inspect
import os
import re
import sys
from collections.abc import Callable
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any

import lance
from lance.dataset import DatasetOptimizer, ScannerBuilder

from ..protocol import Request, UnsupportedError, require
from ..vocabulary import check_known, takes
from .expressions import as_expression


def library() -> str:
    """Only pylance has Lance's own native module. No fault of Lance may be put down to another by its version."""
    if lance.__name__ != "lance":
        return str(lance.__name__).split(".")[0]
    native = getattr(getattr(lance, "lance", None), "__file__", None) or ""
    if os.path.dirname(native) == os.path.dirname(lance.__file__) and native.endswith(tuple(EXTENSION_SUFFIXES)):
        return "pylance"
    providers = importlib.metadata.packages_distributions().get("lance", [])
    return next((name for name in providers if name != "pylance"), "like-pylance")


LIBRARY = library()
# Another library says by itself what it lacks.
RELEASE = int(lance.__version__.split(".")[0]) if LIBRARY == "pylance" else sys.maxsize
# The proposed data types and settings that this build of Lance has. Nothing else would tell that it ignores one.
PROPOSALS = os.environ.get("LANCE_CONFORMANCE_PROPOSALS", "").replace(",", " ").split()
IN_ALL_RELEASES = """
    handle table.copy table.options append.columns merge_insert.delete optimize.retrain compact.rows_per_fragment
    column.list column.integers column.float32 column.decimal column.large_utf8 column.dictionary column.binary
    column.date32 column.timestamp column.struct
    index.positions index.partitions index.metric index.ivf_pq index.ivf_sq index.ivf_rq index.ivf_hnsw_sq
    query.offset query.count query.phrase match.operator match.fuzziness
    nearest.metric nearest.approximate nearest.vectors
    options column.null column.vector_elements create.primary_key recreate.keep_handles merge_insert.source_types
    index.ivf_hnsw_flat index.ivf_hnsw_pq index.tokenizer route.sql route.expression
    query.boolean query.boost query.multi_match query.postfilter query.fragments query.fast_search
    match.fuzzy_settings match.boost phrase.slop open.prewarm
"""
# Every release has these settings of a build, though no docstring lists them.
UNDOCUMENTED = ("min_ngram_length", "max_ngram_length", "prefix_only", "sample_rate", "max_iters")
MERGE_OPTIONS = ("use_index", "conflict_retries", "data_storage_version")


def ops(all_ops: list[str]) -> list[str]:
    needs = {
        "overlay": hasattr(lance.LanceFragment, "write_overlay"),
        "replace_data": hasattr(lance.fragment.DataFile, "create"),
    }
    return [op for op in all_ops if needs.get(op, True)]


def features() -> list[str]:
    later = {
        # An older release takes any argument here, and ignores what it does not know.
        "optimize.row_limits": takes(DatasetOptimizer.optimize_indices, "max_rows_per_segment"),
        "compact.repack": takes(DatasetOptimizer.compact_files, "scope"),
        "compact.exclude": takes(DatasetOptimizer.compact_files, "excluded_fragment_ids"),
        "compact.binary_copy": takes(DatasetOptimizer.compact_files, "compaction_mode"),
        "nearest.range": RELEASE >= 2,
        "column.shapes": RELEASE >= 2,
        "index.rtree": RELEASE >= 2,
        "column.utf8_view": RELEASE >= 7,
        "index.merged": hasattr(lance.LanceDataset, "merge_existing_index_segments"),
        "query.duplicates": LIBRARY == "pylance" and hasattr(lance.lance._Dataset, "find_duplicate_pairs"),
        "query.combined_fields": hasattr(lance.query, "CombinedFieldsQuery"),
    }
    later |= {f"proposal.{name}": True for name in PROPOSALS}
    return [*IN_ALL_RELEASES.split(), *(feature for feature, is_there in later.items() if is_there)]


def check(request: Request) -> None:
    check_known(request)
    check_options(request)
    if request.get("route") == "expression" and "where" in request:
        try:
            as_expression(request["where"])
        except (SyntaxError, KeyError, ValueError) as error:
            raise UnsupportedError("the adapter cannot write this filter as an expression") from error
    if request.get("route") == "expression" and "nearest" in request:
        require(len(request["nearest"].get("vectors", [])) == 1, "the adapter makes an Arrow array of one of `vectors`")
    if request["op"] == "create_index":
        check_build(request)
    elif request.get("defer_remap"):
        require(takes(DatasetOptimizer.compact_files, "defer_index_remap"), "this release cannot defer a remap")
    elif request.get("delete") == "matched":
        require(hasattr(lance.MergeInsertBuilder, "when_matched_delete"), "this release cannot delete matched rows")


def check_options(request: Request) -> None:
    is_vector = request.get("type", "").startswith("ivf")
    calls = {
        "query": lance.LanceDataset.scanner,
        "create_index": lance.LanceDataset.create_index if is_vector else lance.LanceDataset.create_scalar_index,
        "optimize": DatasetOptimizer.optimize_indices,
        "compact": DatasetOptimizer.compact_files,
    }
    named = [*request.get("options", {}), *request.get("tokenizer", {})]
    # The docstring of scalar indexes has the settings of all types.
    is_untuned = request["op"] == "create_index" and not is_vector and request["type"] != "inverted"
    own = ["num_segments"] if request.get("type") == "fm" else []
    require(not is_untuned or named in ([], own), "the adapter has no option for such an index")
    for name in named:
        is_of_merge = request["op"] == "merge_insert" and name in MERGE_OPTIONS
        is_known = hasattr(lance.MergeInsertBuilder, name) if is_of_merge else documents(calls.get(request["op"]), name)
        require(
            is_known or (request["op"] == "create_index" and name in UNDOCUMENTED),
            f"this release has no option `{name}` here",
        )
    for name in request.get("nearest", {}).get("options", {}):
        require(takes(ScannerBuilder.nearest, name), f"this release has no option `{name}` here")


def documents(call: Callable[..., Any] | None, name: str) -> bool:
    """Lance ignores what it does not know among `**kwargs`, and only its docstring says what it does know."""
    if call is None or takes(call, name):
        return call is not None
    has_kwargs = any(it.kind == it.VAR_KEYWORD for it in inspect.signature(call).parameters.values())
    return has_kwargs and bool(re.search(rf"^[ -]*`*{re.escape(name)}`*(:| :| \(|$)", call.__doc__ or "", re.MULTILINE))


def check_build(request: Request) -> None:
    kind, target = request["type"], request.get("target")
    if "fragments" in request:
        is_native = getattr(lance.LanceDataset, "_is_segment_native_scalar_index_type", None)
        if is_native is None:
            raise UnsupportedError("this release cannot commit separately built segments")
        # A bitmap that is built under a wrapper is only a part, which needs a merge that no JSON index has.
        is_public = kind.startswith("ivf") or (is_native(kind.upper()) and "page_rows" not in request)
        can_split = target != "bitmap" if kind == "json" else is_public
        require(can_split, "this release builds no separate segments of this index")
    is_merged_rq = kind == "ivf_rq" and request.get("merged")
    can_share = not is_merged_rq or hasattr(lance.lance.indices, "build_rq_model")
    require(can_share, "this release cannot share a rotation between segments")
    require("proposed" not in request or not kind.startswith("ivf"), "the adapter proposes nothing to a vector index")
    if "data_type" in request:
        is_taken = RELEASE >= 11 and request["data_type"] in ("boolean", "int64", "float64", "utf8", *PROPOSALS)
        require(is_taken, "this release takes no such type for a JSON index")
