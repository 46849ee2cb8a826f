"""Checks what only real releases can show: interop, frozen tables, exported scripts and the fuzzer.

Run it with a Python that has pylance 15.0.0.
"""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from suite import IS_BROKEN, PROJECT, TURN, cases, expect, outcomes, output

NEWEST = "pylance@15.0.0"


def interop() -> None:
    def between(writer: str, reader: str, case: str) -> str:
        return outcomes("interop", "--writer", writer, "--reader", reader, case)[case]

    stems, survival = "analyzer/inverted/word-finds-its-row", "version/second-writer/btree/stable-ids/delete"
    expect("15 reads its own terms", between(NEWEST, NEWEST, stems), "pass")
    expect("15 loses the terms of 10", between("pylance@10.0.0", NEWEST, stems), "fail")
    expect("13 keeps an index of 14 that it cannot read", between("pylance@14.0.3", "pylance@13.0.0", survival), "pass")
    expect("10 drops it", between("pylance@14.0.3", "pylance@10.0.0", survival), "fail")
    frozen = outcomes("interop", "--writer", "frozen", "--reader", NEWEST)
    binding = {
        case["id"]: "fail" if case["frozen"]["binds_reader"] else "unsupported" for case in cases() if "frozen" in case
    }
    expect("frozen tables are graded only where a rule binds the reader", frozen, binding)


def oldest_release() -> None:
    found = outcomes(
        "run", "--adapter", "pylance@1.0.4", "ownership/stale-delta/btree/", "query/known/btree/deferred-then-eager"
    )
    expect("1.0.4 is driven too", sorted(found.values()), ["fail", "pass", "unsupported", "unsupported"])


def exported_scripts(every: int) -> None:
    """A script must fail exactly if the runner fails its case."""
    tables = [case for case in cases() if "steps" in case]
    sample = [case["id"] for case in {case["why"]: case for case in tables}.values()][TURN % every :: every]
    graded = {
        case: outcome for case, outcome in outcomes("run", "--adapter", NEWEST, *sample).items() if case in sample
    }
    graded = {case: outcome for case, outcome in graded.items() if outcome != "unsupported"}

    def run(case: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            script = output("export", case).encode()
            finished = subprocess.run([sys.executable, "-"], input=script, capture_output=True, env={"TMPDIR": folder})
        if finished.returncode == 0:
            return "pass"
        said = finished.stderr.decode()
        return said if IS_BROKEN.search(said) else "fail"

    with ThreadPoolExecutor(2) as pool:
        differing = {case: found for case, found in zip(graded, pool.map(run, graded)) if found != graded[case]}
    expect(f"{len(graded)} exported scripts agree with the runner", differing, {})


def script_texts() -> None:
    def export(step: dict[str, Any], code: int = 0) -> str:
        columns = [{"name": "id", "type": "int64"}, {"name": "v", "type": "json"}, {"name": "t", "type": "utf8"}]
        steps = [{"op": "create", "columns": columns}, step, {"op": "query", "expect": {"rows": []}}]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "case.json").write_text(json.dumps({"format": 1, "id": "a", "why": "\x1b\ra", "steps": steps}))
            return output("export", "a", "--vectors", folder, codes=(code,))

    script = output("export", "ownership/stale-delta/btree/after-delta")
    is_direct = "\nlance.dataset(URI).optimize.optimize_indices(num_indices_to_merge=0)\n" in script
    expect("a script is short, and shows the calls", (script.count("\n") <= 60, is_direct), (True, True))
    split = {"op": "create_index", "name": "i", "column": "v", "type": "json", "path": "p", "target": "btree"}
    expect("no setting is dropped", "page_rows=7)" in export({**split, "fragments": [[0]], "page_rows": 7}), True)
    export({**split, "fragments": [[0]], "train": False}, code=2)
    name = "where'\"), dataset, plant(\n\x7f"
    script = export({"op": "create_index", "name": name, "column": "t", "type": "inverted"})
    found = f"name={name!r}," in script, "def plant" in script, all(map(str.isprintable, script.split("\n")))
    expect("users' text stays one literal", found, (True, False, True))


