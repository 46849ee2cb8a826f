"""Makes `decoded.lance`. Beside each file lie its rows as Arrow, for tests with no Lance. Run it with pylance 15."""

import shutil
from datetime import timedelta
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
from lance.file import LanceFileReader
from lance.indices import IndexConfig

ROWS, WIDTH = 540, 8
path, ids = Path(__file__).with_name("decoded.lance"), range(ROWS)
vectors = np.random.default_rng(0).normal(size=ROWS * WIDTH).astype("f4")
rows = pa.table(
    {
        "number": [None if row % 50 == 7 else row // 3 for row in ids],
        "text": [f"{('elm', 'oak', 'yew')[row // 180]} no {row % 4}" for row in ids],
        "labels": [None if row % 50 == 7 else [row // 180, 9] for row in ids],
        "vector": pa.FixedSizeListArray.from_arrays(pa.array(vectors), WIDTH),
    }
)
shutil.rmtree(path, ignore_errors=True)
table = lance.write_dataset(rows, path)
for column, kind, settings in [
    ("number", "btree", {"zone_size": 64}),
    ("number", "bitmap", {}),
    ("number", "zonemap", {"rows_per_zone": 64}),
    ("number", "bloomfilter", {"number_of_items": 64, "probability": 0.01}),
    ("labels", "labellist", {}),
    ("text", "ngram", {}),
    ("text", "fm", {}),
]:
    table.create_scalar_index(column, IndexConfig(kind, settings), name=kind)
table.create_scalar_index("text", "INVERTED", name="inverted")
for kind, settings in {
    "IVF_FLAT": {"metric": "cosine"},
    "IVF_PQ": {"num_sub_vectors": 4, "num_bits": 4},
    "IVF_RQ": {"metric": "dot", "num_bits": 2},
    "IVF_HNSW_SQ": {"m": 4},
}.items():
    table.create_index("vector", kind, name=kind.lower(), num_partitions=2, **settings)
table.cleanup_old_versions(timedelta(0), delete_unverified=True)
for file in [*path.glob("data/*"), *path.glob("_indices/*/*")]:
    decoded = LanceFileReader(str(file)).read_all().to_table().combine_chunks().replace_schema_metadata()
    with pa.ipc.new_stream(f"{file}.arrow", decoded.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as out:
        out.write_table(decoded)
