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


def result(*arguments: str) -> dict[str, Any]:
    """What a command writes for `--json`."""
    with tempfile.TemporaryDirectory() as folder:
        output(*arguments, "--json", f"{folder}/result.json", codes=(0, 1))
        return dict(json.loads(Path(folder, "result.json").read_text()))


def outcomes(*arguments: str) -> dict[str, str]:
    """The outcome of each case of a `run` or `interop`."""
    return {case["id"]: case["outcome"] for case in result(*arguments)["cases"]}


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"{what}: expected {wanted}, found {found}")
    print(f"ok: {what}")
