"""An audit in units gives the report of a whole one, also on Ray with a worker killed halfway.

Run it with a Python that has pylance and Ray. It runs in a network namespace that has only loopback.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import ray_cluster
from suite import coded_result, expect, on_loopback_alone, output

ROWS = 3000
AUDIT = ("db", f"--adapter=pylance:{sys.executable}", "--unit-rows=1600", "--queries=queries.jsonl")


def write(path: str, seed: int) -> lance.LanceDataset:
    """Rows 1,000 to 1,999 depend on the seed."""

    def drawn(draw: Any) -> Any:
        return np.concatenate([draw(np.random.default_rng(it), ROWS // 3) for it in (100, seed, 200)])

    texts = [f"w{a} w{b}" for a, b in drawn(lambda random, rows: random.integers(99, size=(rows, 2)))]
    vectors = pa.FixedSizeListArray.from_arrays(drawn(lambda random, rows: random.random(rows * 8, "f4")), 8)
    columns = {"id": range(ROWS), "v": drawn(lambda random, rows: random.integers(999, size=rows)), "text": texts}
    return lance.write_dataset(pa.table(columns | {"vector": vectors}), path, max_rows_per_file=ROWS // 3)


def make_tables() -> None:
    table, other = write("db/damaged.lance", 1), write("other", 2)
    table.create_scalar_index("v", "BTREE")
    table.create_scalar_index("text", "INVERTED")
    table.create_index("vector", "IVF_HNSW_SQ", num_partitions=2)
    shutil.copytree("db/damaged.lance", "db/sound.lance")
    # Both shares of each index have some of the rows that change behind its back.
    [own], [new] = (it.get_fragments()[1].metadata.files for it in (table, other))
    shutil.copy(Path("other/data", new.path), "db/damaged.lance/data")
    assert own.fields == new.fields
    change = lance.LanceOperation.Update(updated_fragments=[lance.FragmentMetadata(1, [new], ROWS // 3)])
    lance.LanceDataset.commit("db/damaged.lance", change, read_version=table.version)
    Path("queries.jsonl").write_text('{"where": "v = 5"}\n')


def main() -> None:
    make_tables()
    code, whole = coded_result("audit", *AUDIT)
    verdicts = [table["verdict"] for table in whole["tables"]]
    expect("a whole audit finds the damage", (code, verdicts), (1, ["unsafe", "clean"]))

    with ray_cluster.nodes(2) as (cluster, workers):
        driver = ray_cluster.start_audit(*AUDIT, "--json=ray.json")
        assert driver.stderr
        next(line for line in driver.stderr if line.startswith("5 of 12 units"))
        cluster.remove_node(workers[0], allow_graceful=False)
        said = driver.communicate()
        expect("Ray does the work of a killed worker again", driver.returncode == 1 or said, True)
        expect("and the report is the same", json.loads(Path("ray.json").read_text()), whole)

    output("audit", *AUDIT, "--list-units=units")
    for number in range(7, 12):
        output("audit", *AUDIT, f"--unit=units/{number}.json")
    said_of_lost = output("audit", *AUDIT, "--join=units", codes=(2,))
    expect("a lost unit leaves its table not checked", said_of_lost.count("could not be audited"), 3)


if __name__ == "__main__":
    on_loopback_alone()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
