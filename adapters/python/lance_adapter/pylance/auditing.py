"""The calls to pylance that only the audit needs."""

from __future__ import annotations

from typing import Any

import lance
import pyarrow as pa

from ..protocol import CACHE_SIZES, Options, Request


def version_of(uri: str, options: Options, at: Request) -> lance.LanceDataset:
    if at["branch"] is None:
        return lance.dataset(uri, at["version"], storage_options=options, **CACHE_SIZES)
    return lance.dataset(uri, storage_options=options, **CACHE_SIZES).checkout_version((at["branch"], at["version"]))


def build_index(uri: str, rows: str, index_type: str, settings: dict[str, Any]) -> None:
    with pa.OSFile(rows) as file:
        dataset = lance.write_dataset(pa.ipc.open_stream(file).read_all(), uri, data_storage_version="2.0")
    if "document_granularity" in settings:
        settings["document_granularity"] = lance.query.DocumentGranularity(settings["document_granularity"])
    build = dataset.create_scalar_index if index_type == "INVERTED" else dataset.create_index
    build(dataset.schema.names[0], index_type, **settings)
