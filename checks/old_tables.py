"""The steps of `other_releases.py`. `PYTHON old_tables.py FUNCTION PATH` takes one, and prints its result."""

from __future__ import annotations

import datetime
import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

GERMAN = ["Die Lehrerinnen", "ein Haus"] * 50


def rows(cells: Any) -> pa.Table:
    return pa.table({"id": range(len(cells)), "v": cells, "w": [0] * len(cells)})


def vectors(count: int, seed: int) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.random.default_rng(seed).random(count * 8, "f4"), 8)


def write(path: Path, cells: Any, **options: Any) -> Any:
    return importlib.import_module("lance").write_dataset(rows(cells), path, **options)


def opened(path: Path) -> Any:
    return importlib.import_module("lance").dataset(path)


def database(path: Path, **options: str) -> Any:
    return importlib.import_module("lancedb").connect(path.parent, storage_options=options)


def upsert(path: Path, cells: Any) -> None:
    opened(path).merge_insert("id").when_matched_update_all().execute(rows(cells).drop_columns("w"))


def overtaken(path: Path, old: Any, new: Any, build: Callable[[Any], object]) -> None:
    """A build commits what it read before an upsert. The cleanup leaves no trace of that in the history."""
    builder = write(path, old)
    upsert(path, new)
    build(builder)
    opened(path).cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)


def quantize(table: Any) -> None:
    table.create_index("v", "IVF_PQ", num_partitions=2, num_sub_vectors=4)


def overtaken_codes(path: Path) -> None:
    overtaken(path, vectors(700, 0), vectors(3, 1), quantize)


def overtaken_spanish(path: Path) -> None:
    overtaken(path, ["ríos"] * 90, ["montañas"], lambda it: it.create_scalar_index("v", "INVERTED", language="Spanish"))


def remap_deferred(path: Path) -> None:
    write(path, [f"word{row}" for row in range(90)], max_rows_per_file=30).create_scalar_index("v", "INVERTED")
    opened(path).delete("id < 4")
    opened(path).optimize.compact_files(defer_index_remap=True)


def upserted_under_codes(path: Path) -> None:
    quantize(write(path, vectors(700, 0)))
    upsert(path, vectors(1, 1))


def graph_under_dot(path: Path) -> None:
    values = np.random.default_rng(0).normal(size=(600, 32)).astype("f4")
    table = write(path, pa.FixedSizeListArray.from_arrays(values.ravel(), 32))
    table.create_index("v", "IVF_HNSW_SQ", metric="dot", num_partitions=1)


def tagged_stems(path: Path) -> None:
    table = write(path, ["universities"] * 9)
    table.create_scalar_index("v", "INVERTED")
    table.tags.create("live", table.version)


def rebuilt_text(path: Path) -> None:
    opened(path).create_scalar_index("v", "INVERTED", replace=True)


def short_words(path: Path) -> None:
    write(path, ["hens", "geese"]).create_scalar_index("v", "INVERTED")


def unstemmed(path: Path) -> None:
    write(path, ["very small", "about noon"]).create_scalar_index("v", "INVERTED", stem=False)


def german(path: Path) -> None:
    database(path).create_table(path.stem, rows(GERMAN)).create_fts_index("v", language="German", use_tantivy=False)


def teachers(path: Path) -> int:
    return len(database(path).open_table(path.stem).search("Lehrerinnen", query_type="fts").limit(99).to_list())


def beside_tantivy(path: Path) -> None:
    """LanceDB looks only for the folder, so the library itself is not needed."""
    database(path).create_table(path.stem, rows(GERMAN))
    (path / "_indices/fts").mkdir(parents=True)
    (path / "_indices/fts/meta.json").write_text("{}")


def stable_btree(path: Path) -> None:
    table = database(path, new_table_enable_stable_row_ids="true").create_table(path.stem, rows(range(20)))
    table.create_scalar_index("v")


def rebuilt_btree(path: Path) -> None:
    database(path).open_table(path.stem).create_scalar_index("v", replace=True)


def index_names(path: Path) -> list[str]:
    return [index.name for index in database(path).open_table(path.stem).list_indices()]


def appends_and_deletes(path: Path) -> list[bool]:
    table, done = database(path).open_table(path.stem), []
    for change, argument in ((table.add, rows([5])), (table.delete, "id = 1")):
        try:
            change(argument)
            done.append(True)
        except Exception:
            done.append(False)
    return done


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]))), flush=True)
    # Now and then a thread of LanceDB 0.30 aborts the interpreter while that shuts down.
    os._exit(0)
