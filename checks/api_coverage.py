"""Checks that each parameter of an engine's calls is used by a case, or has a reason in `api_reasons.toml`.

Run it as `PYTHON checks/api_coverage.py pylance` or `... lancedb`, with a Python that has the newest release. The
parameters come from the signatures. One counts as used when the adapter really passes it, and not with its default.
"""

import contextlib
import fnmatch
import functools
import importlib
import inspect
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tomllib
from suite import PROJECT, cases, output

EMPTY = inspect.Parameter.empty
TABLE_CALLS = "search query count_rows delete update merge_insert create_index optimize drop_index prewarm_index"
# By class, its calls for searching, filtering, building and upkeep. With none named, all its public ones.
CALLS = {
    "pylance": {
        "lance.LanceDataset": "scanner sql count_rows delete update merge_insert create_index create_index_uncommitted "
        "create_scalar_index merge_existing_index_segments commit_existing_index_segments drop_index prewarm_index "
        "cleanup_old_versions",
        "lance.dataset.ScannerBuilder": "nearest",
        "lance.dataset.DatasetOptimizer": "",
        "lance.dataset.MergeInsertBuilder": "",
        "lance.query.*Query": "__init__",
    },
    "lancedb": {
        "lancedb.table.AsyncTable": f"{TABLE_CALLS} vector_search",
        "lancedb.table.LanceTable": f"{TABLE_CALLS} create_scalar_index create_fts_index",
        "lancedb.query.Lance*QueryBuilder": "",
        "lancedb.query.Async*Query*": "",
        "lancedb.query.[BMP]*Query": "__init__",
        "lancedb.merge.LanceMergeInsertBuilder": "",
        "lancedb.index.[A-Z]*": "__init__",
    },
}


def calls_of(engine: str) -> Iterator[tuple[type, str, Callable[..., Any]]]:
    for path, names in CALLS[engine].items():
        module, _, pattern = path.rpartition(".")
        members = vars(importlib.import_module(module)).items()
        for name, owner in members:
            is_own = inspect.isclass(owner) and owner.__name__ == name and owner.__module__.startswith(module)
            if is_own and fnmatch.fnmatchcase(name, pattern):
                for method, call in [*vars(owner).items()]:
                    if inspect.isfunction(call) and (method in names.split() if names else method[0] != "_"):
                        yield owner, method, call


def watch(owner: type, method: str, call: Callable[..., Any], used: set[str]) -> set[str]:
    """Returns the names of the call and of its parameters, and from now on notes in `used` those that are used."""
    is_constructor = method == "__init__"
    signature, name = inspect.signature(owner if is_constructor else call), f"{owner.__name__}.{method}"
    # Only its docstring names what a call takes among `**kwargs`.
    takes_more = any(it.kind == it.VAR_KEYWORD for it in signature.parameters.values())
    described = re.split(r"Returns\n +-{3}", call.__doc__ or "")[0]
    more = re.findall(r"^ {8}([a-z_]+) ?: \w", described, re.MULTILINE) * takes_more
    named = {key: inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY) for key in more}
    named |= {key: it for key, it in signature.parameters.items() if key != "self" and "VAR" not in it.kind.name}

    unused = {key: (repr(it.default), repr(EMPTY)) for key, it in named.items()}

    @functools.wraps(call)
    def watched(*arguments: Any, **keywords: Any) -> Any:
        given = signature.bind(*arguments[is_constructor:], **keywords).arguments | keywords
        result = call(*arguments, **keywords)
        used.update([name], (f"{name}({key})" for key in named if repr(given.get(key, EMPTY)) not in unused[key]))
        return result

    setattr(owner, method, watched)
    return {name, *(f"{name}({key})" for key in named)}


def shapes(value: Any, path: str = "") -> Iterator[str]:
    """The fields of a step, with the values that choose a call."""
    if isinstance(value, dict):
        kind = "".join(f" {value[key]}" for key in ("op", "type", "route", "mode", "delete") if key in value)
        kind += "".join(f" {key}" for key in ("nearest", "hybrid", "match") if key in value)
        for key in value.keys() - {"rows", "expect", "columns", "set"}:
            yield from shapes(value[key], f"{path}{kind}.{key}")
    elif isinstance(value, list):
        yield from (shape for item in value[:9] for shape in shapes(item, path))
    yield f"{path} {value}" if isinstance(value, bool) else path


def varied_cases(engine: str) -> list[str]:
    """Enough cases to have each shape twice, since one case may stop early. Those that the engine takes come first."""
    newest = max(
        (PROJECT / "adapters" / engine / "baselines").iterdir(), key=lambda it: [*map(int, it.stem.split("."))]
    )
    declined = {case for ids in json.loads(newest.read_text())["unsupported"].values() for case in ids}
    chosen, once, twice = [], set[str](), set[str]()
    for case in sorted(cases(), key=lambda it: (it["id"] in declined, len(it.get("steps", [])))):
        own = {shape for step in case.get("steps", []) for shape in shapes(step)}
        if own - twice and not any(step["op"] == "swap_roles" for step in case["steps"]):
            chosen.append(case["id"])
            twice |= own & once
            once |= own
    return chosen


def replay(engine: str) -> None:
    sys.path.insert(0, str(PROJECT / "adapters/python"))
    adapter = importlib.import_module(f"lance_adapter.{engine}").Engine()
    with tempfile.TemporaryDirectory() as folder:
        for line in output("requests", *varied_cases(engine), "--tables", folder).splitlines()[1:]:
            request = json.loads(line)
            del request["seq"]
            if engine == "lancedb" and request["op"] == "create":  # The runner would make the appends.
                request.pop("rows_per_fragment", None)
            with contextlib.suppress(BaseException):  # Some cases make Lance raise or panic.
                adapter.handle(request.pop("table"), request)


def main(engine: str) -> None:
    used = set[str]()
    known = {name for call in [*calls_of(engine)] for name in watch(*call, used)}
    replay(engine)
    reasons = tomllib.loads(Path(__file__).with_name("api_reasons.toml").read_text())[engine]

    # Only a call that is never made has a reason as a whole. So a new option of any other has none.
    def fits(name: str, entry: str) -> bool:
        call = name.partition("(")[0]
        return fnmatch.fnmatchcase(name, entry) or (call not in used and fnmatch.fnmatchcase(call, entry))

    entries = [entry for reason in reasons for entry in reason["names"].split()]
    excused = {entry: {name for name in known - used if fits(name, entry)} for entry in entries}
    bare, idle = sorted(known.difference(used, *excused.values())), [it for it in excused if not excused[it]]
    print(f"{engine}: the cases use {len(used)} of {len(known)} calls and parameters")
    if bare or idle:
        raise SystemExit(
            f"No case uses these, and they have no reason: {' '.join(bare)}\nThese need no reason: {' '.join(idle)}"
        )


if __name__ == "__main__":
    main(sys.argv[1])
