"""`python adapters/lance-rs/grade.py CHECKOUT [OPTION...]` grades the Rust crates of a checkout of Lance.

It builds this adapter against them under `target/checkout`, and passes the options to `lance-conformance run`.
"""

from __future__ import annotations

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE / "target/checkout"


def quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def manifest_for(checkout: Path) -> str:
    """The adapter's own, with paths in place of the pinned releases."""
    text = (HERE / "Cargo.toml").read_text(encoding="utf-8")
    pin = r'(?m)^(lance[\w-]*) = \{ version = "=[^"]+"'
    text = re.sub(pin, lambda it: f"{it[1]} = {{ path = {quoted(checkout / 'rust' / it[1])}", text)
    text = text.replace('"../../spec"', quoted(HERE.parent.parent / "spec"))
    text = text.replace("[package]", f"[package]\nbuild = {quoted(HERE / 'build.rs')}")
    return text + f'\n[[bin]]\nname = "lance-rs-adapter"\npath = {quoted(HERE / "src/main.rs")}\n'


def main(checkout: Path, options: list[str]) -> int:
    if not (checkout / "rust/lance/Cargo.toml").is_file():
        print(f"{checkout} is no checkout of Lance: it has no rust/lance/Cargo.toml", file=sys.stderr)
        return 2
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / "Cargo.toml").write_text(manifest_for(checkout), encoding="utf-8")
    # So that Lance gets the dependencies that it is tested with.
    shutil.copy(checkout / "Cargo.lock", WORK)
    build = ["cargo", "build", "--manifest-path", str(WORK / "Cargo.toml"), "--target-dir", str(WORK / "target")]
    # The checkout may name its toolchain.
    if subprocess.run(build, cwd=checkout, check=False).returncode:
        return 2
    installed = shutil.which("lance-conformance")
    own = ["cargo", "run", "--manifest-path", str(HERE.parent.parent / "runner/Cargo.toml"), "--"]
    adapter = "exec:" + shlex.quote(str(WORK / "target/debug/lance-rs-adapter"))
    patience = [] if any(option.startswith("--timeout") for option in options) else ["--timeout", "60"]
    command = [*([installed] if installed else own), "run", "--adapter", adapter, *patience, *options]
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]) if len(sys.argv) > 1 else __doc__)
