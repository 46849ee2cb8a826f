"""Checks the faults of the newest releases that lose data, give wrong rows or raise.

Each must show in a script that uses only the engine, and its workaround must be tried by a case that passes.
"""

import itertools
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tomllib
from suite import IS_BROKEN, PROJECT, cases, expect, outcomes, output, python_of

PYLANCE, LANCEDB = "pylance@15.0.0", "lancedb@0.42.1"
# These need a table that this release wrote.
OLD_WRITERS = {
    "old-label-list-trusted": "pylance@3.0.2",
    "old-rq-bits-refused": "pylance@4.0.0",
    "other-stemmer": "pylance@10.0.0",
}
# A fault that varies may hide in one run.
TRIES = 8
Fault = dict[str, Any]


def serious_faults() -> dict[str, Fault]:
    faults = {file.stem: tomllib.loads(file.read_text()) for file in sorted((PROJECT / "faults").glob("*.toml"))}
    serious = {name: it for name, it in faults.items() if it["kind"] in ("lost-data", "wrong-rows", "error")}
    return {name: it for name, it in serious.items() if release_of(it) in it["measured"]["releases"]}


def release_of(fault: Fault) -> str:
    return LANCEDB if fault.get("engine") == "lancedb" else PYLANCE


def is_shown_by_a_script(fault: Fault, table_cases: set[str]) -> bool:
    release = release_of(fault)
    engine = release.partition("@")[0]
    showing = [
        case
        for case, ways in fault["measured"]["cases"].items()
        if case in table_cases and any(re.fullmatch(rf"{engine}@.*\.\.", run) for runs in ways.values() for run in runs)
    ]
    scripts = filter(
        None, (output("export", case, "--engine", engine, codes=(0, 2)) for case in sorted(showing, key=len))
    )
    for script in itertools.islice(itertools.cycle(scripts), TRIES):
        with tempfile.TemporaryDirectory() as folder:
            ran = subprocess.run(
                [python_of(release), "-"],
                input=script,
                capture_output=True,
                text=True,
                env={"TMPDIR": folder},
                timeout=300,
            )
        # A script that only gives up prints no traceback.
        if ran.returncode and "Traceback" in ran.stderr and not IS_BROKEN.search(ran.stderr):
            return True
    return False


def main() -> None:
    faults = serious_faults()
    table_cases = {case["id"] for case in cases() if "steps" in case}
    ran = {release: outcomes("run", "--adapter", release, "query/workaround/") for release in (PYLANCE, LANCEDB)}
    untried = []
    for name, fault in faults.items():
        prefix = f"query/workaround/{name}"
        found = ran[release_of(fault)]
        if name in OLD_WRITERS:
            found = outcomes("interop", "--writer", OLD_WRITERS[name], "--reader", PYLANCE, prefix)
        own = {outcome for case, outcome in found.items() if f"{case}/".startswith(f"{prefix}/")}
        untried += [name] * (own != {"pass"})
    expect(f"the workarounds of {len(faults)} faults pass", untried, [])
    alone = [name for name in faults if name not in OLD_WRITERS]
    with ThreadPoolExecutor(2) as pool:
        shown = pool.map(lambda name: is_shown_by_a_script(faults[name], table_cases), alone)
    expect(f"{len(alone)} of them show in a script", [name for name, it in zip(alone, shown) if not it], [])


if __name__ == "__main__":
    main()
