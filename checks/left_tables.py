"""Makes the tables that cases and fuzzer histories leave, and asks Lance itself whether their stored state is sound.

It is not sound if some query gives another answer than on a copy whose indexes were built afresh. That takes the faults
of queries out, which a fresh index has too, and it uses nothing of the audit.
"""

from __future__ import annotations

import contextlib
import faulthandler
import json
import math
import multiprocessing
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import lance
import numpy
from lance.query import MatchQuery
from suite import PROJECT, output

sys.path.append(str(PROJECT / "adapters/python"))
from lance_adapter.pylance import Engine  # type: ignore[import-not-found]

Request = dict[str, Any]
Question = Callable[[lance.LanceDataset], Any]
MOST_VALUES = 16
# Lance 9 and 10 hang in some builds.
SECONDS_FOR_A_TABLE = 30


class History(NamedTuple):
    name: str
    requests: list[Request]

    def table(self, work: Path) -> Path:
        return work / (re.sub(r"[^\w.-]", "_", self.name) + ".lance")


def by_table(lines: str) -> dict[str, list[Request]]:
    tables: dict[str, list[Request]] = {}
    for request in map(json.loads, lines.splitlines()):
        del request["seq"]
        tables.setdefault(request.pop("table", ""), []).append(request)
    tables.pop("", None)
    return tables


def of_cases(work: Path, filters: list[str]) -> list[History]:
    """Those that build an index. Cases that differ only in their queries leave one table."""
    listed = output("list", *filters) + output("list", "--interop", *filters)
    ids = sorted({line.split()[0] for line in listed.splitlines()})
    tables = by_table(output("requests", *filters, "--tables", str(work / "unused")))
    found: dict[str, History] = {}
    for name, requests in zip(ids, tables.values(), strict=True):
        if any(request["op"] == "create_index" for request in requests):
            writes = json.dumps([request for request in requests if request["op"] != "query"])
            if writes in found:
                found[writes].requests.extend(request for request in requests if request["op"] == "query")
            else:
                found[writes] = History(name, requests)
    return list(found.values())


def of_fuzzer(work: Path, count: int) -> list[History]:
    log = work / "fuzzer.log"
    adapter = "exec:sh -c " + shlex.quote(f"tee {shlex.quote(str(log))} | lance-conformance serve")
    output("fuzz", "--adapter", adapter, "--histories", str(count), "--jobs", "1", "--out", str(work / "findings"))
    return [History(f"fuzz/{number}", requests) for number, requests in enumerate(by_table(log.read_text()).values())]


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


def cells_ever(dataset: lance.LanceDataset, column: str) -> list[Any]:
    """The newest and the oldest come first, since a stale entry has a value that is gone."""
    cells: list[Any] = []
    for version in dataset.versions():
        with contextlib.suppress(Exception):
            cells += dataset.checkout_version(version["version"]).to_table(columns=[column])[0].to_pylist()
    distinct = list({repr(cell): cell for cell in cells if cell is not None}.values())
    return distinct if len(distinct) <= MOST_VALUES else distinct[: MOST_VALUES // 2] + distinct[-MOST_VALUES // 2 :]


def filters(build: Request, column: str, cells: list[Any]) -> list[str]:
    kind, operand = str(build.get("target", build["type"])), ".".join(map("`{}`".format, column.split(".")))
    if build["type"] == "json":
        cells = [found.get(build["path"]) for found in map(json.loads, cells) if isinstance(found, dict)]
        first = next(flat(cells), "")
        accessor = {bool: "bool", int: "int", float: "float"}.get(type(first), "string")
        operand = f"json_get_{accessor}({operand}, {literal(build['path'])})"
    form = {"label_list": "array_has_any({}, [{}])", "ngram": "contains({}, {})", "fm": "contains({}, {})"}
    literals = dict.fromkeys(filter(None, map(literal, flat(cells))))
    tests = [form.get(kind, "{} = {}").format(operand, text) for text in literals]
    return [*tests, *(f"NOT ({test})" for test in tests[:2]), f"{operand} IS NULL", f"{operand} IS NOT NULL"]


def row_ids(dataset: lance.LanceDataset, **options: Any) -> list[int]:
    return sorted(dataset.to_table(columns=[], with_row_id=True, **options)["_rowid"].to_pylist())


def hits(dataset: lance.LanceDataset, match: MatchQuery) -> Any:
    """A limit that just lets all of them through shows whether something else takes their places."""
    found = row_ids(dataset, full_text_query=match)
    return found, len(row_ids(dataset, full_text_query=match, limit=len(found))) if found else 0


@dataclass
class Distances:
    """An index and a scan add up in another order, so their float32 sums can differ in the last bits."""

    values: list[float]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Distances)
            and len(self.values) == len(other.values)
            and numpy.allclose(self.values, other.values, rtol=1e-6, atol=5e-4, equal_nan=True)
        )


