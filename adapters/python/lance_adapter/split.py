"""What lance-ray and Daft share. Each splits builds and backfills over workers, and leaves all else to a helper."""

from __future__ import annotations

import importlib.metadata
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lance

from .dispatch import Calls
from .protocol import Request, only, require
from .vocabulary import check_known

# Takes the table, a name, a column, a type, groups of fragments and settings, all as pylance names them.
Build = Callable[[str, str, str, str, list[list[int]], dict[str, Any]], None]
# By the name that `describe_indices` gives.
TYPES = {"BTree": "BTREE", "Bitmap": "BITMAP", "ZoneMap": "ZONEMAP", "Inverted": "INVERTED"}


class SplitEngine:
    def __init__(self, name: str, distribution: str, calls: Calls) -> None:
        self.name, self.version, self.calls = name, importlib.metadata.version(distribution), calls
        self.lance: str | None = lance.__version__
        # The helper may write overlays.
        os.environ["LANCE_ENABLE_UNSTABLE_DATA_OVERLAY_FILES"] = "1"
        self.ops, self.features = [*calls.ops(), "close"], ["table.copy", "index.positions"]

    def handle(self, table: str, request: Request) -> None:
        if request["op"] == "close":
            only(request, "op")
        else:
            check_known(request)
            self.calls.carry_out(request, uri=lambda: table)

    def raised(self, frames: traceback.StackSummary) -> bool:
        return any(Path(frame.filename).parent.name in ("lance_ray", "daft_lance") for frame in frames)


def analyzer_of(dataset: lance.LanceDataset, index: Any) -> dict[str, Any]:
    """The details lack the user's own stop words, and the statistics lack the granularity."""
    settings = index.details | dataset.stats.index_stats(index.name)["indices"][0]["params"]
    if "document_granularity" in settings:
        settings["document_granularity"] = lance.query.DocumentGranularity(settings["document_granularity"])
    return {name: it for name, it in settings.items() if it is not None and name != "lance_tokenizer"}


def calls_with(build: Build) -> Calls:
    calls = Calls()

    @calls.answers("create_index", fragments=...)
    def split_build(
        uri: str,
        name: str,
        column: str,
        type: str,
        fragments: list[list[int]],
        analyzer: dict[str, Any] = {},
        positions: bool = False,
    ) -> None:
        require(type.upper() in TYPES.values(), f"the adapter splits no build of a {type} index")
        named = [fragment for group in fragments for fragment in group]
        require(len(named) == len({*named}), "the engine shares the fragments out itself, so no two workers get one")
        build(uri, name, column, type.upper(), fragments, analyzer | ({"with_position": True} if positions else {}))

    @calls.answers("optimize", mode="delta")
    def backfill(uri: str) -> None:
        """A build on the fragments that an index lacks, under its name."""
        dataset = lance.dataset(uri)
        indexes = [index for index in dataset.describe_indices() if not index.name.startswith("__")]
        require(indexes and all(it.index_type in TYPES for it in indexes), "the adapter backfills no such index")
        for index in indexes:
            covered = {number for segment in index.segments for number in segment.fragment_ids}
            lacking = [it.fragment_id for it in dataset.get_fragments() if it.fragment_id not in covered]
            settings = analyzer_of(dataset, index) if index.index_type == "Inverted" else {}
            if lacking:
                build(uri, index.name, index.field_names[0], TYPES[index.index_type], [lacking], settings)

    return calls
