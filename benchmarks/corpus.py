"""Times the whole corpus: on the reference, and on pylance against a serial script that makes the same Lance calls.

Run it with a Python that has pylance, and a release build of `lance-conformance` on PATH.
"""

import contextlib
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ADAPTER_FOLDER = Path(__file__).resolve().parent.parent / "adapters/python"


def seconds(*command: str) -> float:
    start = time.perf_counter()
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode not in (0, 1) or "Traceback" in finished.stderr:
        raise SystemExit(finished.stderr)
    return time.perf_counter() - start


def replay(requests: Path) -> None:
    """The bare script. It has no runner, no pipes and no comparison, and leaves out the steps that plant metadata."""
    sys.path.insert(0, str(ADAPTER_FOLDER))
    engine = importlib.import_module("lance_adapter.pylance").Engine()
    for line in requests.read_text().splitlines()[1:]:
        request = json.loads(line)
        _, table = request.pop("seq"), request.pop("table")
        with contextlib.suppress(BaseException):  # Some cases make Lance raise or panic.
            engine.handle(table, request)
        if request["op"] == "close":
            shutil.rmtree(table, ignore_errors=True)
            shutil.rmtree(f"{table}.clones", ignore_errors=True)


def main() -> None:
    ids = [line.split()[0] for line in subprocess.check_output(["lance-conformance", "list"], text=True).splitlines()]
    cases, areas = len(ids), sorted({case.split("/")[0] + "/" for case in ids})
    median = sorted(seconds("lance-conformance") for _ in range(5))[2]
    print(f"reference: {cases} cases in {median:.2f} s, {cases / median:.0f} a second (median of 5)")

    # Both write where the runner would by itself.
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/dev/shm")) as folder:
        os.environ["TMPDIR"] = folder
        runner = seconds("lance-conformance", "--adapter", f"pylance:{sys.executable}", "--jobs", "2")
        requests = Path(folder, "requests.jsonl")
        requests.write_bytes(
            subprocess.check_output(
                ["lance-conformance", "requests", *areas, "--tables", folder], stderr=subprocess.DEVNULL
            )
        )
        bare = seconds(sys.executable, __file__, str(requests))
    print(f"pylance: {runner:.1f} s with two workers, {bare:.1f} s in the bare script, a ratio of {runner / bare:.2f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        replay(Path(sys.argv[1]))
    else:
        main()
