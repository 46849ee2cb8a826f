"""Follows `docs/format-change.md` in a copy of the project: makes its edits, and runs its commands."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from manual import UNOPTIMIZED, expect_lines, reuse_libraries, run
from suite import PROJECT

# The edited reference must not take the place of the project's own build.
BUILD = {"CARGO_TARGET_DIR": str(PROJECT / "target/format-change"), "CARGO_PROFILE_DEV_DEBUG": "0"}
AUTHOR = ["-c", "user.name=CI", "-c", "user.email=ci@example.invalid", "-c", "commit.gpgsign=false"]


def is_large_grid(name: str) -> bool:
    """The change touches none of these, and `regen` would spend minutes on them."""
    is_in_area = re.fullmatch(r"vectors/(commit|time|search|schema|ownership)/.*\.json", name)
    return bool(is_in_area) and '"call"' not in (PROJECT / name).read_text()


def copy_project(copy: Path) -> None:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=PROJECT, text=True).split("\0"):
        if (PROJECT / name).is_file() and not is_large_grid(name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, copy / name)
    manifest = copy / "Cargo.toml"
    manifest.write_text(re.sub(rf"(?m)^({'|'.join(UNOPTIMIZED)})\.opt-level.*", "", manifest.read_text()))
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-q", "-m", "Before the change"]):
        subprocess.run(["git", *AUTHOR, *arguments], cwd=copy, check=True)


def edit(copy: Path, diff: str) -> None:
    heading, *lines = diff.splitlines(keepends=True)
    file = copy / heading.removeprefix("---").strip()
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    file.touch()
    if file.read_text().count(old) != 1:
        raise SystemExit(f"{heading.strip()} does not have these lines once:\n{old}")
    file.write_text(file.read_text().replace(old, new))


def main() -> None:
    page = (PROJECT / "docs/format-change.md").read_text()
    blocks = re.findall(r"```(diff|sh)\n(.*?)```(?:\n\n```text\n(.*?)```)?", page, re.DOTALL)
    if {kind for kind, _, _ in blocks} != {"diff", "sh"}:
        raise SystemExit("the page needs edits and commands")
    reuse_libraries(Path(BUILD["CARGO_TARGET_DIR"]))
    with tempfile.TemporaryDirectory() as scratch:
        copy_project(Path(scratch))
        for kind, block, shown in blocks:
            if kind == "diff":
                edit(Path(scratch), block)
            else:
                expect_lines(shown, "".join(run(command, Path(scratch), BUILD) for command in block.splitlines()))


if __name__ == "__main__":
    main()
