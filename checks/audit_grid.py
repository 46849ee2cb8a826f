"""Holds `audit` against real pylance, on the tables that the ownership grid leaves.

Run it with a Python that has pylance 13.0.0.

The misses that it allows are tables whose metadata shows no damage, which `--verify` is for.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import lance
from suite import PROJECT, output

GRID, ADAPTER = "ownership/grid/", f"pylance:{sys.executable}"


def run(*arguments: object) -> str:
    return output(*map(str, arguments), codes=(0, 1))


def report(work: Path, *arguments: object) -> Any:
    (work / "report.json").unlink(missing_ok=True)
    run(*arguments, "--json", work / "report.json")
    return json.loads((work / "report.json").read_text())


def findings(work: Path, tables: list[Path], *options: str, severities: str = "error") -> dict[Path, Any]:
    """The first finding of one of `severities` for each table that has one."""
    audit = report(work, "audit", *tables, "--reader", lance.__version__, *options)
    assert all(table["verdict"] != "unreadable" for table in audit["tables"]), audit["tables"]
    return {Path(found["table"]): found for found in reversed(audit["findings"]) if found["severity"] in severities}


def digest(tables: list[Path]) -> dict[Path, bytes]:
    files = (path for table in tables for path in table.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def append_and_add_delta(table: Path) -> bool:
    """The grid has no plain append. False if the release refuses a delta on this index."""
    dataset = lance.dataset(table)
    dataset.insert(dataset.to_table(limit=3))
    try:
        lance.dataset(table).optimize.optimize_indices(num_indices_to_merge=0)
    except (OSError, ValueError):
        return False
    return True


def main(work: Path) -> bool:
    cases = report(work, "run", GRID, "--adapter", ADAPTER)["cases"]
    requests = run("requests", GRID, "--tables", work / "tables")
    subprocess.run(
        [sys.executable, PROJECT / "adapters/python", "pylance"],
        input=requests,
        text=True,
        capture_output=True,
        check=True,
    )
    ids = [line.split()[0] for line in run("list", GRID).splitlines() if line.startswith(GRID)]
    names = {work / "tables" / f"t{number}.lance": name for number, name in enumerate(ids)}
    outcomes = {case["id"]: case["outcome"] for case in cases}
    tables = [table for table, name in names.items() if outcomes[name] in ("pass", "fail")]
    wrong = [table for table in tables if outcomes[names[table]] == "fail"]
    deltas = [table for table in wrong if "delta" in names[table]]
    plain = [table for table in tables if names[table].endswith("/rebuild")]
    sound = [table for table in plain if table not in wrong]

    def holds(claim: str, of: list[Path], good: list[Path], misses: int = 0) -> bool:
        """Exactly `misses` tables may be exceptions, so that the figure can neither slip nor go stale."""
        print(f"{len(good)} of {len(of)} {claim}", flush=True)
        for table in [table for table in of if table not in good][:12]:
            print(f"    not {names[table]}")
        return len(good) == len(of) - misses > 0

    errors, before = findings(work, tables), digest(tables)
    right = [table for table in tables if table not in wrong]
    results = [
        holds("where a delta gave wrong rows get an error", deltas, [t for t in deltas if t in errors]),
        holds("with a whole rebuild get none", sound, [t for t in sound if t not in errors]),
        holds("that failed for any reason get an error", wrong, [t for t in wrong if t in errors], misses=5),
        holds("that passed get none", right, [t for t in right if t not in errors]),
    ]
    # A negated `contains` gets extra rows even from a fresh fm index, which --deep reports and no rebuild mends.
    queried = [table for table in sound if "/fm/" not in names[table]]
    deep = findings(work, sound + deltas, "--deep", "--adapter", ADAPTER)
    results.append(holds("rebuilt tables, fm aside, pass --deep", queried, [t for t in queried if t not in deep]))
    results.append(before == digest(tables))
    print(f"No byte changed: {results[-1]}")

    shutil.copytree(work / "tables", work / "kept")
    for table in sound + deltas:
        lance.dataset(table).cleanup_old_versions(timedelta(0), delete_unverified=True)
    cleaned, flagged = findings(work, sound + deltas), findings(work, deltas, severities="error warning")
    results += [
        holds("wrong deltas get an error after a cleanup", deltas, [t for t in deltas if t in cleaned], misses=2),
        holds("get at least a warning then", deltas, [t for t in deltas if t in flagged]),
        holds("sound tables get no error then", sound, [t for t in sound if t not in cleaned]),
    ]
    shutil.rmtree(work / "tables")
    (work / "kept").rename(work / "tables")

    for found in errors.values():
        exec(found["remedy"], {"lance": lance})
    mended = list(errors)
    queried = [table for table in mended if "/fm/" not in names[table]]
    left, deep = findings(work, mended), findings(work, queried, "--deep", "--adapter", ADAPTER)
    results.append(holds("remedies clear the error", mended, [t for t in mended if t not in left]))
    results.append(holds("of those tables, fm aside, then pass --deep", queried, [t for t in queried if t not in deep]))
    appended = [table for table in sound if append_and_add_delta(table)]
    alarms = findings(work, appended)
    results.append(
        holds("with only an append and a delta since get no error", appended, [t for t in appended if t not in alarms])
    )
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if main(Path(folder)) else 1)
