"""Vector indexes that LanceDB 0.30.2 loses, builds badly, or builds so that a newer release raises."""

from __future__ import annotations

import os
import subprocess
import tempfile

from suite import coded_result, expect, python_of

OLD, NEW = "lancedb@0.30.2", "lancedb@0.42.1"
WRITER = """
import os, lancedb, numpy as np, pyarrow as pa
random, db = np.random.default_rng(1), lancedb.connect(".")
centres = random.normal(size=(20, 32))
def rows(count):
    vectors = [(centres[it % 20] + 0.5 * random.normal(size=32)).tolist() for it in range(count)]
    return pa.table({"id": range(count), "n": [0] * count, "vector": pa.array(vectors, pa.list_(pa.float32(), 32))})
lost = db.create_table("lost", rows(1000))
lost.create_index(num_partitions=2, num_sub_vectors=8)
lost.merge_insert("id").when_matched_update_all().execute(rows(30).drop_columns("n"))
lost.add(rows(1))
db.create_table("graph", rows(1000)).create_index(metric="dot", index_type="IVF_HNSW_SQ")
db.create_table("bits", rows(1000)).create_index(index_type="IVF_RQ", num_partitions=2)
os._exit(0)  # It can abort while Python shuts down.
"""


def audit(table: str, reader: str, *options: str) -> list[tuple[str, str | None]]:
    findings = coded_result("audit", f"{table}.lance", f"--reader={reader}", "--script=repair.py", *options)[1]
    return [(it["check"], it.get("fault")) for it in findings["findings"] if it["severity"] != "note"]


def repair(release: str) -> tuple[int, int]:
    """The exit code, and how many steps it took."""
    done = subprocess.run([python_of(release), "repair.py"], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout.count("going to ")


def main() -> None:
    subprocess.run([python_of(OLD), "-c", WRITER], check=True)
    lost = [("index-vanished", "write-drops-idle-vector-index")]
    expect("an older version has lost its index too", audit("lost", OLD, "--version=3"), lost)
    expect("the old release's graph cuts off wanted rows", ("broken-graph", None) in audit("graph", OLD), True)
    expect("which it would only build again", repair(OLD), (1, 0))
    expect("no reader serves both", audit("bits", OLD, f"--reader={NEW}")[-1][0], "mixed-fleet")
    for table, found in (("graph", ("broken-graph", None)), ("bits", ("wrong-answers", "old-rq-bits-refused"))):
        expect(f"the new release finds {found[0]}", audit(table, NEW)[0], found)
        expect("and builds it again, once", [repair(NEW), repair(NEW)], [(0, 1), (0, 0)])
        expect("which mends it", audit(table, NEW), [])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
