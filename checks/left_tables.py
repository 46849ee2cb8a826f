"""Makes the tables that cases and fuzzer histories leave, and asks Lance itself whether their indexes answer rightly.

Each query goes to the table and to a scan, and a wrong one also to a copy whose indexes were built afresh. Nothing of
the audit is used.
"""

from __future__ import annotations

import faulthandler
import hashlib
import json
import math
import multiprocessing
import re
import shlex
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lance
import numpy
from suite import PROJECT, cases, output

sys.path.append(str(PROJECT / "adapters/python"))
from lance_adapter.protocol import failure  # type: ignore[import-not-found]
from lance_adapter.pylance import Engine  # type: ignore[import-not-found]

Request = dict[str, Any]
Truth = dict[str, Any]
MOST_VALUES = 16
# Lance 9 and 10 hang in some builds.
SECONDS_FOR_A_HISTORY = 120
# The runner sends these fields only to an engine with the feature. Another would ignore them.
FEATURES = {
    "max_rows_per_segment": "optimize.row_limits",
    "max_rows_per_task": "optimize.row_limits",
    "repack": "compact.repack",
    "exclude": "compact.exclude",
    "binary_copy": "compact.binary_copy",
}
# The steps that follow one of these may need the table, column or handle that it makes.
FOUNDATIONS = {"create", "recreate", "overwrite", "open", "restore", "add_column", "rename_column", "cast_column"}
NOT_FOR_A_REBUILD = {"handle", "fragments", "train", "merged"}


class History(NamedTuple):
    name: str
    writes: list[Request]
    queries: list[Request]

    def table(self, work: Path) -> Path:
        return work / (re.sub(r"[^\w.-]", "_", self.name) + ".lance")

    def truth(self, work: Path) -> Path:
        return self.table(work).with_suffix(".truth")

    def digest(self) -> str:
        return hashlib.sha256(json.dumps([lance.__version__, self]).encode()).hexdigest()


def by_table(lines: str) -> list[tuple[list[Request], list[Request]]]:
    """The writes and the queries of each table."""
    tables: dict[str, tuple[list[Request], list[Request]]] = {}
    for request in map(json.loads, lines.splitlines()):
        del request["seq"]
        writes, queries = tables.setdefault(request.pop("table", ""), ([], []))
        if request["op"] not in ("describe", "describe_layout"):
            (queries if request["op"] == "query" else writes).append(request)
    tables.pop("", None)
    return list(tables.values())


def of_cases(work: Path, filters: list[str]) -> list[History]:
    """Those that build an index. Cases of one area that differ only in their queries leave one table."""
    # Whole areas are read, so that a table has the same name and queries under any filter.
    areas = sorted({prefix.split("/")[0] for prefix in filters})
    steps = {case["id"]: case.get("steps", []) for case in cases(*areas) + cases("--interop", *areas)}
    if unused := [prefix for prefix in filters if not any(name.startswith(prefix) for name in steps)]:
        raise SystemExit(f"no case id starts with {unused}")
    tables = by_table(output("requests", *areas, "--tables", str(work / "unused")))
    found: dict[str, History] = {}
    wanted, planted = set(), 0
    for name, (writes, queries) in zip(sorted(steps), tables, strict=True):
        is_wanted = name.startswith(tuple(filters))
        if any(step["op"] == "plant" for step in steps[name]):
            planted += is_wanted
        elif any(request["op"] == "create_index" for request in writes):
            history = found.setdefault(json.dumps([name.split("/")[0], writes]), History(name, writes, []))
            history.queries.extend(queries)
            if is_wanted:
                wanted.add(history.name)
    print(f"{planted} cases are left out, because only the runner can plant their metadata")
    return [history for history in found.values() if history.name in wanted]


def of_fuzzer(count: int) -> list[History]:
    """A smaller count gives the first of a larger one. The fuzzer's trial of each index type comes ahead of them."""
    if not count:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "requests")
        adapter = "exec:sh -c " + shlex.quote(f"tee {shlex.quote(str(log))} | lance-conformance serve")
        output("fuzz", "--adapter", adapter, "--histories", str(count), "--jobs", "1", "--out", f"{scratch}/findings")
        return [History(f"fuzz/{number}", *requests) for number, requests in enumerate(by_table(log.read_text()))]


