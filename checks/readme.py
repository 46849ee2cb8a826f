"""Runs the commands in the `sh` blocks of the README and of the tutorial, in order.

`# exits N` after a command gives its exit code. A `text` block straight after an `sh` block shows some of its output,
with `...` for what is left out.

Commands that need a checkout run in this one. The others run in an empty folder, and use what the README installs.
`readme.py all` also runs `cargo install`, which compiles the program once more.
`readme.py tutorial` runs only the tutorial, with the `lance-conformance` on PATH.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import suite
from suite import PROJECT

# The test command has its own step in CI.
SKIPPED = ("cargo test",) if sys.argv[1:] == ["all"] else ("cargo test", "cargo install")
TUTORIAL = PROJECT / "docs/tutorial.md"
# The crates that the dev profile optimizes for the tests' sake. In a copy that costs more time than it saves.
UNOPTIMIZED = ("audit", "conformance-spec", "engines", "fuzz", "harness", "reference-impl")
# The install is the same, but much quicker with no optimization, and with the libraries of the dev profile.
BUILD = {
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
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


def follow(page: Path, folder: Path, variables: dict[str, str]) -> None:
    blocks = re.findall(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", page.read_text(), re.DOTALL)
    if not blocks:
        raise SystemExit(f"{page} has no commands")
    folder.mkdir()

    def run_in_its_place(command: str) -> str:
        needs_checkout = command.startswith("cargo run")
        return run(command, PROJECT, variables) if needs_checkout else run(command, folder, {**variables, **BUILD})

    for block, shown in blocks:
        commands = [line for line in block.splitlines() if not line.startswith(SKIPPED)]
        expect_lines(shown, "".join(map(run_in_its_place, commands)))


def check_readme(scratch: Path) -> dict[str, str]:
    """Returns the variables under which a command uses what the README installed."""
    folder, cargo_root, environment = (scratch / name for name in ("work", "cargo", "venv"))
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    path = os.pathsep.join([str(environment / "bin"), os.environ["PATH"]])
    database = scratch / "db"
    case = "analyzer/inverted/word-finds-its-row"
    suite.output("freeze", case, "--adapter", "lancedb@0.30.2", "--out", str(database / "docs.lance"))
    variables = {"PATH": path, "DB": str(database), "REPO": PROJECT.as_uri(), "CARGO_INSTALL_ROOT": str(cargo_root)}
    reuse_libraries(Path(BUILD["CARGO_TARGET_DIR"]))
    follow(PROJECT / "README.md", folder, variables)
    roots = [environment] if "cargo install" in SKIPPED else [environment, cargo_root]
    for program in (root / "bin/lance-conformance" for root in roots):
        for arguments in (
            "details/",
            "--adapter pylance@15.0.0 ownership/stale-delta/",
            "audit events.lance  # exits 1",
        ):
            run(f"'{program}' {arguments}", folder, variables)
    return variables


def main() -> None:
    if sys.argv[1:] not in ([], ["all"], ["tutorial"]):
        raise SystemExit("expected no argument, `all` or `tutorial`")
    with tempfile.TemporaryDirectory() as scratch:
        variables = {} if sys.argv[1:] == ["tutorial"] else check_readme(Path(scratch))
        follow(TUTORIAL, Path(scratch, "tutorial"), variables)


if __name__ == "__main__":
    main()
