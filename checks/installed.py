"""Installs the suite into a new environment, and uses it outside the checkout. It runs on any platform.

Its argument is a folder with one wheel, or else what pip takes, such as `git+file:///...`.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CASE = "ownership/stale-delta/btree/after-delta"
# Each with its exit code.
COMMANDS = [
    ("details/ recovery/ version/", 0),
    (f"--adapter pylance@15.0.0 {CASE}", 0),
    (f"freeze {CASE} --adapter pylance@13.0.0 --out stale.lance", 0),
    ("audit stale.lance --script repair.py --html audit.html", 1),
    ("audit stale.lance --reader 15.0.0", 0),
]


def main(source: str) -> None:
    wheels = [str(it.absolute()) for it in Path(source).glob("*.whl")] if os.path.isdir(source) else []
    with tempfile.TemporaryDirectory() as folder:
        scripts = Path(folder, "venv", "Scripts" if os.name == "nt" else "bin")
        subprocess.run([sys.executable, "-m", "venv", scripts.parent], check=True)
        subprocess.run([scripts / "python", "-m", "pip", "install", "--quiet", *(wheels or [source])], check=True)
        subprocess.run([scripts / "python", "-c", "import lance_conformance"], check=True, cwd=folder)
        for arguments, wanted in COMMANDS:
            command = [str(scripts / "lance-conformance"), *arguments.split()]
            done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)
            if done.returncode != wanted:
                raise SystemExit(f"`{arguments}` exited with {done.returncode}:\n{done.stdout}{done.stderr}")
            print(f"ok: {arguments}")


if __name__ == "__main__":
    main(sys.argv[1])