class Failed(NamedTuple):
    status: str
    message: str


class Pylance:
    def __init__(self) -> None:
        self.engine = Engine()
        self.failed: list[Request] = []

    def attempt(self, call: Callable[[], Any]) -> Any:
        """The result, or how Lance failed. An error of the adapter or of this script is raised."""
        try:
            return call()
        except BaseException as error:  # A Rust panic is no Exception.
            reply = failure(self.engine, error)
            if reply["status"] == "error":
                raise
            return Failed(reply["status"], reply["message"][:200])

    def send(self, table: Path, request: Request) -> Any:
        lacks = [field for field in FEATURES if request.get(field) and FEATURES[field] not in self.engine.features]
        if lacks or request["op"] not in self.engine.ops:
            return Failed("unsupported", f"this release has no {lacks or request['op']}")
        return self.attempt(lambda: self.engine.handle(str(table), dict(request)))

    def succeeded(self, step: str, result: Any) -> bool:
        """Records a failure."""
        if isinstance(result, Failed):
            self.failed.append({"step": step, **result._asdict()})
        return not isinstance(result, Failed)


def literal(value: Any) -> str | None:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return repr(value) if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else None


def flat(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from flat(item)
    elif value is not None:
        yield value


def cells_ever(pylance: Pylance, dataset: lance.LanceDataset, column: str) -> list[Any]:
    """Those of the oldest and the newest versions, since a stale entry has a value that is gone."""

    def read(version: int) -> Any:
        found = dataset.checkout_version(version).to_table(columns=[column])[0]
        # Python has no form for some timestamps, and `literal` has none for any.
        return [] if "timestamp" in str(found.type) else found.to_pylist()

    cells: list[Any] = []
    for version in dataset.versions():
        found = pylance.attempt(partial(read, version["version"]))
        # An old version may lack the column. Some writes leave their rows in a random order.
        cells += [] if isinstance(found, Failed) else sorted(found, key=repr)
    distinct = list({repr(cell): cell for cell in cells if cell is not None}.values())
    return distinct if len(distinct) <= MOST_VALUES else distinct[: MOST_VALUES // 2] + distinct[-MOST_VALUES // 2 :]


def filters(build: Request, cells: list[Any]) -> list[str]:
    kind, operand = str(build.get("target", build["type"])), ".".join(map("`{}`".format, build["column"].split(".")))
    if build["type"] == "json":
        documents = [json.loads(cell) for cell in cells if isinstance(cell, str) and cell.startswith("{")]
        cells = [document.get(build["path"]) for document in documents]
        first = next(flat(cells), "")
        accessor = {bool: "bool", int: "int", float: "float"}.get(type(first), "string")
        operand = f"json_get_{accessor}({operand}, {literal(build['path'])})"
    form = {"label_list": "array_has_any({}, [{}])", "ngram": "contains({}, {})", "fm": "contains({}, {})"}
    values = [*flat(cells)]
    if kind in ("ngram", "fm"):  # An fm index is not used to negate a needle with a space in it.
        values[:0] = [word for value in values[:1] for word in str(value).split()[:1]]
    literals = dict.fromkeys(filter(None, map(literal, values)))
    tests = [form.get(kind, "{} = {}").format(operand, text) for text in literals]
    return [*tests, *(f"NOT ({test})" for test in tests[:2]), f"{operand} IS NULL", f"{operand} IS NOT NULL"]


def sampled(build: Request, cells: list[Any], rows: int) -> list[Request]:
    column = build["column"]
    if build["type"].startswith("ivf"):
        # The adapter probes every partition and refines every code, so that the random training does not show.
        nearest = {"column": column, "metric": build.get("metric", "l2")}
        sizes = [rows + 1000] if "hnsw" in build["type"] else [1, max(rows, 1), rows + 1000]
        vectors = [cell for cell in cells if isinstance(cell, list) and None not in cell]
        return [{"nearest": {**nearest, "vector": cell, "k": k}} for cell in vectors[:2] + vectors[-2:] for k in sizes]
    if build["type"] == "inverted":
        words = dict.fromkeys(word for text in flat(cells) for word in str(text).split())
        return [{"match": {"column": column, "text": word}} for word in list(words)[: 2 * MOST_VALUES]]
    return [{"where": test} for test in filters(build, cells)]


def own(queries: list[Request]) -> Iterator[Request]:
    """A history's queries, for its last version.

    Vector searches are left out, since some depend on training. A `fast_search` is meant to change with a rebuild.
    """
    for query in queries:
        if "where" in query:
            yield {"where": query["where"]}
        is_left_out = "nearest" in query or "fast_search" in query
        if not is_left_out and query.keys() & {"match", "phrase", "limit", "offset", "count"}:
            yield {field: value for field, value in query.items() if field not in ("op", "handle", "explain", "select")}


@dataclass
class Distances:
    """An index and a scan add up in another order, so their float32 sums can differ in the last bits."""

    values: list[float]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Distances)
            and len(self.values) == len(other.values)
            and numpy.allclose(self.values, other.values, rtol=1e-6, atol=5e-4)
        )


