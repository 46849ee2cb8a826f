"""Runs the commands in the README's `sh` blocks, in order. `# exits N` after a command gives its exit code.

Those that need a checkout run in this one. The others run in an empty folder, and use what the README installs.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from suite import PROJECT

# The test command has its own step in CI.
SKIPPED = ("cargo test",)


def main() -> None:
    blocks = re.findall(r"```sh\n(.*?)```", (PROJECT / "README.md").read_text(), re.DOTALL)
    commands = [line for block in blocks for line in block.splitlines() if not line.startswith(SKIPPED)]
    with tempfile.TemporaryDirectory() as scratch:
        folder, cargo_root, environment = (Path(scratch, name) for name in ("work", "cargo", "venv"))
        folder.mkdir()
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        # The install is the same, but with no optimization it takes a fifth of the time.
        build = {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0", "CARGO_TARGET_DIR": str(PROJECT / "target/install")}
        path = os.pathsep.join([str(environment / "bin"), os.environ["PATH"]])
        variables = {**os.environ, "PATH": path, "REPO": PROJECT.as_uri(), "CARGO_INSTALL_ROOT": str(cargo_root)}

        def run(command: str) -> None:
            print(f"$ {command}", flush=True)
            in_checkout = command.startswith("cargo run")
            place, extra = (PROJECT, {}) if in_checkout else (folder, build)
            finished = subprocess.run(
                ["bash", "-c", command], cwd=place, env={**variables, **extra}, capture_output=True, text=True
            )
            stated = re.search(r"# exits (\d)", command)
            if finished.returncode != (int(stated[1]) if stated else 0):
                raise SystemExit(f"exit code {finished.returncode}:\n{finished.stdout}{finished.stderr}")

        for command in commands:
            run(command)
        for program in (cargo_root / "bin/lance-conformance", environment / "bin/lance-conformance"):
            run(f"'{program}' details/")
            run(f"'{program}' --adapter pylance@15.0.0 ownership/stale-delta/")
            run(f"'{program}' audit events.lance  # exits 1")


if __name__ == "__main__":
    main()
