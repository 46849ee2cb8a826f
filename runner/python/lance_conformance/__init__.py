"""The test cases of `lance-conformance` as tests of pytest."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

# The test of all that belongs to no single case, such as a baseline's entry for a case that is gone.
WHOLE_RUN = "whole-run"
# More would not fit the command line of Windows.
MOST_NAMED = 300
RED = ("failure", "error")


def find_program() -> str:
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    return shutil.which("lance-conformance", path=folders) or "lance-conformance"


def tests(*options: str | os.PathLike[str], only: str | tuple[str, ...] = ()) -> Callable[..., None]:
    """One test for each case whose id starts with one of `only`. `options` are those of `lance-conformance run`."""
    import pytest  # Only its users have it.

    program = find_program()
    words = [os.fspath(option) for option in options]
    vectors = [it for before, it in zip(["", *words], words) if "--vectors" in (before, it.split("=")[0])]
    starts = [only] if isinstance(only, str) else [*only]
    listed = subprocess.run([program, "list", *vectors, *starts], capture_output=True, encoding="utf-8", check=False)
    if listed.returncode:
        pytest.fail(listed.stderr, pytrace=False)
    cases = [line.split()[0] for line in listed.stdout.splitlines() if "/" in line]

    @functools.cache
    def run(session: pytest.Session) -> tuple[dict[str, ElementTree.Element], str]:
        """One run serves all the tests that pytest has selected."""
        own = [it for it in session.items if isinstance(it, pytest.Function) and it.obj is test]
        selected = [str(it.callspec.params["case"]) for it in own]
        filters = starts if len(selected) > MOST_NAMED or WHOLE_RUN in selected else selected
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "junit.xml")
            command = [program, "run", *options, "--junit", file, *filters]
            finished = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
            found = ElementTree.parse(file).iter("testcase") if file.exists() else []
        results = {it.attrib["name"]: it for it in found}
        is_red = any(verdict.tag in RED for it in results.values() for verdict in it)
        # A run can fail in a way that no test shows.
        return results if is_red or not finished.returncode else {}, finished.stderr

    @pytest.mark.parametrize("case", [*cases, WHOLE_RUN])
    def test(case: str, request: pytest.FixtureRequest) -> None:
        results, complaint = run(request.session)
        names = results.keys() - {*cases} if case == WHOLE_RUN and results else {case}
        for name in sorted(names):
            if name not in results:
                pytest.fail(f"the run gave no result\n{complaint}", pytrace=False)
            for verdict in results[name]:
                if verdict.tag in RED:
                    pytest.fail(f"{name}: {verdict.get('message')}\n{verdict.text or ''}", pytrace=False)
                if verdict.tag == "skipped":
                    pytest.skip(verdict.get("message", ""))

    return test
