"""A table case as a script that needs only pylance. It is printed from this package's own source."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable

from .program import Program
from .protocol import Request

PLAIN_TYPE = r"int64|float64|utf8|bool|json|list<utf8>|vector<\d+>"


def script(case: Request) -> str:
    steps = [step.get("step", step) for step in case["steps"]]
    types = [column["type"] for step in steps for column in step.get("columns", []) if isinstance(column, dict)]
    types += [step["type"] for step in steps if step["op"] in ("add_column", "cast_column")]
    program = Program(is_plain=all(re.fullmatch(PLAIN_TYPE, name) for name in types))
    writer = Script(program, any(step.get("expect", {}).get("same_scores") for step in steps))
    handles = ["handles, sessions = {}, {}"] * any(step["op"] in ("open", "recreate") for step in steps)
    lines = ["URI = tempfile.mkdtemp()", *handles, *map(writer.statement, case["steps"])]
    code = "\n".join([*lines, 'print("right on pylance", lance.__version__)\n'])
    # A comment in the first two lines could declare the file's encoding, so users' text starts below them.
    about = ["Needs only pylance. It fails an assertion, or raises, if Lance is wrong.", "", case["id"]]
    about += case.get("why", "").splitlines()
    shown = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in about)
    return "\n".join([*(f"# {line}".rstrip() for line in shown), program.preamble(code), code])


def dataset(step: Request) -> str:
    return f"handles[{step['handle']!r}]" if "handle" in step else "lance.dataset(URI)"


def without(fields: Request, *names: str) -> Request:
    return {name: value for name, value in fields.items() if name not in names}


class Script:
    def __init__(self, program: Program, compares_scores: bool) -> None:
        self.program, self.call, self.compares_scores, self.has_raced = program, program.call, compares_scores, False

    def statement(self, step: Request) -> str:
        op, index = step["op"], repr(step.get("index"))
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

    def request(self, step: Request, *variables: str) -> str:
        context = {name: name for name in ("handles", "sessions", *variables)} | {
            "uri": "URI",
            "dataset": dataset(step),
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
        if self.compares_scores and step.keys() & {"match", "phrase", "nearest"}:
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
            page = f"lambda offset, limit: {self.request(request, 'offset', 'limit')}"
            return self.call("all_pages", page, str(step["page_size"]), str(most))
        scanner = self.request(request)
        return self.call("once", scanner) if step.get("nearest", {}).get("approximate") else scanner

    def answer(self, step: Request, expect: Request) -> list[str]:
        nearest, select, rows = step.get("nearest", {}), repr(step["select"]), repr(expect["rows"])
        bounds = [step["limit"]] if "limit" in step else []
        bounds += [max(0, nearest["k"] - step.get("offset", 0))] if nearest else []
        limit = [str(most) for most in sorted(bounds)[:1] if most < len(expect["rows"])]
        if nearest.get("approximate"):
            limit = [f"min(scan.size, {min(bounds)})"]
        counted = self.call("expect_count", "scan", rows) if step.get("count") else None
        calls = [counted or self.call("expect_rows", "scan", select, rows, *limit)]
        if "includes" in expect:
            calls.append(self.call("expect_found", "scan", select, repr(expect["includes"])))
        if expect.get("in_order"):
            calls.append(self.call("expect_found", "scan", select, rows, "True"))
        if "scores" in expect:
            calls.append(self.call("expect_scores", "scan", repr(expect["scores"])))
        for field in ("still_uses", "avoids"):
            used = self.call("indexes_used", "scan", dataset(step))
            calls += [
                self.call("expect_use", used, repr(name), str(field != "avoids")) for name in expect.get(field, [])
            ]
        return calls
