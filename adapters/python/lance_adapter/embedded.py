"""What an engine shows of the Lance inside it, when it has no call that tells."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from .protocol import MissingError

# Field 13 of a manifest, whose library is `lance`. The length of the version follows.
WRITER_VERSION = re.compile(rb"\x6a.\n\x05lance\x12(.)", re.DOTALL)


def lance_inside(write: Callable[[str], object]) -> str:
    """The version that the manifest names, once `write` has made a table at the path that it is given."""
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/probe.lance")
        manifest = b"".join(path.read_bytes() for path in Path(folder).glob("probe.lance/_versions/*.manifest"))
    if found := WRITER_VERSION.search(manifest):
        return manifest[found.end() :][: found[1][0]].decode()
    raise MissingError("a table that the engine wrote does not name its Lance; install a release of the engine")


def indexes_in(plan: str) -> list[str]:
    """The scalar and vector indexes that a plan of Lance uses."""
    lookups = "\n".join(line for line in plan.splitlines() if re.search("ScalarIndexQuery|MaterializeIndex", line))
    return re.findall(r"\]@([^\s(),]+)", lookups) + re.findall(r"ANNSubIndex: name=([^,]+)", plan)


def searched_columns(plan: str) -> list[str]:
    """A plan names only the columns of a full-text search. A node that reads no index begins with `Flat`."""
    plan = plan.replace("`", "")
    scorers = "\n".join(re.findall("CompoundFtsScorer: .*", plan))
    combined = ", ".join(re.findall(r"\bCombinedFieldsQuery: columns=\[(.*?)\], ", plan))
    plain = re.findall(r"\b(?:Match|Phrase)Query: column=([^,]+)", plan)
    return [*plain, *re.findall(r'column: Some\("(.*?)"\)', scorers), *filter(None, combined.split(", "))]
