"""Runs the commands in the `sh` blocks of the README and of each guide, with the `lance-conformance` on PATH.

`# exits N` after a command gives its exit code. A `text` block straight after an `sh` block shows some of its output,
with `...` for what is left out. Each page has a folder of its own, in which the project's folders are links.

`manual.py install` tries the README's way to install from git. `manual.py PAGE...` takes only those pages.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import installed
from suite import PROJECT

# CI has a step for the first, and `format_change.py` follows the second.
SKIPPED_COMMAND, SKIPPED_PAGE = "cargo test", "format-change.md"
# The crates that the dev profile optimizes for the tests' sake. In a copy that costs more time than it saves.
UNOPTIMIZED = ("conformance-spec", "engines", "harness", "reference-impl")
# The install is the same, but much quicker with no optimization, and with the libraries of the dev profile.
BUILD = {
    "CARGO_TARGET_DIR": str(PROJECT / "target/install"),
    "MATURIN_PEP517_ARGS": " ".join(
        ["--profile dev", *(f"--config profile.dev.package.{crate}.opt-level=0" for crate in UNOPTIMIZED)]
    ),
}


def reuse_libraries(target: Path) -> None:
    """Starts the build of a copy from the libraries that the project has built."""
    built, own = PROJECT / "target/debug", target / "debug"
    if (built / "deps").is_dir() and not own.exists():
        for folder in (".fingerprint", "build"):
            shutil.copytree(built / folder, own / folder)
        shutil.copytree(built / "deps", own / "deps", ignore=lambda _, names: [n for n in names if "." not in n])


def run(command: str, folder: Path, variables: dict[str, str]) -> str:
    print(f"$ {command}", flush=True)
    finished = subprocess.run(
        ["bash", "-c", command], cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True
    )
    stated, output = re.search(r"# exits (\d)", command), finished.stdout + finished.stderr
    if finished.returncode != (int(stated[1]) if stated else 0):
        raise SystemExit(f"exit code {finished.returncode}:\n{output}")
    return output


def expect_lines(shown: str, output: str) -> None:
    """Each line that is shown must be in the output, in the same order. The width of a gap may differ."""
    rest = (" ".join(line.split()) for line in output.splitlines())
    for line in (" ".join(line.split()) for line in shown.splitlines()):
        pattern = ".*".join(map(re.escape, line.split("...")))
        if line not in ("", "...") and not any(re.fullmatch(pattern, printed) for printed in rest):
            raise SystemExit(f"the page shows `{line}`, but the output is:\n{output}")


def follow(page: Path) -> None:
    blocks = re.findall(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", page.read_text(), re.DOTALL)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("adapters", "docs", "spec"):
            Path(scratch, name).symlink_to(PROJECT / name)
        for block, shown in blocks:
            commands = [line for line in block.splitlines() if not line.startswith(SKIPPED_COMMAND)]
            outputs = (run(it, PROJECT if it.startswith("cargo") else Path(scratch), {}) for it in commands)
            expect_lines(shown, "".join(outputs))


def main(arguments: list[str]) -> None:
    if arguments == ["install"]:
        reuse_libraries(Path(BUILD["CARGO_TARGET_DIR"]))
        os.environ.update(BUILD)
        return installed.main(f"git+{PROJECT.as_uri()}")
    pages = [*map(Path, arguments)] or [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"), reverse=True)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(follow, [page for page in pages if page.name != SKIPPED_PAGE]))


if __name__ == "__main__":
    main(sys.argv[1:])
