"""Checks LanceDB, its TypeScript client and DuckDB as their users meet them.

Run it with a Python that has pylance 15.0.0 and DuckDB, with Node.js on PATH, and with `LANCE_DUCKDB_EXTENSION` set.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from suite import PROJECT, TURN, expect, outcomes, output, result

OLD, NEW, NODE = "lancedb@0.30.2", "lancedb@0.42.1", "lancedb-node@0.40.0"
DUCKDB = f"duckdb:{sys.executable}"


def shard(count: int) -> str:
    return f"{TURN % count + 1}/{count}"


def baselines() -> None:
    """Only a sample of each."""
    commands = {
        "lancedb/baselines/0.30.2.json": ["run", "--adapter", OLD, "--shard", shard(23)],
        "lancedb/baselines/0.42.1.json": ["run", "--adapter", NEW, "--shard", shard(23)],
        "lancedb-node/baselines/0.40.0.json": ["run", "--adapter", NODE, "--shard", shard(23)],
        "duckdb/baselines/1.5.5-alone.json": ["run", "--adapter", DUCKDB, "--shard", shard(23)],
        "duckdb/baselines/1.5.5.json": [
            "interop",
            "--writer",
            "pylance@15.0.0",
            "--reader",
            DUCKDB,
            "--shard",
            shard(59),
        ],
    }
    for baseline, command in commands.items():
        found = result(*command, "--baseline", str(PROJECT / "adapters" / baseline))
        unexplained = [case["id"] for case in found["cases"] if case["outcome"] == "fail" and "fault" not in case]
        expect(f"{baseline} holds, and each failure has its fault", found["drifts"] + unexplained, [])


def doctors() -> None:
    """Each adapter does all that it declares."""
    for adapter in ("pylance@15.0.0", NEW, NODE, DUCKDB):
        output("doctor", "--adapter", adapter)


def upgrade() -> None:
    found = result("interop", "--writer", OLD, "--reader", NEW, "analyzer/inverted/word-finds-its-row")
    expect("the Lance inside", [found[party]["lance"] for party in ("writer", "implementation")], ["4.0.0", "15.0.0"])
    back = result("interop", "--writer", NEW, "--reader", OLD, "analyzer/inverted/word-finds-its-row")
    faults = [case.get("fault") for case in found["cases"] + back["cases"]]
    expect("an upgrade and a rollback both lose stems", faults, ["other-stemmer"] * 2)


def ignored_setting() -> None:
    cases = [f"query/merge/btree/{ids}/upsert" for ids in ("addresses", "stable-ids")]
    found = outcomes("--adapter", "lancedb@0.25.3", *cases)
    expect("a release that ignores stable row ids does not pass with them", [*found.values()], ["pass", "unsupported"])


def probes() -> None:
    def faults(*arguments: str) -> list[dict[str, Any]]:
        return list(result("faults", *arguments)["faults"])

    listed = [fault["id"] for fault in faults() if NEW in fault["engines"]]
    expect("LanceDB's probes find its faults", [fault["id"] for fault in faults("--adapter", NEW)], listed)


def complaint(*arguments: str, **variables: str) -> str:
    command, environment = ["lance-conformance", *arguments], {**os.environ, **variables}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    expect("it is one line, and exit code 2", (len(finished.stderr.splitlines()), finished.returncode), (1, 2))
    return finished.stderr


def missing_engines() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        for engine in ("pylance", "lancedb", "duckdb"):
            said = complaint("faults", "--adapter", f"{engine}:{folder}/bin/python")
            expect(f"a missing {engine} is named", f"pip install '{engine}>=" in said, True)

        for name, text in {"lancedb/__init__.py": "", "lancedb-0.24.3.dist-info/METADATA": "Version: 0.24.3"}.items():
            Path(folder, "old", name).parent.mkdir(parents=True)
            Path(folder, "old", name).write_text(text)
        said = complaint("--adapter", f"lancedb:{folder}/bin/python", PYTHONPATH=f"{folder}/old")
        expect("so is one that is too old", "0.24.3 is too old" in said, True)

        said = complaint("faults", "--adapter", DUCKDB, HOME=folder, LANCE_DUCKDB_EXTENSION="")
        expect("and a missing extension", "INSTALL lance" in said, True)
        unsigned = Path(folder, "lance.duckdb_extension")
        unsigned.write_bytes(Path(os.environ["LANCE_DUCKDB_EXTENSION"]).read_bytes()[:-256] + bytes(256))
        said = complaint("faults", "--adapter", DUCKDB, LANCE_DUCKDB_EXTENSION=str(unsigned))
        expect("an extension with no signature is refused", "signature" in said, True)


if __name__ == "__main__":
    missing_engines()
    doctors()
    upgrade()
    ignored_setting()
    probes()
    baselines()