def neighbours(dataset: lance.LanceDataset, build: Request, column: str, vector: list[float], k: int) -> Any:
    nearest = {"column": column, "q": vector, "k": k, "nprobes": 1000, "metric": build.get("metric", "l2")}
    found = dataset.to_table(columns=[], with_row_id=True, nearest=nearest)
    if build["type"] == "ivf_flat":
        return Distances(found["_distance"].to_pylist())
    # The order of an approximate search is free, and a graph need not reach every row.
    repeats = len(found) - len(set(found["_rowid"].to_pylist()))
    return repeats if "hnsw" in build["type"] else (repeats, len(found))


def questions(
    build: Request, column: str, cells: list[Any], asked: list[str], rows: int
) -> Iterator[tuple[str, Question]]:
    if build["type"].startswith("ivf"):
        for cell, k in [(cell, k) for cell in cells[:2] + cells[-2:] for k in (1, max(rows, 1), 2000)]:
            yield f"{k} near {cell}", lambda it, cell=cell, k=k: neighbours(it, build, column, cell, k)  # type: ignore[misc]
    elif build["type"] == "inverted":
        for word in list(dict.fromkeys(word for text in flat(cells) for word in text.split()))[: 2 * MOST_VALUES]:
            match = MatchQuery(word, column)
            yield f"match {word}", lambda it, match=match: hits(it, match)  # type: ignore[misc]
    else:
        for test in dict.fromkeys(filters(build, column, cells) + asked):
            yield test, lambda it, test=test: row_ids(it, filter=test)  # type: ignore[misc]


def answer(question: Question, dataset: lance.LanceDataset) -> Any:
    try:
        return question(dataset)
    except BaseException as error:  # A Rust panic is no Exception.
        return f"raised {error}"[:200]


def judge(history: History, table: Path) -> str | None:
    """The first query that the stored state makes wrong."""
    engine = Engine()
    for request in history.requests:
        if request["op"] != "query":
            with contextlib.suppress(BaseException):
                engine.handle(str(table), dict(request))
    dataset = lance.dataset(table)
    builds = {request["name"]: request for request in history.requests if request["op"] == "create_index"}
    columns = {index["name"]: index["fields"][0] for index in dataset.list_indices() if index["name"] in builds}
    asked = [request["filter"] for request in history.requests if request["op"] == "query" and "filter" in request]
    battery: dict[str, Question] = {}
    for name, column in columns.items():
        battery.update(questions(builds[name], column, cells_ever(dataset, column), asked[-MOST_VALUES:], len(dataset)))
    dataset.cleanup_old_versions(timedelta(0), delete_unverified=True, error_if_tagged_old_versions=False)

    copy = Path(shutil.copytree(table, table.with_suffix(".copy")))
    try:
        # Which of a column's two indexes a query takes can depend on the order of their builds.
        for name in sorted(columns, key=lambda name: history.requests.index(builds[name])):
            fresh = {key: value for key, value in builds[name].items() if key not in ("handle", "split", "train")}
            engine.handle(str(copy), {**fresh, "column": columns[name]})
        stored, rebuilt = lance.dataset(table), lance.dataset(copy)
        for text, question in battery.items():
            found, right = answer(question, stored), answer(question, rebuilt)
            if found != right and not isinstance(right, str) and (is_search(text) or right == scan(text, rebuilt)):
                return f"{text}: {found}, and after a rebuild {right}"[:400]
        return None
    finally:
        shutil.rmtree(copy)


def is_search(text: str) -> bool:
    return re.match(r"match |\d+ near ", text) is not None


def scan(test: str, dataset: lance.LanceDataset) -> Any:
    """Where even a fresh index differs from this, the fault is one of queries."""
    return answer(lambda it: row_ids(it, filter=test, use_scalar_index=False), dataset)


def work_through(histories: list[History], work: Path) -> None:
    for history in histories:
        truth = history.table(work).with_suffix(".truth")
        if truth.exists():
            continue
        truth.write_text(json.dumps({"unjudged": "Lance hung or crashed"}))
        faulthandler.dump_traceback_later(SECONDS_FOR_A_TABLE, exit=True)
        try:
            truth.write_text(json.dumps({"wrong": judge(history, history.table(work))}))
        except BaseException as error:
            truth.write_text(json.dumps({"unjudged": str(error)[:200]}))


def make(histories: list[History], work: Path, jobs: int) -> dict[Path, dict[str, Any]]:
    """For each table, `wrong` with a query or None, or else `unjudged` with the cause. Tables in `work` are kept."""
    truths = [history.table(work).with_suffix(".truth") for history in histories]
    while left := [history for history, truth in zip(histories, truths) if not truth.exists()]:
        start = multiprocessing.get_context("spawn").Process
        workers = [start(target=work_through, args=(left[job::jobs][:500], work)) for job in range(jobs)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    return {history.table(work): json.loads(truth.read_text()) for history, truth in zip(histories, truths)}
