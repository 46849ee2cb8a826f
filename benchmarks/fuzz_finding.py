"""Which of the catalogued faults that give wrong rows or lose data the fuzzer finds again, and how soon.

It uses the `lance-conformance` on PATH, which should be a release build. A fault counts only if `fuzz` itself matches
a finding to it.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PROGRAM = "lance-conformance"


def written(folder: Path, *arguments: str) -> Any:
    """Exit code 1 only says that there are findings."""
    command = [PROGRAM, *arguments, "--json", "written.json"]
    if subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode not in (0, 1):
        raise SystemExit(f"`{' '.join(command)}` came to no verdict")
    return json.loads((folder / "written.json").read_text())


def result_of(release: str, seed: int, options: argparse.Namespace, work: Path) -> Any:
    builds = hashlib.sha256(Path(shutil.which(PROGRAM) or PROGRAM).read_bytes()).hexdigest()[:8]
    name = f"{builds}-{release}-seed-{seed}-{options.seconds}s"
    kept = work / f"{name}.json"
    if not kept.exists():
        folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=work))
        search = ["fuzz", "--adapter", release, f"--seed={seed}", f"--seconds={options.seconds}", "--out", "found"]
        result = written(folder, *search)
        if result["stopped"] or not all(finding["compared"] for finding in result["findings"]):
            raise SystemExit(f"{name}: the run stopped early, or not all findings were compared with the catalogue")
        (folder / "result.json").write_text(json.dumps(result))
        (folder / "result.json").replace(kept)
    return json.loads(kept.read_text())


def first_seen(result: Any) -> dict[str, float]:
    latest_first = sorted(result["findings"], key=lambda finding: -finding["seconds"])
    return {finding["fault"]: finding["seconds"] for finding in latest_first}


def report(options: argparse.Namespace, work: Path) -> None:
    harmful = [fault for fault in written(work, "faults")["faults"] if fault["kind"] in ("wrong-rows", "lost-data")]
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for release in options.releases:
        wanted = [fault["id"] for fault in harmful if release.removeprefix("pylance@") in fault["releases"]]
        results = [result_of(release, seed, options, work) for seed in seeds]
        runs = [first_seen(result) for result in results]
        counts = [len(set(wanted) & set(found)) for found in runs]
        print(f"{release}: the median run finds {statistics.median(counts):g} of {len(wanted)}; by seed: {counts}")
        waits = [found[fault] for found in runs for fault in wanted if fault in found]
        named = [finding["fault"] for result in results for finding in result["findings"]]
        print(f"  half of those within {statistics.median(waits or [0]):.0f} s")
        print(f"  histories: {[result['histories'] for result in results]}")
        print(f"  {named.count(None)} of {len(named)} findings are called new")
        for fault in wanted:
            times = (f"{found[fault]:5.0f} s" if fault in found else "      -" for found in runs)
            print(f"  {fault:36}", *times, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*", default=["pylance@8.0.1", "pylance@13.0.0", "pylance@15.0.0"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=1001, help="tune on others than the default")
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--keep", type=Path, help="a folder for the findings; runs that it has are not repeated")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.keep or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        report(options, work)


if __name__ == "__main__":
    main()
