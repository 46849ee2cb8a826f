"""The calls to LanceDB that only the audit needs."""

from __future__ import annotations

from typing import Any

import lancedb
import pyarrow as pa
from lancedb.index import FTS
from lancedb.table import AsyncTable

from ..protocol import CACHE_SIZES, Request, require
from ..vocabulary import takes
from .calls import Table, connect

# By pylance's names.
OWN_NAMES = {"min_ngram_length": "ngram_min_length", "max_ngram_length": "ngram_max_length"}


async def version_of(uri: str, at: Request) -> Table:
    branch = at["branch"]
    require(branch is None or hasattr(AsyncTable, "branches"), "this release of LanceDB opens no branch")
    database, name = await connect(uri, session=lancedb.Session(**CACHE_SIZES))
    table = await database.open_table(name, **({} if branch is None else {"branch": branch}))
    await table.checkout(at["version"])
    return table


async def build_index(uri: str, rows: str, index_type: str, settings: dict[str, Any]) -> None:
    own = {OWN_NAMES.get(name, name): value for name, value in settings.items()}
    require(index_type == "INVERTED" and all(takes(FTS, name) for name in own), "LanceDB builds no such index")
    if "document_granularity" in own:
        own["document_granularity"] = lancedb.query.DocumentGranularity(own["document_granularity"])
    with pa.OSFile(rows) as file:
        texts = pa.ipc.open_stream(file).read_all()
    database, name = await connect(uri)
    table = await database.create_table(name, texts)
    await table.create_index(texts.schema.names[0], config=FTS(**own))
