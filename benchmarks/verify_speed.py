"""Times `audit --verify` on a btree against building that btree, and watches the memory of both its processes.

Run it on Linux, with a Python that has pylance 15.0.0 and a release build of `lance-conformance` on PATH. It takes the
numbers of rows.
"""

from __future__ import annotations

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

BATCH_ROWS = 1_000_000


def peak_bytes(process: int) -> int:
    """The peaks of a process and of all below it, added up."""
    with contextlib.suppress(OSError, StopIteration):
        status = Path(f"/proc/{process}/status").read_text().splitlines()
        own = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) << 10
        lists = Path(f"/proc/{process}/task").glob("*/children")
        return own + sum(peak_bytes(int(child)) for listed in lists for child in listed.read_text().split())
    return 0


def verify(path: str, code: int) -> str:
    start, peak = time.perf_counter(), 0
    command = ["lance-conformance", "audit", path, "--verify", "--strict", "--adapter", f"pylance:{sys.executable}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, peak_bytes(process.pid))
            time.sleep(0.02)
    assert process.returncode == code, process.returncode
    return f"{time.perf_counter() - start:.2f} s, {peak >> 20} MiB"


def write(path: str, rows: int, seed: int) -> lance.LanceDataset:
    random, schema = np.random.default_rng(seed), pa.schema({"v": pa.int64()})
    sizes = [min(BATCH_ROWS, rows - start) for start in range(0, rows, BATCH_ROWS)]
    return lance.write_dataset(
        (pa.record_batch([random.integers(1 << 40, size=size)], schema) for size in sizes), path, schema
    )


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/t.lance"
        dataset, start = write(path, rows, seed=1), time.perf_counter()
        dataset.create_scalar_index("v", "BTREE")
        print(f"{rows} rows: the build takes {time.perf_counter() - start:.2f} s", flush=True)
        print(f"  --verify: {min(verify(path, 0) for _ in range(3))}", flush=True)
        other = write(f"{folder}/other.lance", rows, seed=2)
        fragments = [it.metadata for it in other.get_fragments()]
        for file in Path(folder, "other.lance/data").iterdir():
            file.rename(Path(path, "data", file.name))
        change = lance.LanceOperation.Update(removed_fragment_ids=[], updated_fragments=fragments, new_fragments=[])
        lance.LanceDataset.commit(path, change, read_version=dataset.version)
        print(f"  --verify, with every entry wrong: {verify(path, 1)}", flush=True)


if __name__ == "__main__":
    for count in sys.argv[1:] or ["10_000_000", "100_000_000"]:
        main(int(count))
