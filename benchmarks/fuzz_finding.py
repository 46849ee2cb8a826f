"""Which of the catalogued faults that give wrong rows or lose data the fuzzer finds again, and how soon.

It uses the `lance-conformance` on PATH, which should be a release build. A fault counts only if `fuzz` itself matches
a finding to it.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any


def written(*arguments: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        command = ["lance-conformance", *arguments, "--json", "result.json"]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False)
        return json.loads(Path(folder, "result.json").read_text())


def first_seen(release: str, seed: int, seconds: int) -> dict[str, float]:
    run = written("fuzz", "--adapter", release, "--seed", str(seed), "--seconds", str(seconds), "--out", "found")
    latest_first = sorted(run["findings"], key=lambda finding: -finding["seconds"])
    return {finding["fault"]: finding["seconds"] for finding in latest_first}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*", default=["pylance@8.0.1", "pylance@13.0.0", "pylance@15.0.0"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    harmful = [fault for fault in written("faults")["faults"] if fault["kind"] in ("wrong-rows", "lost-data")]
    for release in options.releases:
        wanted = [fault["id"] for fault in harmful if release.removeprefix("pylance@") in fault["releases"]]
        runs = [first_seen(release, seed, options.seconds) for seed in range(1, options.seeds + 1)]
        median = statistics.median(len(set(wanted) & set(run)) for run in runs)
        print(f"{release}: the median run finds {median:g} of {len(wanted)}")
        for fault in wanted:
            print(f"  {fault:36}", *(f"{run[fault]:5.0f} s" if fault in run else "      -" for run in runs), flush=True)


if __name__ == "__main__":
    main()
