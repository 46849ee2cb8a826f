"""`python -m lance_conformance.ray ARGUMENTS` is `lance-conformance audit ARGUMENTS`, spread over a Ray cluster.

It joins the cluster of RAY_ADDRESS, or the one that runs on this machine. Each node needs this package, and its own
way to the tables.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ray

from . import find_program

RETRIES = 3


class Failed(Exception):
    """Has the reason, and the report that a table's last unit has left, if any."""


def audit(*arguments: str | Path) -> list[str | Path]:
    return [find_program(), "audit", *arguments]


def do_unit(number: int, arguments: list[str], start: str, files: dict[str, bytes], needs: dict[int, bytes]) -> bytes:
    """`start` is the folder from which paths start, where this node has it."""
    threads = str(max(1, int(ray.get_runtime_context().get_assigned_resources()["CPU"])))
    variables = dict.fromkeys(["RAYON_NUM_THREADS", "LANCE_CPU_THREADS"], threads) | dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (files | {f"{need}.json": result for need, result in needs.items()}).items():
            Path(folder, name).write_bytes(content)
        queries = [f"--queries={Path(folder, 'queries')}"] if "queries" in files else []
        result = Path(folder, f"{number}.json")
        command, start_in = audit("--unit", result, *queries, *arguments), start if os.path.isdir(start) else None
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=variables, cwd=start_in, check=False)
        if done.returncode:
            why = done.stderr.strip() or f"the program ended with {done.returncode}"
            raise Failed(why, result.read_bytes() if result.exists() else None)
        return result.read_bytes()


def do_all(folder: Path, arguments: list[str], files: dict[str, bytes], cores: int) -> None:
    """Leaves in the folder the result of each unit that Ray could finish."""
    units, task = json.loads(files["units.json"])["units"], ray.remote(do_unit)
    task = task.options(num_cpus=cores, max_retries=RETRIES, retry_exceptions=True)
    shared, results = ray.put(files), dict[int, bytes]()
    waiting, running, ended = dict(enumerate(units)), dict[object, int](), set[int]()
    while waiting or running:
        for number in [number for number, unit in waiting.items() if ended.issuperset(unit["needs"])]:
            needs = {need: results.pop(need) for need in waiting.pop(number)["needs"] if need in results}
            running[task.remote(number, arguments, os.getcwd(), shared, needs)] = number
        [finished], _ = ray.wait(list(running))
        ended.add(number := running.pop(finished))
        try:
            results[number] = ray.get(finished)
            Path(folder, f"{number}.json").write_bytes(results[number])
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", error)
            why, report = cause.args if isinstance(cause, Failed) else (cause, None)
            print(f"unit {number} is lost: {why}", file=sys.stderr)
            if report:
                Path(folder, f"{number}.json").write_bytes(report)
        print(f"{len(ended)} of {len(units)} units", file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser("python -m lance_conformance.ray", description=__doc__, allow_abbrev=False)
    parser.add_argument("--cores", type=int, default=1, help="for each unit [default: 1]")
    parser.add_argument("--queries", type=Path, help="as for audit; the file is sent to the nodes")
    own, arguments = parser.parse_known_args()
    here = [*([f"--queries={own.queries}"] if own.queries else []), *arguments]
    with tempfile.TemporaryDirectory() as folder:
        if code := subprocess.run(
            audit("--list-units", folder, *here), stdout=subprocess.DEVNULL, check=False
        ).returncode:
            return code
        try:
            ray.init(os.environ.get("RAY_ADDRESS", "auto"), logging_level="ERROR")
        except ConnectionError as error:
            parser.exit(2, f"error: {error}\n")
        files = {"units.json": Path(folder, "units.json").read_bytes()}
        do_all(
            Path(folder), arguments, files | ({"queries": own.queries.read_bytes()} if own.queries else {}), own.cores
        )
        return subprocess.run(audit("--join", folder, *here), check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
