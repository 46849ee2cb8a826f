"""Holds the audit against real Lance, on the tables that the grids and the fuzzer leave after a cleanup.

Run it with the Python of the pylance that is to write and read them. `left_tables.py` says which tables are sound.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import lance
import left_tables
from suite import expect, result

AREAS = ["ownership/", "commit/", "time/", "schema/", "search/", "query/", "analyzer/", "recovery/"]
MOST_UNEXPLAINED = 0.01
# Errors that no query confirms: a pattern of the index type, the checks and perhaps the table, and the cause.
UNCONFIRMED = {
    r"rtree: (doubled-entries|wrong-entries| )+": "an R-tree has a row's old shape too, and the reader rechecks shapes",
    r"\w+: (mistyped )?types-disagree": "the segments of a JSON index have different types, which breaks REC-11",
    r"\w+: addresses-read-as-ids.*": "the reader takes addresses for ids, and no sampled query happens to show it",
    r"btree: unsorted-pages.*": "a JSON btree is not sorted, and no query happens to show it",
    r"ivf_flat: remap-not-applied": "a graph has rows that a deferred remap dropped, and no query happens to show it",
    r"btree: wrong-entries in commit_same-rows.*cleanup.*": "a late writer has given two live rows one stable id",
    r"bitmap: wrong-entries in query_json_bitmap_extract.*": "Lance 8 has indexed a JSON null as a text",
    r"fm: stale-entries": "an fm segment has a text that it does not own, and only its length is compared",
    r"fm: overlap in commit_found_fm_build-after-cleanup.*": "two segments own the same rows, which breaks COM-3",
}


# Wrong answers over sound entries, by the release: a pattern of the table's name and the query, and the cause.
MISSED = {
    8: {
        r".*: match .*Expected option to have value.*": "a search on a field of a struct raises on uncovered rows",
        r"(search_(ranking|same-statistics)_|fuzz_).*: match \w+: \(\[.*": "a search loses uncovered rows",
        r"query_json_bitmap_two-paths.*": "a query takes the index of another path",
    }
}


def audit(tables: list[Path], *options: str) -> dict[Path, tuple[str, str]]:
    """Each table's verdict, and the checks that gave errors."""
    found: dict[Path, tuple[str, str]] = {}
    for start in range(0, len(tables), 2000):
        report = result("audit", *map(str, tables[start : start + 2000]), "--reader", lance.__version__, *options)
        errors: dict[str, set[str]] = {}
        for finding in report["findings"]:
            errors.setdefault(finding["table"], set()).update([finding["check"]] * (finding["severity"] == "error"))
        found |= {
            Path(it["table"]): (it["verdict"], " ".join(sorted(errors.get(it["table"], ())))) for it in report["tables"]
        }
    return found


def excuse(table: Path, checks: str) -> str | None:
    kinds = {
        segment["target"] or segment["type"]
        for it in result("inspect", str(table))["indexes"]
        for segment in it["segments"]
    }
    fitting = (
        why
        for pattern, why in UNCONFIRMED.items()
        for kind in kinds
        if re.fullmatch(f"{pattern}( in .*)?", f"{kind}: {checks} in {table.name}")
    )
    return next(fitting, None)


def judge(truths: dict[Path, str | None]) -> None:
    tables, wrong = list(truths), [table for table, query in truths.items() if query]
    verified, plain = audit(tables, "--verify"), audit(tables)
    # A reader can misread even a fresh index, so its answers are also held against a scan.
    alarms = [table for table in tables if verified[table][1] and not truths[table]]
    answered = audit(alarms, "--deep", "--adapter", f"pylance:{sys.executable}")
    excuses = {it: excuse(it, verified[it][1]) for it in alarms if "wrong-answers" not in answered[it][1]}
    beyond_metadata = sum(not plain[table][1] for table in wrong)
    print(f"{len(wrong)} of {len(tables)} make a query wrong, and {beyond_metadata} of those get no plain error")
    print(f"{len(alarms)} others get an error, and {len(alarms) - len(excuses)} of them answer otherwise than a scan")
    for why, number in Counter(filter(None, excuses.values())).items():
        print(f"    in {number}, {why}")
    # The queries cannot ask for a value that the history's own cleanups have taken, or that has no literal.
    unexplained = {it.name: verified[it][1] for it, why in excuses.items() if not why}
    random = [name for name in unexplained if name.startswith("fuzz_")]
    print(f"    in {len(random)} of the fuzzer's, the cause is not known: {random}")
    if len(random) <= 1 + MOST_UNEXPLAINED * sum(table.name.startswith("fuzz_") for table in tables):
        unexplained = {name: checks for name, checks in unexplained.items() if name not in random}
    known = MISSED.get(int(lance.__version__.split(".")[0]), {})
    misses = {table.name: f"{table.name}: {truths[table]}" for table in wrong if not verified[table][1]}
    for pattern, why in known.items():
        fitting = [name for name, text in misses.items() if re.fullmatch(pattern, text)]
        print(f"--verify gives no error on {len(fitting)}, where {why}: {fitting}")
        misses = {name: text for name, text in misses.items() if name not in fitting}
    faults = {
        "missed by --verify": misses,
        "wrong, and clean by the plain audit": [
            table.name for table in wrong if plain[table][0] == "clean" != verified[table][0]
        ],
        "left open by --verify": [it.name for it in tables if verified[it][0] in ("not_fully_checked", "unreadable")],
        "with an error of no known cause": unexplained,
    }
    expect("no miss and no false alarm", {kind: found for kind, found in faults.items() if found}, {})
    expect("without --verify, the same test would fail", beyond_metadata > 0, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", default=AREAS, help="the cases to take")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth table of the cases")
    parser.add_argument("--histories", type=int, default=2000, help="of the fuzzer")
    parser.add_argument("--work", type=Path, help="keep the tables here, and use those that are there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        histories = left_tables.of_cases(work, options.filters)[:: options.every]
        made = left_tables.make(histories + left_tables.of_fuzzer(work, options.histories), work, os.cpu_count() or 1)
        truths = {table: truth["wrong"] for table, truth in made.items() if "wrong" in truth}
        print(f"pylance {lance.__version__} could not open or rebuild {len(made) - len(truths)} of {len(made)} tables")
        expect("that is less than a tenth", len(truths) > 0.9 * len(made), True)
        judge(truths)


if __name__ == "__main__":
    main()
