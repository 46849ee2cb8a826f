"""Times `audit --no-verify` against pylance's open and validate(), and again at ten times the fragments. Unix only.

Run it with a Python that has pylance, and a release build of `lance-conformance` on PATH. It takes FRAGMENTS.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import time

import lance
import pyarrow as pa

ROWS_PER_FRAGMENT = 10
# A child's peak memory starts at its parent's, so a bare interpreter stands between.
MEASURE = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def make_table(path: str, fragments: int) -> None:
    """Stable ids, a btree, an update and a delta: the audit has to read history and deletions."""
    rows = pa.table({"v": pa.array(range(fragments * ROWS_PER_FRAGMENT), pa.int64())})
    dataset = lance.write_dataset(rows, path, max_rows_per_file=ROWS_PER_FRAGMENT, enable_stable_row_ids=True)
    dataset.create_scalar_index("v", "BTREE")
    dataset.update({"v": "-1"}, "v = 5")
    lance.dataset(path).optimize.optimize_indices(num_indices_to_merge=0)


def time_audit(binary: str, path: str) -> tuple[float, ...]:
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", MEASURE, binary, "audit", "--no-verify", path], text=True
    )
    code, *figures = output.splitlines()[-1].split()
    assert code in ("0", "1") and "1 index" in output, output
    return tuple(map(float, figures))


def time_pylance(path: str) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    lance.dataset(path).validate()
    return time.perf_counter() - wall, time.process_time() - cpu


def main(binary: str, fragments: int) -> None:
    for count in (fragments, 10 * fragments):
        with tempfile.TemporaryDirectory() as folder:
            make_table(folder, count)
            if count == fragments:
                wall, cpu = min(time_pylance(folder) for _ in range(3))
                print(f"{count} fragments, pylance {lance.__version__}: {wall:.3f} s wall, {cpu:.3f} s CPU", flush=True)
            wall, cpu, peak = min(time_audit(binary, folder) for _ in range(5))
            print(f"{count} fragments, audit: {wall:.3f} s wall, {cpu:.3f} s CPU, {peak / 1024:.0f} MiB", flush=True)


if __name__ == "__main__":
    main(shutil.which("lance-conformance") or "", int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
