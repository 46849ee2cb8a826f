"""What the checks and benchmarks share. They use the `lance-conformance` on PATH."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
Case = dict[str, Any]


def output(*arguments: str, codes: tuple[int, ...] = (0,)) -> str:
    finished = subprocess.run(["lance-conformance", *arguments], capture_output=True, text=True, check=False)
    if finished.returncode not in codes:
        raise SystemExit(f"{arguments} exited with {finished.returncode}:\n{finished.stdout}{finished.stderr}")
    return finished.stdout


def cases(*filters: str) -> list[Case]:
    return [json.loads(line) for line in output("list", "--full", *filters).splitlines()]


def outcomes(*arguments: str) -> dict[str, str]:
    """The outcome of each case of a `run` or `interop`."""
    with tempfile.TemporaryDirectory() as folder:
        output(*arguments, "--json", f"{folder}/result.json", codes=(0, 1))
        return {case["id"]: case["outcome"] for case in json.loads(Path(folder, "result.json").read_text())["cases"]}
