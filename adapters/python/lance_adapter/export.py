"""A table case as a script that needs only pylance, or only LanceDB. It is printed from this package's own source."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable

from .program import Program
from .protocol import Request, require

PLAIN_TYPE = r"int64|float64|utf8|bool|json|list<utf8>|vector<\d+>"
SEARCHES = {"match", "phrase", "nearest", "boolean", "boost", "multi_match", "combined_fields", "hybrid"}
# So many neighbours stand for a search with no limit.
ALL_NEIGHBOURS = 1000


def script(case: Request, engine: str) -> str:
    steps = [step.get("step", step) for step in case["steps"]]
    types = [column["type"] for step in steps for column in step.get("columns", []) if isinstance(column, dict)]
    types += [step["type"] for step in steps if step["op"] in ("add_column", "cast_column")]
    is_plain = all(re.fullmatch(PLAIN_TYPE, name) for name in types)
    program = Program(engine, is_plain and not any(step.keys() & {"primary_key", "source_types"} for step in steps))
    is_scored = any(step.get("expect", {}).keys() & {"same_scores", "same_as"} == {"same_scores"} for step in steps)
    writer = Script(engine, program, is_scored)
    handles = ["handles, sessions = {}, {}"] * any(step["op"] in ("open", "recreate") for step in steps)
    name, module, folder = ("pylance", "lance", "") if engine == "pylance" else ("LanceDB", "lancedb", ' + "/t.lance"')
    if any(step.get("overlaps") for step in case["steps"]):
        lines = writer.overlapping(case["steps"])
    else:
        lines = [f"URI = tempfile.mkdtemp(){folder}", *handles, *map(writer.statement, case["steps"])]
    code = "\n".join([*lines, f'print("right on {name}", {module}.__version__)\n'])
    # A comment in the first two lines could declare the file's encoding, so users' text starts below them.
    about = [f"Needs only {name}. It fails an assertion, or raises, if Lance is wrong.", "", case["id"]]
    about += case.get("why", "").splitlines()
    shown = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in about)
    return "\n".join([*(f"# {line}".rstrip() for line in shown), program.preamble(code), code])


def without(fields: Request, *names: str) -> Request:
    return {name: value for name, value in fields.items() if name not in names}


class Script:
    def __init__(self, engine: str, program: Program, compares_scores: bool) -> None:
        self.is_pylance = engine == "pylance"
        self.program, self.call, self.compares_scores, self.has_raced = program, program.call, compares_scores, False

    def table(self, step: Request) -> str:
        afresh = "lance.dataset(URI)" if self.is_pylance else self.call("open_table", "URI")
        return f"handles[{step['handle']!r}]" if "handle" in step else afresh

    def statement(self, step: Request) -> str:
        op, index = step["op"], repr(step.get("index"))
        require(self.is_pylance or op not in ("segments", "layout", "plant"), f"it has no call for `{op}`")
        if op == "create" and not self.is_pylance and "rows_per_fragment" in step:
            size, rows = step["rows_per_fragment"], step["rows"]
            later = [{"op": "append", "rows": rows[start : start + size]} for start in range(size, len(rows), size)]
            return "\n".join(map(self.request, [without(step, "rows_per_fragment") | {"rows": rows[:size]}, *later]))
        if op == "query":
            return self.query(step)
        if op == "segments":
            return self.checks(step["expect"], lambda it: [self.call("expect_segments", "URI", index, repr(it))])
        if op == "layout":
            return self.call("expect_layout", "URI", index, repr(step["expect"]))
        if op == "plant":
            return self.call("plant", "URI", repr(without(step, "op")))
        if op == "attempt":
            otherwise = '\n    raise SystemExit("the step was not refused")' * step.get("must_refuse", False)
            return f"with contextlib.suppress(Exception):\n    {self.statement(step['step'])}{otherwise}"
        if op == "insist":
            return self.statement(step["step"])
        if op == "race":
            self.has_raced = True
            write = f"lambda: {self.statement(step['step'])}"
            return f"endings = {self.call('race', write, repr(step['expect']['endings']))}"
        if op == "swap_roles":
            return "# From here on, the release that only read the table writes it."
        return self.request(step)

    def overlapping(self, steps: list[Request]) -> list[str]:
        """The whole history, on a new table for each point at which the other write can come."""
        require(self.is_pylance, "only a script for pylance can hold a request to the store")
        at = next(position for position, step in enumerate(steps) if step["op"] == "race")
        lines = ['URI, handles, sessions = f"s3://bucket/{point}.lance", {}, {}', *map(self.statement, steps[: at - 1])]
        other, late = (f"lambda: {self.statement(step)}" for step in (steps[at - 1], steps[at]["step"]))
        both = f"lambda: {self.call('around', 'bucket', 'point', other, late)}"
        self.has_raced = True
        lines.append(f"endings = {self.call('race', both, repr(steps[at]['expect']['endings']))}")
        # A tag or a branch that was refused cannot be opened.
        is_over = "not bucket.has_raced" + ' or endings == ["refused"]' * (steps[at]["step"]["op"] in ("tag", "branch"))
        lines += [
            f"if {is_over}:\n    lance.dataset(URI).to_table()\n    return",
            *map(self.statement, steps[at + 1 :]),
        ]
        body = textwrap.indent("\n".join(["global scores", *lines]), "    ")
        return [f"def play(bucket, point):\n{body}\n", self.call("at_each_point", "play")]

    def request(self, step: Request, *variables: str) -> str:
        context = {name: name for name in ("handles", "sessions", *variables)} | {
            "uri": "URI",
            "dataset" if self.is_pylance else "table": self.table(step),
        }
        return self.program.answer(step if step["op"] == "open" else without(step, "handle"), context)

    def checks(self, expect: Request, write: Callable[[Request], list[str]]) -> str:
        """The calls that `write` gives for the expectation, or after a race, for that of each ending."""

        def function(expect: Request) -> str:
            return f"lambda: [{', '.join(write(without(expect, 'or')))}]"

        if not self.has_raced or "or" not in expect:
            return "\n".join(write(without(expect, "or")))
        others = ", ".join(f"{ending!r}: {function(other)}" for ending, other in expect["or"].items())
        return self.call("narrow", "endings", function(expect), f"{{{others}}}")

    def query(self, step: Request) -> str:
        expect = step["expect"]
        lines = [f"scan = {self.scanner(step)}", self.checks(expect, lambda it: self.answer(step, it))]
        if self.compares_scores and step.keys() & SEARCHES and "same_as" not in expect:
            check = "assert scores ==" if expect.get("same_scores") else "scores ="
            lines.append(f"{check} {self.call('scores_of', 'scan')}")
        if not expect.get("may_be_refused"):
            return "\n".join(lines)
        body = textwrap.indent("\n".join(["global scores", *lines]), "    ")
        return f"def query():\n{body}\n{self.call('is_refused', 'query')}"

    def scanner(self, step: Request) -> str:
        # Lance takes each column once.
        request = without(step, "expect", "page_size") | {"select": [*dict.fromkeys(step["select"])]}
        if "page_size" in step:
            most = max(len(it["rows"]) for it in (step["expect"], *step["expect"].get("or", {}).values()))
            most = ALL_NEIGHBOURS if "same_as" in step["expect"] else most
            page = f"lambda offset, limit: {self.scan(request, 'offset', 'limit')}"
            return self.call("all_pages", page, str(step["page_size"]), str(most))
        scanner = self.scan(request)
        return self.call("once", scanner) if step.get("nearest", {}).get("approximate") else scanner

    def scan(self, query: Request, *variables: str) -> str:
        if self.is_pylance:
            return self.request(query, *variables)
        if query.get("count"):
            return self.call("as_count", self.table(query), repr(query.get("where")))
        return self.call("as_scan", self.request(query, *variables))

    def consistency(self, step: Request, limit: str) -> list[str]:
        query, select = without(step, "expect", "page_size", "limit", "offset"), repr(step["select"])
        calls, nearest = [self.call("expect_best_first", "scan", select)], step.get("nearest")
        if "hybrid" in step or (nearest and (nearest.get("approximate") or step.get("postfilter"))):
            return calls
        query |= {"nearest": nearest | {"k": max(nearest["k"], ALL_NEIGHBOURS)}} if nearest else {}
        calls.append(self.call("expect_part", "scan", self.scan(query), select, str(step.get("offset", 0)), limit))
        if "where" in step:
            plain: Request = {name: query[name] for name in ("op", "select", "where", "handle") if name in query}
            scans = map(self.scan, (query, without(query, "where"), plain, without(plain, "where")))
            calls.append(self.call("expect_filtered", *scans, select, str(query.get("nearest", {}).get("k", 2**63))))
        return calls

    def answer(self, step: Request, expect: Request) -> list[str]:
        nearest, select, rows = step.get("nearest", {}), repr(step["select"]), repr(expect["rows"])
        bounds = [step["limit"]] if "limit" in step else []
        bounds += [max(0, nearest["k"] - step.get("offset", 0))] if nearest else []
        limit = [str(most) for most in sorted(bounds)[:1] if most < len(expect["rows"])]
        if nearest.get("approximate"):
            limit = [f"min(scan.size, {min(bounds)})"]
        counted = self.call("expect_count", "scan", rows) if step.get("count") else None
        calls, most = (
            [counted or self.call("expect_rows", "scan", select, rows, *limit)],
            repr(min(bounds, default=None)),
        )
        if "same_as" in expect:
            label, with_scores = repr(expect["same_as"]), repr("same_scores" in expect)
            calls = [self.call("expect_same", "scan", select, label, most, with_scores)]
        if expect.get("consistent"):
            calls += self.consistency(step, most)
        if "includes" in expect:
            calls.append(self.call("expect_found", "scan", select, repr(expect["includes"])))
        if expect.get("in_order"):
            calls.append(self.call("expect_found", "scan", select, rows, "True", repr("approximate" in nearest)))
        if "scores" in expect:
            calls.append(self.call("expect_scores", "scan", repr(expect["scores"])))
        for field in ("still_uses", "avoids") if self.is_pylance else ():
            used = self.call("indexes_used", "scan", self.table(step))
            calls += [
                self.call("expect_use", used, repr(name), str(field != "avoids")) for name in expect.get(field, [])
            ]
        return calls