def unknown_fields() -> None:
    """Each request is one that the adapter takes, but for the field or value `later`."""
    build = {"op": "create_index", "name": "i", "column": "t"}
    requests: list[dict[str, Any]] = [
        {"op": "create", "columns": [{"name": "t", "type": "utf8"}], "rows": [["elm"]]},
        {"op": "query", "select": ["t"], "later": None},
        {"op": "query", "select": ["t"], "match": {"column": "t", "text": "elm", "later": 1}},
        {"op": "query", "select": ["t"], "nearest": {"column": "t", "vector": [0], "k": 1, "later": 1}},
        {"op": "create", "columns": [{"name": "t", "type": "utf8", "later": 1}]},
        {"op": "create", "columns": [{"name": "t", "type": "later"}]},
        {**build, "type": "later"},
        {**build, "type": "inverted", "analyzer": {"later": 1}},
        {**build, "type": "btree", "fragments": [[0]], "later": 1},
        {"op": "optimize", "mode": "later"},
        *({"op": op, "later": {}} for op in ("optimize", "compact", "close", "hello", "later")),
        {"op": "delete", "where": "true", "later": 1},
        {"op": "query", "select": ["t"]},
    ]
    with tempfile.TemporaryDirectory() as folder:
        lines = "".join(json.dumps({"seq": 1, "table": folder, **request}) + "\n" for request in requests)
        command = [sys.executable, str(PROJECT / "adapters/python"), "pylance"]
        first, *unknown, last = map(json.loads, subprocess.check_output(command, input=lines, text=True).splitlines())
    statuses = [reply["status"] for reply in unknown]
    expect("what the adapter does not know is unsupported", statuses, ["unsupported"] * (len(requests) - 2))
    expect("and is not half done", [first["status"], last["result"]], ["ok", {"rows": [["elm"]]}])


def nested_columns() -> None:
    columns = [{"name": "v", "type": "list<int64>"}, {"name": "w", "type": "list<list<float64>>"}]
    steps = [
        {"op": "create", "columns": columns, "rows": [[[7, None], [[1, "NaN"], None]], [[8], None]]},
        {"op": "create_index", "name": "i", "column": "v", "type": "label_list"},
        {"op": "query", "where": "array_has(v, 7)", "select": ["w"], "expect": {"rows": [[[[1, "NaN"], None]]]}},
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.json").write_text(json.dumps({"format": 1, "id": "nested", "steps": steps}))
        expect("lists nest", outcomes("run", "--adapter", NEWEST, "--vectors", folder), {"nested": "pass"})


def fuzzer() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scope = ["--index", "btree", "--op", "update,optimize", "--histories", "150", "--seed", "1"]
        found = output("fuzz", "--adapter", "pylance@13.0.0", *scope, "--out", folder, codes=(1,))
        expect("the fuzzer finds the stale delta of 13", "wrong rows: btree stable-ids optimize update" in found, True)
        expect("and matches it with the known fault", "KNOWN delta-revives-old-entries" in found, True)
        saved = next(Path(folder).glob("wrong-rows-btree-stable-ids-optimize-update-*.json"))
        replays = [
            [*outcomes("run", "--vectors", str(saved), "--adapter", adapter).values()]
            for adapter in ("pylance@13.0.0", NEWEST)
        ]
        expect("its case fails on 13, and passes on 15", replays, [["fail"], ["pass"]])
        again = ["fuzz", "--adapter", "pylance@13.0.0", "--from", str(saved), "--out", f"{folder}/again"]
        expect("--only-new accepts it", "KNOWN delta-revives-old-entries" in output(*again, "--only-new"), True)


if __name__ == "__main__":
    unknown_fields()
    script_texts()
    nested_columns()
    interop()
    oldest_release()
    exported_scripts(every=1 if sys.argv[1:] == ["--all"] else 10)
    fuzzer()
