"""Times a large vector index on one Ray worker and on two, and counts the checks that trace damage in 1,000 versions.

Run it with a Python that has pylance 15.0.0 and Ray, and a release build of `lance-conformance` on PATH.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
from verify_speed import BATCH_ROWS, WIDTH, embeddings

sys.path.append(str(Path(__file__).resolve().parent.parent / "checks"))
import ray_cluster
from suite import expect, on_loopback_alone, result

READER = f"--adapter=pylance:{sys.executable}"


def on_ray(folder: Path, rows: int) -> None:
    random, path = np.random.default_rng(1), folder / "large.lance"
    batches = (pa.record_batch({"v": embeddings(random, BATCH_ROWS)}) for _ in range(rows // BATCH_ROWS))
    table = lance.write_dataset(batches, path, pa.schema({"v": embeddings(random, 1).type}))
    table.create_index("v", "IVF_PQ", num_partitions=int(rows**0.5), num_sub_vectors=16, sample_rate=32, max_iters=5)
    seconds, reports = [], []
    for workers in (1, 2):
        with ray_cluster.nodes(workers):
            start, report = time.perf_counter(), folder / f"{workers}.json"
            said = ray_cluster.start_audit(str(path), READER, f"--json={report}").communicate()
            seconds.append(time.perf_counter() - start)
        reports.append(json.loads(report.read_text()))
        expect(f"{workers} at work find it clean", reports[-1]["tables"][0]["verdict"] == "clean" or said, True)
    expect("the reports are the same", *reports)
    one, two = seconds
    print(f"{rows} vectors of {WIDTH}: {one:.0f} s on one worker, {two:.0f} s on two, {two / one:.2f}")
    print(f"a row takes {1e6 * seconds[0] / rows:.0f} µs of one core")


def through_history(folder: Path, damaged_in: int = 377) -> None:
    path, rows = folder / "long.lance", pa.table({"v": range(100)})
    other = lance.write_dataset(pa.table({"v": range(100, 200)}), folder / "other.lance").get_fragments()[0].metadata
    table = lance.write_dataset(rows, path)
    table.create_scalar_index("v", "BTREE")
    while table.version < 1000:
        if table.version + 1 == damaged_in:
            (folder / "other.lance/data" / other.files[0].path).rename(path / "data" / other.files[0].path)
            change = lance.LanceOperation.Update(updated_fragments=[other])
            table = lance.LanceDataset.commit(path, change, read_version=table.version)
        else:
            table.update_config({"touched": str(table.version)})
    start = time.perf_counter()
    found = result("audit", str(path), READER)["findings"][0]
    expect("the first bad version", found["since_version"], damaged_in)
    print(f"among 1,000 versions: {found['versions_checked']} checks, {time.perf_counter() - start:.1f} s in all")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=6_000_000)
    options = parser.parse_args()
    on_loopback_alone()
    with tempfile.TemporaryDirectory() as scratch:
        through_history(Path(scratch))
        on_ray(Path(scratch), options.rows)
