"""Checks the ways of grading that need real Lance files: function cases through tables, a helper, a range of releases,
a library with pylance's API, and the cases as tests of pytest and of cargo.

Run it with a Python that has pylance 15.0.0 and pytest.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from suite import PROJECT, expect, output, python_of, result

PYLANCE, LANCEDB = "pylance@15.0.0", "lancedb@0.42.1"
STALE, STALE_TERM = "ownership/stale-delta/btree/after-delta", "ownership/stale-delta/inverted/kept-term/after-delta"
# pylance under another name, which has no `update`, shows no plan, and loses the last row of an answer if asked to.
OTHER_LIBRARY = """
import importlib, os, sys, lance as real
__version__, __file__ = "13.0.0+other", real.__file__
for part in ("dataset", "file", "indices", "query"):
    sys.modules[f"{__name__}.{part}"] = importlib.import_module(f"lance.{part}")
def __getattr__(name):
    return getattr(real, name)
def lacking(*arguments, **settings):
    raise NotImplementedError("not yet")
real.LanceDataset.update = real.LanceScanner.explain_plan = lacking
if "LOSES_A_ROW" in os.environ:
    whole = real.LanceScanner.to_table
    real.LanceScanner.to_table = lambda scanner: whole(scanner)[:-1]
"""
# The Python adapter on a Lance that does nothing when it should compact or optimize, and uses no index.
IDLE_ENGINE = f"""
import runpy, sys, lance
opened = lance.dataset
lance.dataset = lambda *a, **k: opened(*a, **k, default_scan_options={{"use_scalar_index": False}})
optimizer = sys.modules["lance.dataset"].DatasetOptimizer
optimizer.compact_files = optimizer.optimize_indices = lambda *a, **k: None
lance.LanceScanner.explain_plan = lambda *a, **k: ""
sys.argv[1:] = ["pylance"]
runpy.run_path({str(PROJECT / "adapters/python")!r}, run_name="__main__")
"""


def by_id(*arguments: str) -> dict[str, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        output(*arguments, "--json", f"{folder}/result.json", codes=(0, 1, 2))
        return {case["id"]: case for case in json.loads(Path(folder, "result.json").read_text())["cases"]}


def through_tables(folder: Path) -> None:
    planted = [
        "recovery/target/json-btree/",
        "details/rewrite/json-btree/",
        "version/gate/load/",
        "details/json/decode/",
    ]
    cases = by_id("--adapter", PYLANCE, *planted, "details/scalar/inverted/other-language")
    passed = [case for case in cases.values() if case["outcome"] == "pass"]
    expect(
        "a pass says how it was asked, and what was seen", {bool(all(it["route"].values())) for it in passed}, {True}
    )
    unseen = cases["details/scalar/inverted/other-language"]
    expect("a field that no table shows keeps a case from passing", unseen["outcome"], "unsupported")

    Path(folder, "idle.py").write_text(IDLE_ENGINE)
    idle = by_id("--adapter", f"exec:{sys.executable} {folder}/idle.py", *planted)
    expect("an engine that does nothing passes none", {case["outcome"] for case in idle.values()}, {"unsupported"})

    # Each answer is changed, so a route that did not ask the engine would still pass.
    listed = [json.loads(line) for line in output("list", "--full", "recovery/target/json-btree/").splitlines()]
    changed = [
        {**it, "expect": {"result": {"type": "large_binary"}}} for it in listed if it["id"] in {p["id"] for p in passed}
    ]
    Path(folder, "changed.json").write_text(json.dumps({"format": 1, "cases": changed}))
    found = by_id("--adapter", PYLANCE, "--vectors", f"{folder}/changed.json")
    expect("another expected answer fails", {case["outcome"] for case in found.values()}, {"fail"})


def with_a_helper() -> None:
    about_upkeep = "ownership/upkeep/btree/compact-after-deferred"
    expect("LanceDB makes no delta", by_id("--adapter", LANCEDB, STALE)[STALE]["outcome"], "unsupported")
    found = result("--adapter", LANCEDB, "--helper", PYLANCE, STALE, "recovery/table/json-btree/", about_upkeep)
    cases = {case["id"]: case for case in found["cases"]}
    expect("its helper does", (cases[STALE]["outcome"], cases[STALE]["helped"]), ("pass", ["optimize"]))
    reasons = {case.get("reason") for case in cases.values()}
    expect(
        "a case about the helper's step does not count",
        "the helper took the step that the case is about" in reasons,
        True,
    )
    of_writers = by_id(
        "--adapter",
        LANCEDB,
        "--helper",
        PYLANCE,
        "commit/remapped/",
        "version/table/json-bitmap/too-new/survives-rewrite",
    )
    expect("also with a query in it", {case["outcome"] for case in of_writers.values()}, {"unsupported"})
    overlaid = by_id("--adapter", LANCEDB, "--helper", PYLANCE, "ownership/changes/btree/addresses/overlay/")
    expect(
        "a table that the helper makes too new is no failure",
        {it["outcome"] for it in overlaid.values()} - {"pass"},
        {"unsupported"},
    )
    faulty = by_id("--adapter", LANCEDB, "--helper", "pylance@13.0.0", STALE_TERM)[STALE_TERM]
    expect("nor does one that the helper fails", faulty["reason"], "the helper does not pass the case alone")


def over_releases() -> None:
    report = output("--adapter", "pylance@13..15", STALE, codes=(1,))
    expect(
        "a row for each release", [line.split()[1] for line in report.splitlines()[:3]], ["13.0.0", "14.0.3", "15.0.0"]
    )
    expect(
        "and where the fault went",
        "delta-revives-old-entries is in 13.0.0" in report and "is gone after" in report,
        True,
    )


def another_library(folder: Path) -> None:
    Path(folder, "other.py").write_text(OTHER_LIBRARY)
    os.environ["PYTHONPATH"], scan = str(folder), "query/found/scan/"
    found = result("--adapter", "like-pylance:other", STALE, scan)
    expect("it has its own name, and no Lance", found["implementation"], {"name": "other", "version": "13.0.0+other"})
    stale = next(case for case in found["cases"] if case["id"] == STALE)
    expect("what it lacks is unsupported", stale["outcome"], "unsupported")
    os.environ["LOSES_A_ROW"] = "1"
    failed = [
        case for case in by_id("--adapter", "like-pylance:other", STALE, scan).values() if case["outcome"] == "fail"
    ]
    expect("its wrong rows fail, and are no fault of Lance", {case.get("fault") for case in failed}, {None})
    del os.environ["PYTHONPATH"], os.environ["LOSES_A_ROW"]


def as_tests(folder: Path) -> None:
    """With the lines of the guide, on a release that fails the case, and then with its baseline."""
    guide = (PROJECT / "docs/adopt.md").read_text()
    Path(folder, "test_lance.py").write_text(guide.split("```python\n")[1].split("```")[0])
    build = ["cargo", "build", "--quiet", "--locked", "-p", "lance-conformance-test", "--example", "conformance"]
    subprocess.run(build, cwd=PROJECT, check=True)
    commands = {
        "pytest": [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-k", "stale-delta and btree"],
        "cargo": [str(PROJECT / "target/debug/examples/conformance"), "stale-delta/btree"],
    }
    baseline = ["--baseline", f"{folder}/lance-baseline.json", "--update-baseline"]
    output("--adapter", "pylance", "ownership/stale-delta/btree/", *baseline)
    old = os.pathsep.join([str(python_of("pylance@13.0.0").parent), os.environ["PATH"]])
    for name, command in commands.items():
        for path, code, said in ((os.environ["PATH"], 0, " passed"), (old, 1 if name == "pytest" else 101, STALE)):
            variables = {**os.environ, "PATH": path, "PYTHONPATH": str(PROJECT / "runner/python")}
            finished = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)
            expect(f"{name} exits with {code}", (finished.returncode, said in finished.stdout), (code, True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        through_tables(Path(scratch))
        with_a_helper()
        over_releases()
        another_library(Path(scratch))
        as_tests(Path(scratch))
