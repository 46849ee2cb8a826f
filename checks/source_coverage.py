"""Measures how much of Lance's index code the cases run, and rewrites the report in docs/coverage.md.

It builds the native adapter with coverage, and runs the corpus and the frozen tables on it, some cases also under other
settings. It needs protoc, and `llvm-profdata` and `llvm-cov` of rustc's LLVM on PATH. Arguments narrow the corpus, and
then add to the last run. It exits 1 below 65%, if a setting changes an outcome, or if `coverage_reasons.toml` lacks
a large file that stays under half.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import tomllib
from suite import PROJECT, expect, outcomes, output

WORK = PROJECT / "adapters/lance-rs/target/coverage"
ADAPTER, PROFILES = WORK / "debug/lance-rs-adapter", WORK / "profiles"
WRAPPER = """#!/bin/sh
case " $* " in
*" --crate-name lance "* | *" --crate-name lance_index "* | *" --crate-name lance_rs_adapter "*)
    exec "$@" -C instrument-coverage ;;
*) exec "$@" ;;
esac
"""
INDEX_CODE = r".*/(?:(lance-index)-([\d.]+)/src/(.+)|(lance)-([\d.]+)/src/(index.*))"
# A file belongs to the first part whose pattern it fits.
PARTS = {
    "Full text": "lance-index/scalar/inverted",
    "Other scalar indexes": "lance-index/scalar",
    "Vectors, in `lance-index`": "lance-index/vector",
    "The rest of `lance-index`": "lance-index/",
    "`lance/src/index*`": "lance/",
}
LARGE, FLOOR = 300, 0.65
# Lance takes other code past a threshold, or by a switch. With these, small tables reach it.
SMALL = {
    "LANCE_FTS_BULK_AND": "on",
    "LANCE_FLAT_SEARCH_PERCENT_THRESHOLD": "0",
    "LANCE_FTS_POSTING_BATCH_ROWS": "3",
    "LANCE_FMINDEX_PARTITION_ROWS": "2",
    "LANCE_NGRAM_TOKENS_PER_SPILL": "2",
    "LANCE_SHUFFLE_BATCH_BYTES": "1024",
    "LANCE_SHUFFLE_MAX_PRELOADED_OFFSETS_BYTES": "1",
    "LANCE_IVF_GLOBAL_TOPK_CHUNK_BYTES": "256",
    "LANCE_RS_ADAPTER_SERIALIZES_CACHE": "1",
}
SWITCHED = {"LANCE_FTS_BULK_AND": "off", "LANCE_FTS_MAXSCORE": "0", "LANCE_LEGACY_SHUFFLER": "1"}
SWITCHED |= {"LANCE_USE_HNSW_SPEEDUP_INDEXING": "enabled", "LANCE_FTS_REUSE_PREPARED_SCORER": "0"}
# The cases that run again under each.
AGAIN = [
    (
        SMALL,
        "search/long-lists/ search/old-lists/ search/elements/ time/prewarm/ query/contains/ query/options/vectors/",
    ),
    (SMALL, "query/scalar/ query/merged-codes/ analyzer/elements/"),
    (SWITCHED, "search/long-lists/many-terms/ search/long-lists/terms/ query/training/tree/ query/options/training/"),
]


@dataclass
class File:
    lines: int = 0
    missed: list[int] = field(default_factory=list)


def build() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    (wrapper := WORK / "instrument.sh").write_text(WRAPPER)
    wrapper.chmod(0o755)
    command = ["cargo", "build", "--locked", "--manifest-path", f"{PROJECT}/adapters/lance-rs/Cargo.toml"]
    subprocess.run([*command, "--target-dir", str(WORK)], env=os.environ | {"RUSTC_WRAPPER": str(wrapper)}, check=True)


def run_cases(filters: list[str]) -> list[str]:
    """Returns the cases that fail only under other settings."""
    if not filters:
        shutil.rmtree(PROFILES, ignore_errors=True)
    os.environ["LLVM_PROFILE_FILE"] = f"{PROFILES}/%4m.profraw"
    adapter, rest = f"exec:{ADAPTER}", ("--timeout", "120")
    output("interop", "--writer", "frozen", "--reader", adapter, *rest, codes=(0, 1))
    usual, broken = outcomes("run", "--adapter", adapter, *rest, *filters), list[str]()
    for settings, starts in AGAIN:
        passed = [case for case in usual if case.startswith(tuple(starts.split())) and usual[case] == "pass"]
        with mock.patch.dict(os.environ, settings):
            again = outcomes("run", "--adapter", adapter, *rest, *passed) if passed else {}
        broken += [case for case in passed if again[case] != "pass"]
    return broken


def measure() -> tuple[str, dict[str, File]]:
    """The release of Lance, and its index code by file."""
    merged, files, release = f"{WORK}/merged.profdata", defaultdict[str, File](File), ""
    subprocess.run(["llvm-profdata", "merge", "--sparse", "-o", merged, *map(str, PROFILES.iterdir())], check=True)
    export = ["llvm-cov", "export", "--format=lcov", "--skip-functions", "--skip-branches", "--instr-profile", merged]
    for record in subprocess.check_output([*export, str(ADAPTER)], text=True).split("SF:")[1:]:
        if found := re.match(INDEX_CODE, record):
            crate, release, path = filter(None, found.groups())
            counts = re.findall(r"^DA:(\d+),(\d+)", record, re.MULTILINE)
            files[f"{crate}/{path}"] = File(len(counts), [int(line) for line, count in counts if count == "0"])
    return release, files


def share(files: list[File]) -> tuple[int, float]:
    lines = sum(file.lines for file in files)
    return lines, 1 - sum(len(file.missed) for file in files) / max(lines, 1)


def report(release: str, files: dict[str, File], low: list[str], reasons: dict[str, str]) -> str:
    parts = defaultdict(list, {"All index code": [*files.values()]})
    for name, file in files.items():
        parts[next(part for part, start in PARTS.items() if name.startswith(start))].append(file)
    rows = ["| {} | {:,} | {:.0%} |".format(part, *share(parts[part])) for part in ("All index code", *PARTS)]
    listed = ["| `{}` | {:,} | {:.0%} | {} |".format(it, *share([files[it]]), reasons.get(it, "")) for it in low]
    return "\n".join(
        [
            "# How much of Lance the cases run\n",
            f"Generated by `python checks/source_coverage.py`, from a debug build of the `lance` crate {release}.",
            "*Index code* is `lance-index/src` and `lance/src/index*`. A line counts if any case runs it.\n",
            "| Part | Lines | Run |\n|---|---|---|",
            *rows,
            f"\n## Files of {LARGE} lines or more that stay under half\n",
            "| File | Lines | Run | What is left |\n|---|---|---|---|",
            *listed,
            "",
        ]
    )


def main() -> None:
    build()
    broken = run_cases(sys.argv[1:])
    release, files = measure()
    reasons = tomllib.loads(Path(__file__).with_name("coverage_reasons.toml").read_text())
    low = sorted(name for name, file in files.items() if file.lines >= LARGE and share([file])[1] < 0.5)
    (PROJECT / "docs/coverage.md").write_text(report(release, files, low, reasons))
    (WORK / "never-run.json").write_text(json.dumps({name: file.missed for name, file in files.items()}))
    print("{1:.1%} of {0:,} lines ran.".format(*share([*files.values()])), f"{WORK}/never-run.json has the others.")
    expect("what passes also passes under other settings", broken, [])
    expect(f"at least {FLOOR:.0%} ran", share([*files.values()])[1] >= FLOOR, True)
    expect("each large file under half has its reason", [name for name in low if name not in reasons], [])


if __name__ == "__main__":
    main()
