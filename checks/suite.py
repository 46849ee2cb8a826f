"""What the checks and benchmarks share. They use the `lance-conformance` on PATH."""

import fcntl
import functools
import json
import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
# Chooses the samples. CI takes it from the commit.
TURN = int(os.environ.get("TURN", 0))
# What an exported script says if the fault is its own.
IS_BROKEN = re.compile(
    r"^(Name|Syntax|Key|Type|Attribute|Import|ModuleNotFound|Index)Error(?!.*index column)", re.MULTILINE
)
SET_INTERFACE_FLAGS, INTERFACE_IS_UP = 0x8914, 1
Case = dict[str, Any]


def run(arguments: tuple[str, ...], codes: tuple[int, ...]) -> subprocess.CompletedProcess[str]:
    finished = subprocess.run(["lance-conformance", *arguments], capture_output=True, text=True, check=False)
    if finished.returncode not in codes:
        raise SystemExit(f"{arguments} exited with {finished.returncode}:\n{finished.stdout}{finished.stderr}")
    return finished


def output(*arguments: str, codes: tuple[int, ...] = (0,)) -> str:
    return run(arguments, codes).stdout


@functools.cache
def python_of(release: str) -> Path:
    """Installs a release such as `pylance@13.0.0`, by running a case on it."""
    output("run", "--adapter", release, "ownership/stale-delta/btree/after-delta", codes=(0, 1, 2))
    cache = os.environ.get("LANCE_CONFORMANCE_CACHE", Path.home() / ".cache/lance-conformance")
    return Path(cache, release.replace("@", "-"), "bin/python")


def on_loopback_alone(*releases: str) -> None:
    """Starts this script again in a network namespace of its own, after it has installed these releases."""
    if os.environ.get("HAS_OWN_NETWORK") != "1":
        for release in releases:
            python_of(release)
        command = ["unshare", "--net", "--map-root-user", sys.executable, *sys.argv]
        os.execvpe(command[0], command, os.environ | {"HAS_OWN_NETWORK": "1"})
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", INTERFACE_IS_UP))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]


def cases(*filters: str) -> list[Case]:
    return [json.loads(line) for line in output("list", "--full", *filters).splitlines()]


def coded_result(*arguments: str) -> tuple[int, dict[str, Any]]:
    """A command's exit code, and what it writes for `--json`."""
    with tempfile.TemporaryDirectory() as folder:
        code = run((*arguments, "--json", f"{folder}/result.json"), (0, 1)).returncode
        return code, json.loads(Path(folder, "result.json").read_text())


def result(*arguments: str) -> dict[str, Any]:
    return coded_result(*arguments)[1]


def outcomes(*arguments: str) -> dict[str, str]:
    """The outcome of each case of a `run` or `interop`."""
    return {case["id"]: case["outcome"] for case in result(*arguments)["cases"]}


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"{what}: expected {wanted}, found {found}")
    print(f"ok: {what}")
