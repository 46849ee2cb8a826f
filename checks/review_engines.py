"""Checks `review` of two engines on real releases, and on branches that no catalogue knows.

Run it with a Python that has pylance 15.0.0. `--all` adds more pairs, and repeats the review of a release with itself.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

from suite import PROJECT, expect, outcomes, output

NEWEST = "pylance@15.0.0"
# The Python adapter on a Lance that no longer stems, and whose optimize drops each bitmap. The first is stored in the
# details, and breaks nothing.
BRANCH = f"""
import runpy, sys, lance
build, optimizer = lance.LanceDataset.create_scalar_index, sys.modules["lance.dataset"].DatasetOptimizer
optimize = optimizer.optimize_indices
def build_otherwise(dataset, column, kind, **settings):
    return build(dataset, column, kind, **settings, **({{"stem": False}} if kind == "INVERTED" else {{}}))
def optimize_otherwise(self, **settings):
    for index in self._dataset.describe_indices():
        if index.index_type == "Bitmap":
            self._dataset.drop_index(index.name)
    return optimize(self, **settings)
lance.LanceDataset.create_scalar_index, optimizer.optimize_indices = build_otherwise, optimize_otherwise
sys.argv[1:] = ["pylance"]
runpy.run_path({str(PROJECT / "adapters/python")!r}, run_name="__main__")
"""


def shows(what: str, old: str, new: str, code: int, *patterns: str) -> None:
    report = output("review", old, new, "--all", codes=(code,))
    expect(what, [pattern for pattern in patterns if not re.search(pattern, report)], [])


def proposal(folder: Path) -> None:
    """Lance 15 has no such type, so it fails the case once its adapter claims that it has."""
    build = {"op": "create_index", "name": "i", "column": "j", "type": "json", "path": "v", "target": "btree"}
    steps = [
        {"op": "create", "columns": [{"name": "j", "type": "json"}], "rows": [['{"v": 18446744073709551615}']]},
        {**build, "data_type": "uint64"},
        {"op": "segments", "index": "i", "expect": {"count": 1}},
    ]
    Path(folder, "case.json").write_text(json.dumps({"format": 1, "id": "a", "steps": steps}))
    run = ("--adapter", NEWEST, "--vectors", f"{folder}/case.json")
    expect("a proposed type is unsupported", "1 unsupported" in output(*run, codes=(2,)), True)
    os.environ["LANCE_CONFORMANCE_PROPOSALS"] = "uint64"
    expect("until the build is said to have it", outcomes(*run), {"a": "fail"})
    del os.environ["LANCE_CONFORMANCE_PROPOSALS"]


if __name__ == "__main__":
    terms = r'breaking: inverted: the terms\n(.+\n)*  \+ .*"internat"'
    shows("the new stemmer", "pylance@10.0.0", "pylance@11.0.0", 1, terms, "language=German", r"loses \d+ rows, such")
    with tempfile.TemporaryDirectory() as scratch:
        proposal(Path(scratch))
        Path(scratch, "branch.py").write_text(BRANCH)
        found = ("risky: inverted: the terms", "breaking: bitmap: new maintains old, and deletes", "2 breaking")
        shows("a branch, and no more than its changes", NEWEST, f"exec:{sys.executable} {scratch}/branch.py", 1, *found)
    if "--all" in sys.argv:
        version = r"btree: index_version\n.*\n  with stable ids: btree\n  - 0\n  \+ 1\n"
        shows("the btree's version", "pylance@13.0.0", "pylance@14.0.3", 1, version)
        shows("the new fields", "pylance@14.0.3", NEWEST, 0, "details, field 3 ", "details, field 4 ")
        for _ in range(10):
            shows("a release against itself", NEWEST, NEWEST, 0, "No changes.")