def answer(pylance: Pylance, table: Path, query: Request, graphs: list[str]) -> Any:
    """As much of it as every right engine must agree on. `graphs` are the columns with an HNSW index."""
    found = pylance.send(table, {"op": "query", "select": ["_rowid"], **query})
    if isinstance(found, Failed):
        return found
    rows = sorted(row[0] for row in found["rows"])
    if "nearest" in query:
        repeats = f"{len(rows) - len(set(rows))} repeats"
        # A graph is random, and need not reach every row.
        is_graph = query["nearest"]["column"] in graphs
        return repeats if is_graph else (repeats, len(rows), Distances(found.get("scores", [])))
    if "limit" in query or "offset" in query:
        return f"{len(rows)} rows"
    if rows and ("match" in query or "phrase" in query) and not query.get("postfilter"):
        # A limit that just lets all of them through shows whether something else takes their places.
        return rows, answer(pylance, table, {**query, "limit": len(rows)}, graphs)
    return rows


def prepare(pylance: Pylance, table: Path, builds: dict[str, Request]) -> tuple[list[Request], list[Request]]:
    """The builds of the indexes that the table has, and queries for them."""
    dataset = lance.dataset(table)
    listed = pylance.attempt(dataset.list_indices)
    if pylance.succeeded("list_indices", listed):
        columns = {index["name"]: index["fields"][0] for index in listed if index["name"] in builds}
    else:  # Lance 8 cannot list segments that differ in type, but may still query them.
        columns = {name: build["column"] for name, build in builds.items()}
    again = [{**build, "column": columns[name]} for name, build in builds.items() if name in columns]
    rows = len(dataset)
    return again, [it for build in again for it in sampled(build, cells_ever(pylance, dataset, build["column"]), rows)]


def clean_up(table: Path) -> None:
    lance.dataset(table).cleanup_old_versions(timedelta(0), delete_unverified=True)


def judge(pylance: Pylance, table: Path, builds: list[Request], queries: list[Request]) -> Truth:
    """`stored` is the first wrong query that a rebuild mends, and `reader` the first that stays wrong.

    Only an index can answer a full-text search, so there the fresh one counts as right, but for its filter.
    """
    if isinstance(unread := pylance.attempt(lambda: lance.dataset(table).to_table()), Failed):
        return {"unjudged": f"the rows cannot be read: {unread.message}"}
    truth: Truth = {"stored": None, "reader": None, "indexes": len(builds), "asked": 0, "unanswered": 0}
    graphs = [build["column"] for build in builds if "hnsw" in build["type"]]
    with tempfile.TemporaryDirectory() as scratch:
        top = table.parents[1] if table.parent.name == "tree" else table  # A branch is copied with its table.
        copy = shutil.copytree(top, Path(scratch, "copy.lance")) / table.relative_to(top)
        for build in builds:
            if not pylance.succeeded("rebuild", pylance.send(copy, build)):
                drop = {"op": "drop_index", "name": build["name"]}
                if build["type"] == "inverted" or isinstance(pylance.send(copy, drop), Failed):
                    return {"unjudged": f"{build['name']} cannot be rebuilt: {pylance.failed[-1]['message']}"}
        for text, query in {json.dumps(query): query for query in queries}.items():
            right = answer(pylance, copy, {**query, "scan": True}, graphs)
            truth["asked"] += 1
            if isinstance(right, Failed):
                truth["unanswered"] += 1
                continue
            if (found := answer(pylance, table, query, graphs)) != right:
                kind = "stored" if answer(pylance, copy, query, graphs) == right else "reader"
                truth[kind] = truth[kind] or f"{text} gives {str(found)[:300]}, and not {str(right)[:300]}"
    return truth


