"""Mends what `lance-conformance` has found. Read the steps at the end, then run it with your engine's Python.

A step runs only under the release that it names, and only if its finding still applies. So it can be run twice,
and before and after an upgrade. It deletes no data. It exits with 0 if nothing is left to do, and otherwise with 1.
"""

from __future__ import annotations

import functools
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

# These three are set above the steps.
PROGRAM = ""
OPTIONS: list[str] = []
READERS: list[list[str]] = []
OF_A_BROKEN_VERSION = ("does-not-open", "missing-data", "data-not-checked", "repeated-fragment", "unknown-feature")

left: list[str] = []


def not_mended(why: str) -> None:
    left.append(why)
    print(f"not mended: {why}", flush=True)


def installed(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "none"


def ask(*arguments: str) -> dict[str, Any]:
    """What the program says now. None of its commands changes a table."""
    program = shutil.which(PROGRAM) or shutil.which("lance-conformance")
    if program is None:
        raise RuntimeError("lance-conformance is not on PATH")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        done = subprocess.run(
            [program, *arguments, "--json", report], capture_output=True, encoding="utf-8", check=False
        )
        if done.returncode not in (0, 1):
            raise RuntimeError(done.stderr.strip())
        said: dict[str, Any] = json.loads(report.read_bytes())
    return said


def findings(table: str, version: int) -> list[dict[str, Any]]:
    named = [f"{engine}:{sys.executable}" if installed(engine) == own else name for engine, own, name in READERS]
    report = ask("audit", table, f"--version={version}", "--no-history", *OPTIONS, *(f"--reader={it}" for it in named))
    return [finding for finding in report["findings"] if finding["severity"] != "note"]


@functools.cache
def before_this_run(table: str, audited: int) -> list[dict[str, Any]] | None:
    """None if the table is still at the version that was audited."""
    version = ask("inspect", table)["version"]
    return None if version == audited else findings(table, version)


def step(
    what: str, needs: list[str], table: str, index: str, audited: int, remedy: str | None, advice: str | None
) -> Callable[..., None]:
    """`remedy` is what the audit advised. With none, the step builds again what an earlier one has dropped."""

    def run(call: Callable[[], None]) -> None:
        package, release = needs
        try:
            if remedy is None:
                is_due = all(it["name"] != index for it in ask("inspect", table)["indexes"])
            else:
                now = before_this_run(table, audited)
                mendable = [it for it in now or [] if it["index"] == index and "remedy_may_not_help" not in it]
                is_due = now is None or any(it["remedy"].startswith(remedy) for it in mendable)
                if not is_due and any(it["index"] in (index, None) and it["severity"] == "error" for it in now or []):
                    return not_mended(f"the finding has changed, so audit again before you {what}")
            if not is_due:
                print(f"no need to {what}", flush=True)
            elif not f"{installed(package)}.".startswith(f"{release}."):
                not_mended(f"to {what} takes {package} {release}, and this Python has {installed(package)}")
            else:
                print(f"going to {what}" + (f" (advice: {advice})" if advice else ""), flush=True)
                call()
        except Exception as error:  # The other tables can still be mended.
            not_mended(f"could not {what}: {error}")

    return run


def set_aside(table: str, folder: str, names: list[str], back_to: int, lost: str) -> None:
    """Moves empty manifests to the table's folder `_set_aside`, once the version before them has proved whole."""
    from pyarrow import fs

    try:
        if "AWS_ENDPOINT" in os.environ:
            os.environ["AWS_ENDPOINT_URL"] = os.environ["AWS_ENDPOINT"]
        files, root = fs.FileSystem.from_uri(folder) if "://" in folder else (fs.LocalFileSystem(), folder)
        empty = [name for name in names if files.get_file_info(f"{root}/_versions/{name}").size == 0]
        if not empty:
            print(f"no need to move a manifest of {table}", flush=True)
        elif flaws := [it["message"] for it in findings(table, back_to) if it["check"] in OF_A_BROKEN_VERSION]:
            not_mended(f"version {back_to} of {table} is not whole either: {flaws[0]}")
        else:
            files.create_dir(f"{root}/_set_aside")
            # The hint names the newest version, so it goes first.
            for name in ["latest_version_hint.json", *empty]:
                if files.get_file_info(f"{root}/_versions/{name}").is_file:
                    files.move(f"{root}/_versions/{name}", f"{root}/_set_aside/{name}")
            print(f"{table} is back at version {back_to}, which is whole. It has lost {lost}.", flush=True)
    except Exception as error:
        not_mended(f"could not move the empty manifest of {table}: {error}")


# The steps.

print(f"{len(left)} left to do." if left else "Nothing is left to do. Audit the tables again.", flush=True)
# Some releases of LanceDB abort while Python shuts down.
os._exit(1 if left else 0)
