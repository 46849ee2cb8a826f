"""Checks that what each pinned release stored still works.

Run it with a Python that has pylance 15.0.0 and numpy, and with `lance-conformance` and `released-adapter` on PATH.
Arguments name the checks to run; with none, all run.
"""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
RELEASE = HERE / "e30c9b3"
VECTORS = ("--vectors", str(RELEASE / "vectors"))
AUDIT_TABLES = HERE.parent / "runner" / "tests" / "audit_tables"

# On both releases these give passes, wrong rows, errors and unsupported cases.
PYLANCE_FILTERS = (
    "analyzer/bm25/",
    "ownership/stale-delta/",
    "query/found/",
    "query/scalar/bloomfilter/bool/",
    "recovery/table/json-bitmap/accessor-",
    "version/table/json-bitmap/unknown-target/",
)
# Of an audit's findings only these must keep their value, so that wording and remedies can improve.
AUDIT_VALUES = ("check", "rule", "severity")

Problems = Iterator[str]


class Refused(Exception):
    """A command ended with an exit code that it did not have in the release."""


def call(*arguments: str | Path, codes: tuple[int, ...] = (0,), cwd: Path | None = None) -> str:
    command = ["lance-conformance", *map(str, arguments)]
    finished = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if finished.returncode not in codes:
        shown = "\n".join((finished.stdout + finished.stderr).splitlines()[-20:])
        raise Refused(f"`{shlex.join(command)}` exited with {finished.returncode}:\n{shown}")
    return finished.stdout


def read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def written(*arguments: str | Path, codes: tuple[int, ...] = (0,), cwd: Path | None = None) -> Any:
    """What the command writes for `--json`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "written.json")
        call(*arguments, "--json", path, codes=codes, cwd=cwd)
        return read(path)


def python_adapter(script: str) -> str:
    return "exec:" + shlex.join([sys.executable, str(RELEASE / script)])


def losses(stored: Any, now: Any, where: str, values_of: tuple[str, ...] | None = None) -> Problems:
    """What `now` lacks of `stored`. New keys are no loss. With `values_of`, other keys need only keep their type."""
    if isinstance(stored, dict) and isinstance(now, dict):
        for key, value in stored.items():
            if key in now:
                yield from losses(value, now[key], f"{where}.{key}", values_of)
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(stored, list) and isinstance(now, list):
        if len(stored) != len(now):
            yield f"{where} had {len(stored)} items, and has {len(now)}"
        for position, (old, new) in enumerate(zip(stored, now)):
            yield from losses(old, new, f"{where}[{position}]", values_of)
    else:
        is_pinned = values_of is None or where.rpartition(".")[2] in values_of
        if type(stored) is not type(now) or (is_pinned and stored != now):
            yield f"{where} was {stored!r}, and is {now!r}"


def graded(adapter: str, *options: str, exactly: bool) -> Problems:
    """Holds a run to cases.tsv. With `exactly`, every case must pass and there must be no other."""
    rows = [line.split("\t") for line in (RELEASE / "cases.tsv").read_text(encoding="utf-8").splitlines()[1:]]
    only_interop = [case_id for case_id, _, command in rows if command == "interop"]
    results = {
        "run": written("run", "--adapter", adapter, *options, codes=(0, 1)),
        "interop": written("interop", "--writer", adapter, "--reader", adapter, *options, *only_interop, codes=(0, 1)),
    }
    found = {(command, case["id"]): case for command, result in results.items() for case in result["cases"]}
    for case_id, digest, command in rows:
        case = found.pop((command, case_id), None)
        if case is None:
            yield f"{adapter}: `{command}` no longer has {case_id}"
        elif case["digest"] != digest:
            yield f"{adapter}: the digest of {case_id} was {digest}, and is {case['digest']}"
        elif exactly and case["outcome"] != "pass":
            yield f"{adapter}: the outcome of {case_id} is {case['outcome']}"
    if exactly:
        yield from (f"{adapter}: the stored vectors did not have {case_id}" for _, case_id in found)


def cases() -> Problems:
    yield from graded("reference", exactly=False)


def vectors() -> Problems:
    for adapter in ("reference", "exec:released-adapter"):
        yield from graded(adapter, *VECTORS, exactly=True)


def adapters() -> Problems:
    for adapter, version in ((python_adapter("adapter.py"), "15.0.0"), ("pylance@13.0.0", "13.0.0")):
        baseline = RELEASE / "baselines" / f"{version}.json"
        result = written("run", "--adapter", adapter, *VECTORS, "--baseline", baseline, *PYLANCE_FILTERS)
        if result["implementation"]["version"] != version:
            yield f"{adapter} is not pylance {version}"
        seen = {case["outcome"] for case in result["cases"]}
        seen |= {problem["symptom"] for case in result["cases"] for problem in case.get("problems", [])}
        for missing in sorted({"pass", "unsupported", "wrong_answer", "panic"} - seen):
            yield f"pylance {version} matches its baseline, but no case ended in `{missing}`"
    call("doctor", "--adapter", python_adapter("example_adapter.py"))


def results() -> Problems:
    folder = RELEASE / "results"
    for path in sorted(set(folder.glob("*.json")) - set(folder.glob("audit-*.json"))):
        stored = read(path)
        if "shard" in stored:
            # `matrix` has always turned a lone shard into a partial run.
            del stored["shard"], stored["selection"]
            stored["partial"] = True
        yield from losses(stored, written("matrix", path), path.name)
    # The shards are of the same run as the whole.
    joined = written("matrix", folder / "shard-1.json", folder / "shard-2.json")
    yield from losses(read(folder / "pylance-15.json"), joined, "the joined shards")
    # They still compare, too: the reference passes what pylance 13 fails.
    call("matrix", folder / "reference.json", folder / "pylance-13.json", "--deny-regressions", codes=(1,))


def audits() -> Problems:
    for table in ("patched", "moved-cleaned"):
        path = RELEASE / "results" / f"audit-{table}.json"
        now = written("audit", "--no-verify", f"{table}.lance", codes=(0, 1), cwd=AUDIT_TABLES)
        now["findings"] = [finding for finding in now["findings"] if finding["evidence"] != "unchecked"]
        yield from losses(read(path), now, path.name, AUDIT_VALUES)


def commands() -> Problems:
    lines = [line.split() for line in (RELEASE / "commands.txt").read_text(encoding="utf-8").splitlines()[1:]]
    # An unknown command would be taken for a filter, so `help` is asked about it.
    attempts = [["help", command] for command in sorted({line[0] for line in lines} - {"-"})]
    # Arguments are parsed in order, so a last `--help` is reached only if the others are accepted, and nothing runs.
    attempts += [[*(line[1:] if line[0] == "-" else line), "--help"] for line in lines]
    for arguments in attempts:
        try:
            call(*arguments)
        except Refused as refusal:
            yield str(refusal)


def main(names: list[str]) -> int:
    checks = {check.__name__: check for check in (cases, vectors, adapters, results, audits, commands)}
    if set(names) - set(checks):
        print(f"usage: check.py [{' | '.join(checks)}]...", file=sys.stderr)
        return 2
    has_failed = False
    for name in names or checks:
        start = time.monotonic()
        problems: list[str] = []
        try:
            problems.extend(checks[name]())
        except Refused as refusal:
            problems.append(str(refusal))
        print(f"{'FAIL' if problems else 'ok':4}  {name} ({time.monotonic() - start:.0f} s)", flush=True)
        for problem in problems[:20]:
            print(f"      {problem}")
        if len(problems) > 20:
            print(f"      and {len(problems) - 20} more")
        has_failed |= bool(problems)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
