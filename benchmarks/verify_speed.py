"""Times the full audit of an index against Lance's build of it, and watches the memory of all its processes.

Run it on Linux, with a Python that has pylance 15.0.0 and a release build of `lance-conformance` on PATH.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute

Random = np.random.Generator
BATCH_ROWS = 100_000
WIDTH, WORDS_IN_A_ROW, STEMS = 128, 20, 40_000


class Workload(NamedTuple):
    rows: int
    cells: Callable[[Random, int], pa.Array]
    build: Callable[[lance.LanceDataset, str], object]


def integers(random: Random, rows: int) -> pa.Array:
    return pa.array(random.integers(1 << 40, size=rows))


def embeddings(random: Random, rows: int) -> pa.Array:
    """They vary mostly along 24 directions."""
    values = random.standard_normal((rows, 24), "f4") @ np.random.default_rng(0).standard_normal((24, WIDTH), "f4")
    return pa.FixedSizeListArray.from_arrays((values + random.standard_normal((rows, WIDTH), "f4")).ravel(), WIDTH)


@functools.cache
def vocabulary() -> pa.Array:
    """Stop words, and made-up stems with German endings."""
    random, syllables = np.random.default_rng(0), [a + b for a in "bdfghklmnrstw" for b in ("a", "ei", "ü", "or", "än")]
    stems = ["".join(random.choice(syllables, 3)).title() for _ in range(STEMS)]
    words = [stem + ending for stem in stems for ending in ("", "en", "ung", "erinnen", "lich")]
    return pa.array(["der", "die", "und", "in", "den", "von", "zu", "das", *words])


def german(random: Random, rows: int) -> pa.Array:
    """The words' frequencies follow Zipf's law."""
    words = vocabulary()
    ranks = (len(words) ** random.random(rows * WORDS_IN_A_ROW)).astype("i8") - 1
    lists = pa.ListArray.from_arrays(np.arange(rows + 1) * WORDS_IN_A_ROW, words.take(ranks))
    return pa.compute.binary_join(lists, " ")


WORKLOADS = {
    "btree": Workload(10_000_000, integers, lambda table, column: table.create_scalar_index(column, "BTREE")),
    "ivf_pq": Workload(
        1_000_000, embeddings, lambda table, column: table.create_index(column, "IVF_PQ", num_sub_vectors=16)
    ),
    "german": Workload(
        1_000_000, german, lambda table, column: table.create_scalar_index(column, "INVERTED", language="German")
    ),
}


def resident_bytes(process: int) -> int:
    """Of a process and of all below it."""
    with contextlib.suppress(OSError, StopIteration):
        status = Path(f"/proc/{process}/status").read_text().splitlines()
        own = next(int(line.split()[1]) for line in status if line.startswith("VmRSS")) << 10
        lists = Path(f"/proc/{process}/task").glob("*/children")
        return own + sum(resident_bytes(int(child)) for listed in lists for child in listed.read_text().split())
    return 0


def audit(path: Path) -> tuple[float, int]:
    """The seconds, and the most MiB at any time."""
    start, peak = time.perf_counter(), 0
    command = ["lance-conformance", "audit", str(path), "--reader", f"pylance:{sys.executable}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0, process.returncode
    return time.perf_counter() - start, peak >> 20


def measure(path: Path, workload: Workload, rows: int, columns: int = 1) -> None:
    random, names = np.random.default_rng(1), [f"c{number}" for number in range(columns)]
    schema = pa.schema(dict.fromkeys(names, workload.cells(random, 1).type))
    sizes = [min(BATCH_ROWS, rows - start) for start in range(0, rows, BATCH_ROWS)]
    batches = (pa.record_batch([workload.cells(random, size) for _ in names], schema) for size in sizes)
    table, start = lance.write_dataset(batches, path, schema), time.perf_counter()
    for name in names:
        workload.build(table, name)
    built = time.perf_counter() - start
    audited, peak = min(audit(path) for _ in range(3 if built < 30 else 1))
    print(f"{path.stem}: build {built:.2f} s, audit {audited:.2f} s ({audited / built:.2f}), {peak} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*WORKLOADS, "indexes"], help="also `indexes`: 20 against 200")
    parser.add_argument("--times", type=int, default=1, help="multiply the rows")
    parser.add_argument("--keep", type=Path, help="leave the tables in this folder")
    options = parser.parse_args()
    for name in options.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            folder = options.keep or Path(scratch)
            if name == "indexes":
                for count in (20, 200):
                    measure(folder / f"{count}-btrees.lance", WORKLOADS["btree"], 1000, count)
            else:
                rows = options.times * WORKLOADS[name].rows
                measure(folder / f"{name}-{rows}.lance", WORKLOADS[name], rows)


if __name__ == "__main__":
    main()