def play(history: History, work: Path) -> Truth:
    pylance, root = Pylance(), history.table(work)
    for folder in (root, Path(f"{root}.clones")):
        shutil.rmtree(folder, ignore_errors=True)
    # In the order of their builds, on which it can depend which of a column's two indexes a query takes.
    builds: dict[str, Request] = {}
    for request in history.writes:
        result = pylance.send(root, request)
        if not pylance.succeeded(request["op"], result):
            # A late writer may be refused, and the steps after a race allow for that.
            is_race = "handle" in request and request["op"] != "open" and result.status == "refused"
            if request["op"] == "create" and result.status == "unsupported":
                return {"failed": pylance.failed, "tables": {}}
            if request["op"] in FOUNDATIONS and not is_race:
                pylance.failed[-1]["step"] += " (which ends the history)"
                break
        elif request["op"] == "create_index":
            builds.pop(request["name"], None)
            builds[request["name"]] = {key: request[key] for key in request if key not in NOT_FOR_A_REBUILD}

    clones = sorted(Path(f"{root}.clones").glob("*"))
    tables = [table for top in (root, *clones) for table in (top, *sorted(top.glob("tree/*")))]
    plans = {table: pylance.attempt(partial(prepare, pylance, table, builds)) for table in tables}
    for table in tables:
        if table != root or not clones:  # A cleanup need not spare a clone.
            pylance.succeeded("last cleanup", pylance.attempt(partial(clean_up, table)))
    truths = {
        str(table.relative_to(work)): {"unjudged": f"it cannot be opened: {plan.message}"}
        if isinstance(plan, Failed)
        else judge(pylance, table, plan[0], [*plan[1], *own(history.queries)])
        for table, plan in plans.items()
    }
    return {"failed": pylance.failed, "tables": truths}


def work_through(histories: list[History], work: Path) -> None:
    for history in histories:
        crash = {"failed": [], "tables": {history.table(work).name: {"unjudged": "Lance hung or crashed"}}}
        history.truth(work).write_text(json.dumps(crash))
        faulthandler.dump_traceback_later(SECONDS_FOR_A_HISTORY, exit=True)
        try:
            truth = {"digest": history.digest(), **play(history, work)}
        except Exception:
            truth = {"error": traceback.format_exc()}
        history.truth(work).write_text(json.dumps(truth))


def make(histories: list[History], work: Path, jobs: int) -> list[Truth]:
    """For each history, the steps that `failed`, and its `tables`: its own, its branches and its clones.

    Those in `work` are used again, unless they are of another history or release, or were not finished.
    """
    for history in histories:
        file = history.truth(work)
        if file.exists() and json.loads(file.read_text() or "{}").get("digest") != history.digest():
            file.unlink()
    while left := [history for history in histories if not history.truth(work).exists()]:
        start = multiprocessing.get_context("spawn").Process
        workers = [start(target=work_through, args=(left[job::jobs][:500], work)) for job in range(jobs)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        if not left[0].truth(work).exists():
            raise SystemExit("a worker could not start")
    truths = [json.loads(history.truth(work).read_text()) for history in histories]
    if errors := [f"{history.name}: {it['error']}" for history, it in zip(histories, truths) if "error" in it]:
        raise SystemExit("\n".join([*errors[:10], f"the adapter or this script broke on {len(errors)} histories"]))
    return truths
