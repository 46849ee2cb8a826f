"""Makes an index of every type stale, runs the audit's remedies as printed, and compares the settings.

Run it with a Python that has pylance. Its argument is a Python with the LanceDB that has the same Lance inside.
"""

from __future__ import annotations

import dataclasses
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import every_index
import lance
from suite import expect, result


def settings(table: Path) -> dict[str, Any]:
    """As the audit reads them, and as pylance does."""
    ours = {index["name"]: index["segments"][0]["settings"] for index in result("inspect", str(table))["indexes"]}
    return {it.name: (ours[it.name], it.field_names, it.details) for it in lance.dataset(table).describe_indices()}


def without_derived(shown: tuple[Any, ...]) -> list[Any]:
    """Given the number of partitions, LanceDB works out their size from the rows that there are now."""
    return [{**part, "target_partition_size": None} if isinstance(part, dict) else part for part in shown]


def errors(table: Path) -> dict[str, dict[str, Any]]:
    found = result("audit", str(table), "--reader", lance.__version__)["findings"]
    return {finding["index"]: finding for finding in reversed(found) if finding["severity"] == "error"}


def make_stale(table: Path) -> None:
    """Overwrites the rows behind the indexes' backs, as a writer that kept the coverage would."""
    dataset, other = lance.dataset(table), table.with_name("other")
    rows = every_index.rows(range(dataset.version, dataset.version + every_index.ROWS), seed=dataset.version)
    fresh = lance.write_dataset(rows, other, mode="overwrite", max_rows_per_file=every_index.FRAGMENT_ROWS)
    groups = []
    for own, new in zip(dataset.get_fragments(), fresh.get_fragments(), strict=True):
        [file] = new.metadata.files
        (other / "data" / file.path).rename(table / "data" / file.path)
        groups.append(dataclasses.replace(own.metadata, files=[file]))
    change = lance.LanceOperation.Update(removed_fragment_ids=[], updated_fragments=groups, new_fragments=[])
    lance.LanceDataset.commit(table, change, read_version=dataset.version)


def main(table: Path, lancedb_python: str) -> None:
    refused = every_index.make(table, stable_ids=False)
    before = settings(table)
    expect(f"{len(before)} indexes are sound, and {refused} cannot be built", list(errors(table)), [])
    for form in ("remedy", "remedy_lancedb"):
        make_stale(table)
        found = errors(table)
        expect("the change fails every index", sorted(found), sorted(before))
        lacking = sorted(name for name, finding in found.items() if not finding[form])
        lines = [finding[form] or finding["remedy"] for finding in found.values()]
        for python, engine in ((sys.executable, "lance"), (lancedb_python, "lancedb")):
            script = [
                f"import {engine}",
                *(line for line in lines if f"{engine}.connect(" in line or f"{engine}.dataset(" in line),
            ]
            subprocess.run([python, "-c", "\n".join(script)], check=True, cwd="/")
        after = settings(table)
        view = without_derived if form == "remedy_lancedb" else list
        changed = {name: (before[name], after[name]) for name in before if view(after[name]) != view(before[name])}
        expect(
            f"`{form}` keeps the settings of {len(found) - len(lacking)} indexes, and {lacking} have none", changed, {}
        )
        expect("and they pass the audit", list(errors(table)), [])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(Path("it's a db/every.lance"), sys.argv[1])
